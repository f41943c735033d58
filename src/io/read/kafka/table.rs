//! A topic as a table, scanned with one stream for each partition.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::StreamExt;

use super::reader::Reader;
use super::topic::Topic;
use crate::io::read::guess::Guesses;
use crate::io::read::in_thread::in_thread;
use crate::io::read::opened::OpenedTable;
use crate::io::read::options::ReadOptions;
use crate::io::read::text::TypeOptions;

pub(in crate::io::read) async fn open(
    address: &str,
    options: &ReadOptions,
    guesses: &Guesses,
) -> Result<OpenedTable> {
    let parts = address
        .split_once('/')
        .filter(|(brokers, topic)| !brokers.is_empty() && !topic.is_empty());
    let Some((brokers, name)) = parts.filter(|_| !address.contains(['@', '?', '\0'])) else {
        return plan_err!(
            "a Kafka location reads kafka://HOST:PORT/TOPIC; settings go in `kafka_config`"
        );
    };
    let (brokers, name, options) = (brokers.to_owned(), name.to_owned(), options.clone());
    let type_options = TypeOptions::new(&options, guesses)?;
    let topic = in_thread(move || Topic::open(brokers, name, &options, type_options)).await?;
    let (skipped, description) = (
        Arc::clone(&topic.skipped),
        format!("JSON messages in {} partitions", topic.partitions.len()),
    );
    let mut opened = OpenedTable::of(KafkaTable(Arc::new(topic)), description);
    opened.skipped = Some(skipped);
    Ok(opened)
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
        }))
    }
}

#[derive(Debug)]
struct KafkaExec {
    topic: Arc<Topic>,
    columns: Vec<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl DisplayAs for KafkaExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "KafkaExec: topic={}, partitions={}",
            self.topic.name,
            self.topic.partitions.len()
        )
    }
}

impl ExecutionPlan for KafkaExec {
    fn name(&self) -> &str {
        "KafkaExec"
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
        let reader = Reader::new(
            Arc::clone(&self.topic),
            self.topic.partitions[partition],
            skipped,
        );
        let (batch_size, columns) = (context.session_config().batch_size(), self.columns.clone());
        let (sender, mut received) = tokio::sync::mpsc::channel(1);
        std::thread::spawn(move || {
            // A failure must not pass for the end of the partition.
            let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                reader.run(batch_size, &sender)
            }));
            if let Err(error) = ran.unwrap_or_else(|_| {
                Err(exec_datafusion_err!(
                    "the reading of a Kafka partition has failed"
                ))
            }) {
                _ = sender.blocking_send(Err(error));
            }
        });
        let batches = futures::stream::poll_fn(move |cx| received.poll_recv(cx))
            .map(move |batch| Ok(batch?.project(&columns)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
