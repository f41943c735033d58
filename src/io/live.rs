//! A pipe as an unbounded table. Several scans, such as both sides of a join, share the one reading.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use tokio::sync::mpsc;

use super::blocking_table::Batches;

/// `None` is the end of the input.
type Message = Result<Option<RecordBatch>, Arc<DataFusionError>>;
type Inbox = Mutex<VecDeque<Message>>;

#[derive(Debug)]
struct Shared {
    messages: tokio::sync::Mutex<mpsc::Receiver<Message>>,
    inboxes: Mutex<Vec<Weak<Inbox>>>,
}

#[derive(Debug)]
pub(super) struct LiveTable {
    schema: SchemaRef,
    shared: Arc<Shared>,
}

impl LiveTable {
    pub fn new(schema: SchemaRef, batches: Batches) -> Self {
        let (sender, messages) = mpsc::channel(1);
        // A thread of its own, since a read from a pipe cannot be cancelled, and a runtime would wait for it.
        std::thread::spawn(move || {
            for message in
                batches.map(|batch| batch.map(Some).map_err(Arc::new)).chain(std::iter::repeat(Ok(None)))
            {
                let failed = message.is_err();
                if sender.blocking_send(message).is_err() || failed {
                    break;
                }
            }
        });
        Self { schema, shared: Arc::new(Shared { messages: messages.into(), inboxes: Mutex::default() }) }
    }
}

#[async_trait]
impl TableProvider for LiveTable {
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
        // Every scan of a query is planned before any runs, so none misses a row.
        let inbox = Arc::default();
        self.shared.inboxes.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&inbox));
        let scan = Scan { schema: self.schema(), shared: Arc::clone(&self.shared), inbox };
        Ok(Arc::new(StreamingTableExec::try_new(
            self.schema(),
            vec![Arc::new(scan)],
            projection,
            [],
            true,
            limit,
        )?))
    }
}

#[derive(Debug, Clone)]
struct Scan {
    schema: SchemaRef,
    shared: Arc<Shared>,
    inbox: Arc<Inbox>,
}

impl Scan {
    async fn next(&self) -> Message {
        let take = || self.inbox.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        loop {
            if let Some(message) = take() {
                return message;
            }
            let mut messages = self.shared.messages.lock().await;
            if let Some(message) = take() {
                return message;
            }
            let message = messages.recv().await.unwrap_or_else(|| {
                Err(Arc::new(exec_datafusion_err!("the reading of a live input has failed")))
            });
            for inbox in self
                .shared
                .inboxes
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .filter_map(Weak::upgrade)
            {
                inbox.lock().unwrap_or_else(PoisonError::into_inner).push_back(message.clone());
            }
        }
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = futures::stream::try_unfold(self.clone(), |scan| async {
            Ok(scan.next().await.map_err(DataFusionError::Shared)?.map(|batch| (batch, scan)))
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
