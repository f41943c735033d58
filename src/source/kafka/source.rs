//! A topic as a source, scanned with one stream for each partition.
//!
//! It is unbounded unless it stops at its end. Even then it counts as unbounded if the join streams it, so that a
//! replay takes the same way as the live job.

use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;

use super::client::address::TopicAddress;
use super::consumer::TopicConsumer;
use super::reader::Reader;
use super::topic::Topic;
use crate::error::lock;
use crate::exec::Replan;
use crate::exec::{KafkaExec, in_thread};
use crate::source::input::Input;
use crate::source::position::{Position, Progress};
use crate::source::schema::read_schema::ReadSchema;
use crate::source::table::{Scan, Source};
use crate::spec::counted;

/// The join holds a few batches of every partition, so those of a large topic are small.
const ROWS_OF_ALL_PARTITIONS: usize = 1 << 16;
const FEWEST_ROWS: usize = 512;

/// `address` is what follows `kafka://`.
pub(crate) async fn open(input: &Arc<Input>, address: &str) -> Result<Arc<dyn Source>> {
    let (address, input) = (TopicAddress::parse(address)?, Arc::clone(input));
    Ok(Arc::new(
        in_thread(move || Topic::open(address, &input)).await?,
    ))
}

#[async_trait]
impl Source for Topic {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        format!(
            "JSON messages in {}",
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
        Some(&self.types)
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
            offsets,
        };
        Some(Progress {
            position,
            set_aside,
        })
    }
}
