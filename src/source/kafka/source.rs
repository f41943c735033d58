//! A topic as a source, scanned with one stream for each partition.
//!
//! It is unbounded unless it stops at its end. Even then it counts as unbounded if the join streams it, so that a
//! replay takes the same way as the live job.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::{Result, plan_err};
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;

use super::client::address::TopicAddress;
use super::consumer::TopicConsumer;
use super::reader::Reader;
use super::sample::TopicTypes;
use super::topic::{Lag, Topic};
use crate::error::lock;
use crate::exec::KafkaExec;
use crate::exec::Replan;
use crate::source::input::Input;
use crate::source::position::{Position, Progress};
use crate::source::schema::parse::zone::Zone;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::table::{Scan, Source};
use crate::spec::counted;

/// The join holds a few batches of every partition, so those of a large topic are small.
const ROWS_OF_ALL_PARTITIONS: usize = 1 << 16;
const FEWEST_ROWS: usize = 512;

/// `address` is what follows `kafka://`.
pub(crate) async fn open(input: &Arc<Input>, address: &str) -> Result<Arc<dyn Source>> {
    let topic = Topic::open(TopicAddress::parse(address)?, input).await?;
    let goes_by_order = Zone::of(&input.options)?.is_some_and(|zone| zone.goes_by_order());
    if goes_by_order && matches!(topic.types, TopicTypes::Avro(_)) {
        return plan_err!(
            "`clock_change` in-order clashes with a topic of Avro, unless `schema` gives its columns"
        );
    }
    Ok(Arc::new(topic))
}

#[async_trait]
impl Source for Topic {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        let format = match self.types {
            TopicTypes::Cells(_) => "JSON",
            TopicTypes::Avro(_) => "Avro",
        };
        format!(
            "{format} messages in {}",
            counted(self.partitions.len(), "partition")
        )
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let (name, partitions) = (self.address.name.clone(), self.partitions.len());
        let is_unbounded = self.input.options.live || !self.options.stop_at_end;
        let most_rows = (ROWS_OF_ALL_PARTITIONS / partitions).max(FEWEST_ROWS);
        // The consumer starts when the first partition is read.
        let consumer: Arc<Mutex<Option<TopicConsumer>>> = Arc::default();
        let (columns, replan) = (scan.columns, Replan::of(scan.session.config()));
        let read = move |place: usize, batch_size: usize, skipped| {
            let (topic, consumer, columns) =
                (Arc::clone(&self), Arc::clone(&consumer), columns.clone());
            let replan = Arc::clone(&replan);
            let batches = async_try_stream(move |mut emitter| async move {
                let offsets = topic.partitions[place];
                if topic.options.stop_at_end && offsets.start >= offsets.end {
                    return Ok(());
                }
                let assigned = match &mut *lock(&consumer) {
                    Some(consumer) => consumer.assign(place),
                    none => none.insert(TopicConsumer::start(&topic)?).assign(place),
                }?;
                let mut reader =
                    Reader::new(&topic, place, &assigned, batch_size.min(most_rows), skipped)?;
                while let Some(batch) = reader.next_batch(&replan).await? {
                    emitter.emit(batch.project(&columns)?).await;
                }
                Ok(())
            });
            batches.boxed()
        };
        Ok(Arc::new(KafkaExec::new(
            name,
            scan.schema,
            partitions,
            is_unbounded,
            Box::new(read),
        )))
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        match &self.types {
            TopicTypes::Cells(types) => Some(types),
            TopicTypes::Avro(_) => None,
        }
    }

    fn saved_types(&self) -> Option<SavedTypes> {
        self.goes_on().then(|| match &self.types {
            TopicTypes::Cells(types) => SavedTypes::Text(types.saved.clone()),
            TopicTypes::Avro(table) => SavedTypes::Arrow(Arc::clone(table)),
        })
    }

    fn lags(&self) -> Vec<u64> {
        let behind = |lag: &Lag| lag.end.load(Ordering::Relaxed) - lag.read.load(Ordering::Relaxed);
        Vec::from_iter(self.lags.iter().map(|lag| behind(lag).max(0) as u64))
    }

    fn goes_on(&self) -> bool {
        self.trails.is_some()
    }

    fn progress(&self, rows: &[u64]) -> Option<Progress> {
        let (trails, mut set_aside) = (self.trails.as_ref()?.iter(), Vec::new());
        let rows = rows.iter().chain(std::iter::repeat(&0));
        let offsets = trails
            .zip(rows)
            .map(|(trail, rows)| trail.at(*rows, &mut set_aside))
            .collect();
        let position = Position::Topic {
            name: self.address.name.clone(),
            id: self.id.clone(),
            offsets,
        };
        Some(Progress {
            position,
            set_aside,
        })
    }
}
