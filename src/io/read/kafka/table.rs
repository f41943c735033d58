//! Finds a topic's partitions, offsets and types, and scans it with one stream for each partition.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::StreamExt;
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::options::{KafkaOptions, KafkaStart};
use super::reader::{Reader, assign, metadata_fields, passes, place};
use crate::io::read::guess::Guesses;
use crate::io::read::open::in_thread;
use crate::io::read::opened::OpenedTable;
use crate::io::read::options::ReadOptions;
use crate::io::read::text::{Columns, JsonCells, Rules, Survey};

const PATIENCE: Duration = Duration::from_secs(8);
const SAMPLE_MESSAGES: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Partition {
    pub id: i32,
    pub start: i64,
    /// The offset after the newest message when the table was opened.
    pub end: i64,
}

#[derive(Debug)]
pub(super) struct Topic {
    pub brokers: String,
    pub name: String,
    pub options: KafkaOptions,
    pub columns: Arc<Columns>,
    pub is_inferred: bool,
    pub schema: SchemaRef,
    pub skipped: Arc<AtomicUsize>,
    partitions: Vec<Partition>,
    is_unbounded: bool,
}

pub(in crate::io::read) async fn open(
    address: &str,
    options: &ReadOptions,
    guesses: &Guesses,
) -> Result<OpenedTable> {
    let parts = address.split_once('/').filter(|(brokers, topic)| !brokers.is_empty() && !topic.is_empty());
    let Some((brokers, name)) = parts.filter(|_| !address.contains(['@', '?', '\0'])) else {
        return plan_err!("a Kafka location reads kafka://HOST:PORT/TOPIC; settings go in --kafka-config");
    };
    let (brokers, name, options) = (brokers.to_owned(), name.to_owned(), options.clone());
    let rules = Rules::new(&options, guesses)?;
    let topic = in_thread(move || Topic::open(brokers, name, &options, rules)).await?;
    let (skipped, description) =
        (Arc::clone(&topic.skipped), format!("JSON messages in {} partitions", topic.partitions.len()));
    let mut opened = OpenedTable::of(KafkaTable(Arc::new(topic)), description);
    opened.skipped = Some(skipped);
    Ok(opened)
}

impl Topic {
    fn open(brokers: String, name: String, read: &ReadOptions, rules: Arc<Rules>) -> Result<Self> {
        let options = read.kafka.clone();
        let consumer = options.consumer(&brokers)?;
        let unreachable = |error| {
            options.failure(
                &format!("cannot reach Kafka at {brokers}; check the address, and the TLS and SASL settings"),
                error,
            )
        };
        let metadata = consumer.fetch_metadata(Some(&name), PATIENCE).map_err(unreachable)?;
        let Some(found) = metadata
            .topics()
            .first()
            .filter(|topic| topic.error().is_none() && !topic.partitions().is_empty())
        else {
            let code = metadata
                .topics()
                .first()
                .and_then(|topic| topic.error())
                .map_or(RDKafkaErrorCode::UnknownTopic, Into::into);
            return exec_err!("Kafka at {brokers} has no topic '{name}' to read: {code}");
        };
        let (mut partitions, mut sample_starts) = (Vec::new(), Vec::new());
        for id in found.partitions().iter().map(|partition| partition.id()) {
            let (oldest, end) = consumer.fetch_watermarks(&name, id, PATIENCE).map_err(unreachable)?;
            let start = match &options.start {
                KafkaStart::Earliest => oldest,
                KafkaStart::Latest => end,
                KafkaStart::Offsets(offsets) => offsets.get(&id).copied().unwrap_or(oldest),
            };
            if !(oldest..=end).contains(&start) {
                return exec_err!(
                    "topic {name}, partition {id} has the offsets {oldest} to {end}, so reading cannot start at {start}"
                );
            }
            partitions.push(Partition { id, start, end });
            sample_starts.extend(
                (oldest < end).then_some((id, if start < end { start } else { oldest.max(end - 100) })),
            );
        }
        partitions.sort_by_key(|partition| partition.id);
        if let KafkaStart::Offsets(offsets) = &options.start
            && let Some(id) =
                offsets.keys().find(|id| !partitions.iter().any(|partition| partition.id == **id))
        {
            return exec_err!("topic {name} has no partition {id}");
        }
        let (declared, mut survey) = (rules.declared_names(), Survey::new(rules));
        survey.start_input(&declared);
        if declared.is_empty() {
            assign(&consumer, &name, sample_starts.iter().copied()).map_err(unreachable)?;
            sample(&consumer, sample_starts.len(), &mut survey, &options)?;
        }
        let columns = survey.decide(&format!("topic {name}"), read, true)?;
        if columns.schema.fields().is_empty() {
            return plan_err!(
                "topic {name} has no JSON message to take the types from: give them with --schema"
            );
        }
        let added = metadata_fields().into_iter().filter(|_| options.metadata).map(Arc::new);
        let schema =
            Arc::new(Schema::new(columns.schema.fields().iter().cloned().chain(added).collect::<Vec<_>>()));
        let (is_inferred, is_unbounded) = (declared.is_empty(), read.live || !options.stop_at_end);
        Ok(Self {
            brokers,
            name,
            options,
            columns,
            is_inferred,
            schema,
            skipped: Arc::default(),
            partitions,
            is_unbounded,
        })
    }
}

fn sample(
    consumer: &BaseConsumer,
    mut unfinished: usize,
    survey: &mut Survey,
    options: &KafkaOptions,
) -> Result<()> {
    let (mut json, deadline) = (JsonCells::default(), Instant::now() + PATIENCE);
    while unfinished > 0 && survey.rows < SAMPLE_MESSAGES && Instant::now() < deadline {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => match json.split(message.payload().unwrap_or(b"{}"), 0) {
                Ok(record) => survey.see(&record, || place(&message)),
                Err(_) if options.skip_bad || options.start == KafkaStart::Latest => {}
                Err(problem) => {
                    return exec_err!(
                        "{}: {problem}; --kafka-skip-bad sets such messages aside",
                        place(&message)
                    );
                }
            },
            Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
            Some(Err(error)) if !passes(&error) => {
                return Err(options.failure("cannot read the first messages", error));
            }
            _ => {}
        }
    }
    Ok(())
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
        let columns = projection.cloned().unwrap_or_else(|| (0..topic.schema.fields().len()).collect());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(topic.schema.project(&columns)?)),
            Partitioning::UnknownPartitioning(topic.partitions.len()),
            EmissionType::Incremental,
            if topic.is_unbounded {
                Boundedness::Unbounded { requires_infinite_memory: false }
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
        write!(f, "KafkaExec: topic={}, partitions={}", self.topic.name, self.topic.partitions.len())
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

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let skipped = MetricBuilder::new(&self.metrics).counter("skipped_messages", partition);
        let reader = Reader::new(Arc::clone(&self.topic), self.topic.partitions[partition], skipped);
        let (batch_size, columns) = (context.session_config().batch_size(), self.columns.clone());
        let (sender, mut received) = tokio::sync::mpsc::channel(1);
        std::thread::spawn(move || {
            // A failure must not pass for the end of the partition.
            let ran =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| reader.run(batch_size, &sender)));
            if let Err(error) = ran
                .unwrap_or_else(|_| Err(exec_datafusion_err!("the reading of a Kafka partition has failed")))
            {
                _ = sender.blocking_send(Err(error));
            }
        });
        let batches = futures::stream::poll_fn(move |cx| received.poll_recv(cx))
            .map(move |batch| Ok(batch?.project(&columns)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
