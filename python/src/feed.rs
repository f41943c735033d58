//! An input that a Python thread fills, batch by batch. No Rust thread ever waits inside a Python reader.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion_timejoin::datafusion::arrow::array::RecordBatch;
use datafusion_timejoin::datafusion::arrow::datatypes::SchemaRef;
use datafusion_timejoin::datafusion::catalog::TableProvider;
use datafusion_timejoin::datafusion::catalog::streaming::StreamingTable;
use datafusion_timejoin::datafusion::common::{Result, exec_err};
use datafusion_timejoin::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion_timejoin::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_timejoin::datafusion::physical_plan::streaming::PartitionStream;
use pyo3::prelude::*;
use tokio::sync::mpsc;

use crate::arrow_stream::Batches;
use crate::errors::carry;

/// `None` is the end.
type Message = Result<Option<RecordBatch>>;

#[derive(Debug)]
struct Source {
    schema: SchemaRef,
    messages: Mutex<Option<mpsc::Receiver<Message>>>,
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let messages = self
            .messages
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        let batches = futures::stream::try_unfold(messages, |mut messages| async {
            let Some(receiver) = &mut messages else {
                return exec_err!("a reader can be read only once");
            };
            let Some(message) = receiver.recv().await else {
                return exec_err!("an input stopped before its end");
            };
            Ok(message?.map(|batch| (batch, messages)))
        });
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            batches,
        ))
    }
}

#[pyclass(frozen)]
pub struct Feed {
    sender: mpsc::Sender<Message>,
    source: Mutex<Option<Source>>,
}

impl Feed {
    /// The table owns the receiving end, so the feeding stops when the query is dropped.
    pub fn table(&self, live: bool) -> Result<Arc<dyn TableProvider>> {
        let Some(source) = self
            .source
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        else {
            return exec_err!("a reader can be read only once");
        };
        let table = StreamingTable::try_new(Arc::clone(&source.schema), vec![Arc::new(source)])?;
        Ok(Arc::new(table.with_infinite_table(live)))
    }

    fn send(&self, py: Python<'_>, message: Message) -> bool {
        py.detach(|| self.sender.blocking_send(message).is_ok())
    }
}

#[pymethods]
impl Feed {
    #[new]
    fn new(empty_table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (sender, messages) = mpsc::channel(1);
        let source = Source {
            schema: Batches::read(empty_table)?.schema,
            messages: Mutex::new(Some(messages)),
        };
        Ok(Self {
            sender,
            source: Mutex::new(Some(source)),
        })
    }

    /// Waits for room, and says whether the join still wants rows.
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
