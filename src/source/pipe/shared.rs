//! A live pipe as an unbounded source. Several scans, such as both sides of a join, share the one reading.
//!
//! ```text
//! thread ─ channel of one arrival ─▶ whichever scan asks first ─▶ the backlog of every scan
//! ```
//!
//! The pipe is read only when some scan has nothing left, so a query that stops also stops its writer.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result};
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::{self, StreamExt, TryStreamExt};
use tokio::sync::{OwnedMutexGuard, mpsc};

use super::backlog::Backlog;
use crate::error::lock;
use crate::source::error::ReadError;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::report::Report;
use crate::source::table::{BatchStream, Scan, Source};

/// Each item is all that one read of the pipe has brought.
pub(crate) type Arrivals = Box<dyn Iterator<Item = Result<Vec<RecordBatch>>> + Send>;

struct Reading {
    /// `None` is the end of the input.
    arrivals: mpsc::Receiver<Result<Option<Vec<RecordBatch>>>>,
    end: Option<Result<(), Arc<DataFusionError>>>,
}

struct Shared {
    reading: Arc<tokio::sync::Mutex<Reading>>,
    backlogs: Mutex<Vec<Weak<Mutex<Backlog>>>>,
    report: Report,
}

impl Shared {
    /// Gives every scan the next arrival, or notes the end.
    async fn receive(&self, mut reading: OwnedMutexGuard<Reading>) {
        let failed = || Err(ReadError::PipeFailed.into());
        let batches = match reading.arrivals.recv().await.unwrap_or_else(failed) {
            Ok(Some(batches)) => batches,
            end => return reading.end = Some(end.map(drop).map_err(Arc::new)),
        };

        let mut overflowing = Vec::new();
        for backlog in lock(&self.backlogs).iter().filter_map(Weak::upgrade) {
            let kept = batches
                .iter()
                .take_while(|batch| lock(&backlog).keep(batch))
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
                    .try_for_each(|(backlog, batch)| lock(backlog).spill(batch));
                reading.end = spilled.err().map(|error| Err(Arc::new(error)));
            };
            _ = tokio::task::spawn_blocking(spill).await;
        }
    }
}

pub(crate) struct LivePipe {
    schema: SchemaRef,
    /// For text.
    read_schema: Option<Arc<ReadSchema>>,
    shared: Arc<Shared>,
}

impl LivePipe {
    pub fn new(
        schema: SchemaRef,
        read_schema: Option<Arc<ReadSchema>>,
        arrivals: Arrivals,
        report: &Report,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        let own_report = report.clone();
        // A thread of its own, since a read from a pipe cannot be cancelled, and a runtime would wait for it.
        std::thread::spawn(move || {
            for arrival in arrivals {
                let rows: usize = arrival.iter().flatten().map(RecordBatch::num_rows).sum();
                own_report.counts().piped_rows += rows;
                let has_failed = arrival.is_err();
                if sender.blocking_send(arrival.map(Some)).is_err() || has_failed {
                    return;
                }
            }
            _ = sender.blocking_send(Ok(None));
        });
        let reading = Reading {
            arrivals: receiver,
            end: None,
        };
        let shared = Arc::new(Shared {
            reading: Arc::new(reading.into()),
            backlogs: Mutex::default(),
            report: report.clone(),
        });
        Self {
            schema,
            read_schema,
            shared,
        }
    }
}

impl fmt::Debug for LivePipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LivePipe")
    }
}

#[async_trait]
impl Source for LivePipe {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        let format = if self.read_schema.is_some() {
            "text"
        } else {
            "Arrow IPC"
        };
        format!("live {format}")
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        // Every scan of a query is planned before any runs, so none misses a row.
        let runtime = Arc::clone(scan.session.runtime_env());
        let backlog = Arc::new(Mutex::new(Backlog::new(runtime, self.schema())));
        lock(&self.shared.backlogs).push(Arc::downgrade(&backlog));
        let shared = Arc::clone(&self.shared);
        let reader = Reader { shared, backlog };
        let columns = scan.columns.clone();
        scan.stream(true, move |_| reader.clone().batches(columns.clone()))
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        self.read_schema.as_deref()
    }
}

/// One scan's place in the pipe.
#[derive(Clone)]
struct Reader {
    shared: Arc<Shared>,
    backlog: Arc<Mutex<Backlog>>,
}

impl Reader {
    fn batches(self, columns: Vec<usize>) -> BatchStream {
        let passed_on = Arc::<AtomicUsize>::default();
        self.shared
            .report
            .counts()
            .passed_on
            .push(Arc::clone(&passed_on));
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

    async fn next(&self) -> Result<Option<BatchStream>> {
        let pop = || lock(&self.backlog).pop();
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
