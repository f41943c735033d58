//! The trait that every input implements, and its face as a DataFusion table.
//!
//! A [`Source`] is an input that has been opened: its types are known, and so is the position that it starts from.
//! Most sources give one stream of batches in row order, for which [`Scan`] builds the plan node. Parquet and Kafka
//! bring nodes of their own.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::options::read_options::ReadOptions;
use super::position::Progress;
use super::schema::read_schema::ReadSchema;
use super::schema::saved_types::SavedTypes;
use crate::exec::{in_row_order, off_runtime};

/// The optimizer compares every declared ordering with every other.
const MOST_ORDERINGS: usize = 32;

pub(crate) type BatchStream = BoxStream<'static, Result<RecordBatch>>;

#[async_trait]
pub(crate) trait Source: Any + fmt::Debug + Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// How it is read, in a few words.
    fn description(&self) -> String;

    /// Plans a reading from the position that it was opened at.
    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>>;

    /// How its cells are converted. `None` if it has types of its own.
    fn read_schema(&self) -> Option<&ReadSchema> {
        None
    }

    /// Whether a later plan finds it where this one leaves it. Any other source is read from its start each time.
    fn goes_on(&self) -> bool {
        false
    }

    /// Where it stands once each partition has given so many rows to this plan. `None` if it cannot be opened there.
    ///
    /// The counts never fall from one call to the next, so a source can forget what lies before them.
    fn progress(&self, _rows: &[u64]) -> Option<Progress> {
        None
    }

    /// What it is to be opened with the next time. `None` unless its types can widen.
    fn saved_types(&self) -> Option<SavedTypes> {
        self.read_schema()
            .filter(|own| own.can_widen)
            .map(|own| SavedTypes::Text(own.saved.clone()))
    }

    /// For each partition of a topic, the offsets that it has not read yet.
    fn lags(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Whether it has given every row that it has converted, and so can change its types now.
    fn can_change_types(&self) -> bool {
        true
    }

    /// For a source that cannot be opened again: itself from here on, with these options and types.
    fn continued(
        self: Arc<Self>,
        _options: &ReadOptions,
        _types: Option<&SavedTypes>,
    ) -> Option<Result<Arc<dyn Source>>> {
        None
    }
}

/// What a query asks of a source.
pub(crate) struct Scan<'a> {
    pub session: &'a dyn Session,
    /// The places of the wanted columns in the source's schema.
    pub columns: Vec<usize>,
    /// The schema of just those columns.
    pub schema: SchemaRef,
    pub limit: Option<usize>,
    /// The places in `schema` of the columns that are known to have no NULL and never to fall.
    pub ascending: Vec<usize>,
}

impl Scan<'_> {
    /// A plan of one partition. `start` is called each time that it is executed.
    pub fn stream(
        mut self,
        is_live: bool,
        start: impl Fn(Arc<TaskContext>) -> BatchStream + Send + Sync + 'static,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = self.schema;
        self.ascending
            .sort_by_key(|place| !schema.field(*place).data_type().is_temporal());
        let ordering = |place: usize| -> LexOrdering {
            let column = Arc::new(Column::new(schema.field(place).name(), place));
            [PhysicalSortExpr::new_default(column).nulls_last()].into()
        };
        let orderings = self
            .ascending
            .into_iter()
            .take(MOST_ORDERINGS)
            .map(ordering);
        let partition = Arc::new(Partition(Arc::clone(&schema), Box::new(start)));
        let scan = StreamingTableExec::try_new(
            schema.clone(),
            vec![partition],
            None,
            orderings,
            is_live,
            self.limit,
        );
        Ok(Arc::new(scan?))
    }

    /// The same for plain reads of local files. `open` takes the batch size.
    ///
    /// Each batch is read on a thread for blocking calls, and none is held in between, so any number of scans can
    /// be open at once.
    pub fn blocking<Batches: Iterator<Item = Result<RecordBatch>> + Send + 'static>(
        self,
        open: impl Fn(usize) -> Result<Batches> + Clone + Send + Sync + 'static,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.stream(false, move |context| {
            let open = open.clone();
            let opened = off_runtime(move || open(context.session_config().batch_size()));
            let next = |mut batches: Batches| {
                off_runtime(move || Ok(batches.next().transpose()?.map(|batch| (batch, batches))))
            };
            stream::once(opened)
                .map_ok(move |batches| stream::try_unfold(batches, next))
                .try_flatten()
                .boxed()
        })
    }
}

/// A planned reading of another table, for a source that passes its rows on.
#[derive(Clone)]
pub(crate) struct InRowOrder(Arc<dyn ExecutionPlan>);

impl InRowOrder {
    pub async fn of(
        table: &dyn TableProvider,
        session: &dyn Session,
        columns: &Vec<usize>,
    ) -> Result<Self> {
        in_row_order(table.scan(session, Some(columns), &[], None).await?).map(Self)
    }

    pub fn is_live(&self) -> bool {
        self.0.boundedness().is_unbounded()
    }

    /// The batches of all partitions, one partition after another.
    pub fn read(&self, context: Arc<TaskContext>) -> BatchStream {
        let plan = Arc::clone(&self.0);
        stream::iter(0..plan.output_partitioning().partition_count())
            .map(move |partition| plan.execute(partition, Arc::clone(&context)))
            .try_flatten()
            .boxed()
    }
}

/// A source as DataFusion sees it.
#[derive(Debug)]
pub(crate) struct SourceTable(pub Arc<dyn Source>);

impl SourceTable {
    pub fn of(source: impl Source) -> Arc<dyn TableProvider> {
        Arc::new(Self(Arc::new(source)))
    }

    /// The source behind a table, if it is one of this type.
    pub fn behind<S: Source>(table: &dyn TableProvider) -> Option<&S> {
        (table.downcast_ref::<Self>()?.0.as_ref() as &dyn Any).downcast_ref()
    }
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.0.schema();
        let columns = projection.map_or_else(|| (0..all.fields().len()).collect(), Vec::clone);
        let schema = Arc::new(all.project(&columns)?);
        let scan = Scan {
            session,
            columns,
            schema,
            limit,
            ascending: Vec::new(),
        };
        Arc::clone(&self.0).scan(scan).await
    }
}

struct Partition(
    SchemaRef,
    Box<dyn Fn(Arc<TaskContext>) -> BatchStream + Send + Sync>,
);

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Partition")
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.0),
            self.1(context),
        ))
    }
}
