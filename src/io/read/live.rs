//! A pipe as an unbounded table. Several scans, such as both sides of a join, share the one reading.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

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
use futures::stream::{self, BoxStream, TryStreamExt};
use tokio::sync::mpsc;

use super::backlog::Backlog;

/// Each item is all that one read of the pipe has brought.
pub(super) type Arrivals = Box<dyn Iterator<Item = Result<Vec<RecordBatch>>> + Send>;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The rows that have left the pipe, and those that each scan has passed on.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    read: AtomicUsize,
    passed_on: Mutex<Vec<Arc<AtomicUsize>>>,
}

impl Tally {
    /// The rows that some scan since the last call has not passed on.
    pub fn take_undelivered(&self) -> usize {
        let fewest = locked(&self.passed_on).drain(..).map(|rows| rows.load(Ordering::Relaxed)).min();
        fewest.map_or(0, |rows| self.read.load(Ordering::Relaxed).saturating_sub(rows))
    }
}

struct Reading {
    /// `None` is the end of the input.
    arrivals: mpsc::Receiver<Result<Option<Vec<RecordBatch>>>>,
    end: Option<Result<(), Arc<DataFusionError>>>,
}

struct Shared {
    reading: tokio::sync::Mutex<Reading>,
    backlogs: Mutex<Vec<Weak<Mutex<Backlog>>>>,
    tally: Arc<Tally>,
}

impl Shared {
    /// Gives every scan the next arrival, and says whether there was one.
    async fn receive(&self, reading: &mut Reading) -> Result<bool> {
        let failed = || Err(exec_datafusion_err!("the reading of a live input has failed"));
        let Some(batches) = reading.arrivals.recv().await.unwrap_or_else(failed)? else { return Ok(false) };
        for backlog in locked(&self.backlogs).iter().filter_map(Weak::upgrade) {
            batches.iter().try_for_each(|batch| locked(&backlog).push(batch.clone()))?;
        }
        Ok(true)
    }
}

pub(super) struct LiveTable {
    schema: SchemaRef,
    shared: Arc<Shared>,
}

impl LiveTable {
    pub fn new(schema: SchemaRef, arrivals: Arrivals) -> Self {
        let ((sender, receiver), tally) = (mpsc::channel(1), Arc::new(Tally::default()));
        let counted = Arc::clone(&tally);
        // A thread of its own, since a read from a pipe cannot be cancelled, and a runtime would wait for it.
        std::thread::spawn(move || {
            for arrival in arrivals {
                let (rows, failed) =
                    (arrival.iter().flatten().map(RecordBatch::num_rows).sum(), arrival.is_err());
                counted.read.fetch_add(rows, Ordering::Relaxed);
                if sender.blocking_send(arrival.map(Some)).is_err() || failed {
                    return;
                }
            }
            _ = sender.blocking_send(Ok(None));
        });
        let reading = Reading { arrivals: receiver, end: None }.into();
        Self { schema, shared: Arc::new(Shared { reading, backlogs: Mutex::default(), tally }) }
    }

    pub fn tally(&self) -> Arc<Tally> {
        Arc::clone(&self.shared.tally)
    }
}

impl fmt::Debug for LiveTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LiveTable")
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
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Every scan of a query is planned before any runs, so none misses a row.
        let backlog = Arc::new(Mutex::new(Backlog::new(Arc::clone(session.runtime_env()), self.schema())));
        locked(&self.shared.backlogs).push(Arc::downgrade(&backlog));
        let scan = Scan { schema: self.schema(), shared: Arc::clone(&self.shared), backlog };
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

#[derive(Clone)]
struct Scan {
    schema: SchemaRef,
    shared: Arc<Shared>,
    backlog: Arc<Mutex<Backlog>>,
}

impl Scan {
    async fn next(&self) -> Result<Option<BoxStream<'static, Result<RecordBatch>>>> {
        let pop = || locked(&self.backlog).pop();
        loop {
            if let Some(batches) = pop()? {
                return Ok(Some(batches));
            }
            let mut reading = self.shared.reading.lock().await;
            // Another scan may have read meanwhile.
            if let Some(batches) = pop()? {
                return Ok(Some(batches));
            }
            if let Some(end) = reading.end.clone() {
                return end.map(|()| None).map_err(DataFusionError::Shared);
            }
            reading.end = match self.shared.receive(&mut reading).await {
                Ok(goes_on) => (!goes_on).then_some(Ok(())),
                Err(error) => Some(Err(Arc::new(error))),
            };
        }
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scan")
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let passed_on = Arc::<AtomicUsize>::default();
        locked(&self.shared.tally.passed_on).push(Arc::clone(&passed_on));
        let stretches = stream::try_unfold(self.clone(), |scan| async {
            Ok::<_, DataFusionError>(scan.next().await?.map(|batches| (batches, scan)))
        });
        let batches = stretches
            .try_flatten()
            .inspect_ok(move |batch| _ = passed_on.fetch_add(batch.num_rows(), Ordering::Relaxed));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
