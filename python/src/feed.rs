//! An input that a Python thread fills, batch by batch. No Rust thread ever waits inside a Python reader.
//!
//! The thread starts once the query is planned. By then the feed knows which columns are wanted, and takes only those.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use datafusion_timejoin::binding::with_category_orders;
use datafusion_timejoin::datafusion::arrow::array::RecordBatch;
use datafusion_timejoin::datafusion::arrow::datatypes::SchemaRef;
use datafusion_timejoin::datafusion::catalog::{Session, TableProvider};
use datafusion_timejoin::datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion_timejoin::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion_timejoin::datafusion::logical_expr::{Expr, TableType};
use datafusion_timejoin::datafusion::physical_plan::ExecutionPlan;
use datafusion_timejoin::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_timejoin::datafusion::physical_plan::streaming::{
    PartitionStream, StreamingTableExec,
};
use futures::TryStreamExt;
use pyo3::prelude::*;
use tokio::sync::mpsc;

use crate::arrow_stream::{Batches, under};
use crate::errors::carry;

/// `None` is the end.
type Message = Result<Option<RecordBatch>>;
type Receiver = mpsc::Receiver<Message>;
/// Whoever takes the receiving end owns it, so the feeding stops when the query is dropped.
type Slot = Mutex<Option<Receiver>>;

#[pyclass(frozen)]
pub struct Feed {
    schema: SchemaRef,
    is_live: bool,
    columns: Arc<OnceLock<Vec<usize>>>,
    sender: mpsc::Sender<Message>,
    receiver: Slot,
}

impl Feed {
    /// A feed of all of these columns.
    pub fn of(schema: SchemaRef, is_live: bool) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self {
            schema,
            is_live,
            columns: Arc::default(),
            sender,
            receiver: Some(receiver).into(),
        }
    }

    pub fn table(&self) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(FedTable {
            schema: Arc::clone(&self.schema),
            is_live: self.is_live,
            columns: Arc::clone(&self.columns),
            receiver: Some(taken(&self.receiver)?).into(),
        }))
    }

    pub fn batches(&self) -> SendableRecordBatchStream {
        batches(&self.schema, taken(&self.receiver))
    }

    fn send(&self, py: Python<'_>, message: Message) -> bool {
        py.detach(|| self.sender.blocking_send(message).is_ok())
    }
}

#[pymethods]
impl Feed {
    /// `example` has the columns. Any batch of it, even an empty one, shows the order of ordered categories.
    #[new]
    fn new(example: &Bound<'_, PyAny>, is_live: bool) -> PyResult<Self> {
        let Batches { schema, batches } = Batches::read(example)?;
        Ok(Self::of(
            with_category_orders(&schema, &batches).into(),
            is_live,
        ))
    }

    /// The places of the columns that the query reads. `None` if it does not scan this input at all.
    fn columns(&self) -> Option<Vec<usize>> {
        self.columns.get().cloned()
    }

    /// Waits for room, and says whether the query still wants rows.
    fn push(&self, batch: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(Batches::read(batch)?
            .batches
            .into_iter()
            .all(|rows| self.send(batch.py(), Ok(Some(rows)))))
    }

    fn end(&self, py: Python<'_>, error: Option<Bound<'_, PyAny>>) {
        self.send(
            py,
            error.map_or(Ok(None), |error| Err(carry(PyErr::from_value(error)))),
        );
    }
}

fn taken(slot: &Slot) -> Result<Receiver> {
    let receiver = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
    receiver.ok_or_else(|| exec_datafusion_err!("a reader can be read only once"))
}

fn batches(schema: &SchemaRef, receiver: Result<Receiver>) -> SendableRecordBatchStream {
    let next = |receiver: Result<Receiver>| async {
        let mut receiver = receiver?;
        let Some(message) = receiver.recv().await else {
            return exec_err!("an input stopped before its end");
        };
        Ok(message?.map(|batch| (batch, Ok(receiver))))
    };
    let wanted = Arc::clone(schema);
    let batches = futures::stream::try_unfold(receiver, next)
        .and_then(move |batch| std::future::ready(under(&wanted, batch)));
    Box::pin(RecordBatchStreamAdapter::new(Arc::clone(schema), batches))
}

#[derive(Debug)]
struct FedTable {
    schema: SchemaRef,
    is_live: bool,
    columns: Arc<OnceLock<Vec<usize>>>,
    receiver: Slot,
}

#[async_trait]
impl TableProvider for FedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = || (0..self.schema.fields().len()).collect();
        let columns = self
            .columns
            .get_or_init(|| projection.map_or_else(all, Vec::clone));
        let schema = Arc::new(self.schema.project(columns)?);
        let partition = Partition(Arc::clone(&schema), Some(taken(&self.receiver)?).into());
        let scan = StreamingTableExec::try_new(
            schema,
            vec![Arc::new(partition)],
            None,
            [],
            self.is_live,
            limit,
        )?;
        Ok(Arc::new(scan))
    }
}

#[derive(Debug)]
struct Partition(SchemaRef, Slot);

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        batches(&self.0, taken(&self.1))
    }
}
