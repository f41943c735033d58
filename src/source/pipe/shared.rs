//! A pipe as an unbounded table. Several scans, such as both sides of a join, share the one reading.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{OwnedMutexGuard, mpsc};

use super::backlog::Backlog;
use crate::source::table::{RowSource, Scan};

/// Each item is all that one read of the pipe has brought.
pub(crate) type Arrivals = Box<dyn Iterator<Item = Result<Vec<RecordBatch>>> + Send>;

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
        let fewest = locked(&self.passed_on)
            .drain(..)
            .map(|rows| rows.load(Ordering::Relaxed))
            .min();
        fewest.map_or(0, |rows| {
            self.read.load(Ordering::Relaxed).saturating_sub(rows)
        })
    }
}

struct Reading {
    /// `None` is the end of the input.
    arrivals: mpsc::Receiver<Result<Option<Vec<RecordBatch>>>>,
    end: Option<Result<(), Arc<DataFusionError>>>,
}

struct Shared {
    reading: Arc<tokio::sync::Mutex<Reading>>,
    backlogs: Mutex<Vec<Weak<Mutex<Backlog>>>>,
    tally: Arc<Tally>,
}

impl Shared {
    /// Gives every scan the next arrival, or notes the end.
    async fn receive(&self, mut reading: OwnedMutexGuard<Reading>) {
        let failed = || {
            Err(exec_datafusion_err!(
                "the reading of a live input has failed"
            ))
        };
        let batches = match reading.arrivals.recv().await.unwrap_or_else(failed) {
            Ok(Some(batches)) => batches,
            end => return reading.end = Some(end.map(drop).map_err(Arc::new)),
        };

        let mut overflowing = Vec::new();
        for backlog in locked(&self.backlogs).iter().filter_map(Weak::upgrade) {
            let kept = batches
                .iter()
                .take_while(|batch| locked(&backlog).keep(batch))
                .count();
            overflowing.extend(
                batches[kept..]
                    .iter()
                    .map(|batch| (Arc::clone(&backlog), batch.clone())),
            );
        }
        if !overflowing.is_empty() {
            // It runs to its end, and keeps the lock, even if this scan is dropped.
            let spill = move || {
                // A panic leaves this as the end.
                reading.end = Some(failed().map(drop).map_err(Arc::new));
                let spilled = overflowing
                    .iter()
                    .try_for_each(|(backlog, batch)| locked(backlog).spill(batch));
                reading.end = spilled.err().map(|error| Err(Arc::new(error)));
            };
            _ = tokio::task::spawn_blocking(spill).await;
        }
    }
}

pub(crate) struct LiveTable {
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
                let (rows, failed) = (
                    arrival.iter().flatten().map(RecordBatch::num_rows).sum(),
                    arrival.is_err(),
                );
                counted.read.fetch_add(rows, Ordering::Relaxed);
                if sender.blocking_send(arrival.map(Some)).is_err() || failed {
                    return;
                }
            }
            _ = sender.blocking_send(Ok(None));
        });
        let reading = Arc::new(
            Reading {
                arrivals: receiver,
                end: None,
            }
            .into(),
        );
        Self {
            schema,
            shared: Arc::new(Shared {
                reading,
                backlogs: Mutex::default(),
                tally,
            }),
        }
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
impl RowSource for LiveTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, session: &dyn Session, columns: Vec<usize>, _: SchemaRef) -> Result<Scan> {
        // Every scan of a query is planned before any runs, so none misses a row.
        let backlog = Arc::new(Mutex::new(Backlog::new(
            Arc::clone(session.runtime_env()),
            self.schema(),
        )));
        locked(&self.shared.backlogs).push(Arc::downgrade(&backlog));
        let reader = Reader {
            shared: Arc::clone(&self.shared),
            backlog,
        };
        Ok(Scan {
            start: Box::new(move |_| reader.clone().batches(columns.clone())),
            is_live: true,
        })
    }
}

/// One scan's place in the pipe.
#[derive(Clone)]
struct Reader {
    shared: Arc<Shared>,
    backlog: Arc<Mutex<Backlog>>,
}

impl Reader {
    fn batches(self, columns: Vec<usize>) -> BoxStream<'static, Result<RecordBatch>> {
        let passed_on = Arc::<AtomicUsize>::default();
        locked(&self.shared.tally.passed_on).push(Arc::clone(&passed_on));
        let stretches = stream::try_unfold(self, |reader| async {
            Ok::<_, DataFusionError>(reader.next().await?.map(|batches| (batches, reader)))
        });
        let pass_on = move |batch: Result<RecordBatch>| {
            let batch = batch?.project(&columns)?;
            passed_on.fetch_add(batch.num_rows(), Ordering::Relaxed);
            Ok(batch)
        };
        stretches.try_flatten().map(pass_on).boxed()
    }

    async fn next(&self) -> Result<Option<BoxStream<'static, Result<RecordBatch>>>> {
        let pop = || locked(&self.backlog).pop();
        loop {
            if let Some(batches) = pop() {
                return Ok(Some(batches));
            }
            let reading = Arc::clone(&self.shared.reading).lock_owned().await;
            // Another scan may have read meanwhile.
            if let Some(batches) = pop() {
                return Ok(Some(batches));
            }
            if let Some(end) = reading.end.clone() {
                return end.map(|()| None).map_err(DataFusionError::Shared);
            }
            self.shared.receive(reading).await;
        }
    }
}
