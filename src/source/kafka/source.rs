//! A topic as a table, scanned with one stream for each partition.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};

use super::address::TopicAddress;
use super::consumer::{Assigned, TopicConsumer};
use super::reader::Reader;
use super::topic::{Resumed, Topic};
use crate::exec::KAFKA_EXEC;
use crate::source::in_thread::in_thread;
use crate::source::opened::OpenedTable;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guesses;
use crate::spec::counted;

/// The join holds a few batches of every partition, so those of a large topic are small.
const ROWS_OF_ALL_PARTITIONS: usize = 1 << 16;
const FEWEST_ROWS: usize = 512;

pub(crate) async fn open(
    address: &str,
    options: &ReadOptions,
    guesses: &Guesses,
    resumed: Option<Resumed>,
) -> Result<(OpenedTable, Arc<Topic>)> {
    let (address, options, guesses) = (
        TopicAddress::parse(address)?,
        options.clone(),
        guesses.clone(),
    );
    let topic =
        Arc::new(in_thread(move || Topic::open(address, &options, guesses, resumed)).await?);
    let (skipped, description) = (
        Arc::clone(&topic.skipped),
        format!(
            "JSON messages in {}",
            counted(topic.partitions.len(), "partition")
        ),
    );
    let mut opened = OpenedTable::of(KafkaTable(Arc::clone(&topic)), description);
    opened.skipped = Some(skipped);
    Ok((opened, topic))
}

#[derive(Debug)]
struct KafkaTable(Arc<Topic>);

#[async_trait]
impl TableProvider for KafkaTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let topic = Arc::clone(&self.0);
        let columns = projection
            .cloned()
            .unwrap_or_else(|| (0..topic.schema.fields().len()).collect());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(topic.schema.project(&columns)?)),
            Partitioning::UnknownPartitioning(topic.partitions.len()),
            EmissionType::Incremental,
            if topic.is_unbounded {
                Boundedness::Unbounded {
                    requires_infinite_memory: false,
                }
            } else {
                Boundedness::Bounded
            },
        );
        Ok(Arc::new(KafkaExec {
            topic,
            columns,
            properties: Arc::new(properties),
            metrics: Default::default(),
            consumer: Arc::default(),
        }))
    }
}

#[derive(Debug)]
struct KafkaExec {
    topic: Arc<Topic>,
    columns: Vec<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    consumer: Arc<SharedConsumer>,
}

/// It starts when the first partition is read.
#[derive(Debug, Default)]
struct SharedConsumer(Mutex<Option<TopicConsumer>>);

impl SharedConsumer {
    fn assign(&self, topic: &Arc<Topic>, place: usize) -> Result<Assigned> {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(consumer) => consumer.assign(place),
            none => none.insert(TopicConsumer::start(topic)?).assign(place),
        }
    }
}

impl DisplayAs for KafkaExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "KafkaExec: topic={}, partitions={}",
            self.topic.address.name,
            self.topic.partitions.len()
        )
    }
}

impl ExecutionPlan for KafkaExec {
    fn name(&self) -> &str {
        KAFKA_EXEC
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let skipped = MetricBuilder::new(&self.metrics).counter("skipped_messages", partition);
        let (topic, consumer, columns) = (
            Arc::clone(&self.topic),
            Arc::clone(&self.consumer),
            self.columns.clone(),
        );
        let own_share = (ROWS_OF_ALL_PARTITIONS / topic.partitions.len()).max(FEWEST_ROWS);
        let batch_size = context.session_config().batch_size().min(own_share);
        let batches = async_try_stream(move |mut emitter| async move {
            let offsets = topic.partitions[partition];
            if topic.options.stop_at_end && offsets.start >= offsets.end {
                return Ok(());
            }
            let assigned = consumer.assign(&topic, partition)?;
            let mut reader = Reader::new(topic, partition, skipped);
            while let Some(batch) = reader.next(&assigned, batch_size).await? {
                emitter.emit(batch.project(&columns)?).await;
            }
            Ok(())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
