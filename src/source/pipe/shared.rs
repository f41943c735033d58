//! A live pipe as an unbounded source. Several scans, such as both sides of a join, share the one reading.
//!
//! ```text
//! thread ─ channel of one arrival ─▶ whichever scan asks first ─▶ the backlog of every scan
//! ```
//!
//! The pipe is read only when some scan has nothing left, so a query that stops also stops its writer.

use std::fmt;
use std::sync::atomic::AtomicBool;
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
use super::text::PipedText;
use crate::error::lock;
use crate::exec::Replan;
use crate::source::error::ReadError;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::infer::inference::Inference;
use crate::source::schema::read_schema::ReadSchema;
use crate::source::schema::report::Report;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::schema::type_options::TypeOptions;
use crate::source::table::{BatchStream, Scan, Source};

/// Each item is all that one read of the pipe has brought.
pub(crate) type Arrivals = Box<dyn Iterator<Item = Result<Vec<RecordBatch>>> + Send>;

/// `None` is the end of the input.
type Arrival = Result<Option<Vec<RecordBatch>>>;

struct Reading {
    /// What the thread needs, until the first scan that wants a row starts it.
    unstarted: Option<(Arrivals, mpsc::Sender<Arrival>)>,
    arrivals: mpsc::Receiver<Arrival>,
    end: Option<Result<(), Arc<DataFusionError>>>,
}

struct Shared {
    reading: Arc<tokio::sync::Mutex<Reading>>,
    backlogs: Mutex<Vec<Weak<Mutex<Backlog>>>>,
    /// A thread is reading, or has rows to give that it has converted.
    is_reading: AtomicBool,
    report: Report,
}

impl Shared {
    /// A thread of its own, since a read from a pipe cannot be cancelled, and a runtime would wait for it.
    fn start(&self, arrivals: Arrivals, sender: mpsc::Sender<Arrival>) {
        self.is_reading.store(true, Ordering::Relaxed);
        let report = self.report.clone();
        std::thread::spawn(move || {
            for arrival in arrivals {
                let rows: usize = arrival.iter().flatten().map(RecordBatch::num_rows).sum();
                report.counts().piped_rows += rows;
                let has_failed = arrival.is_err();
                if sender.blocking_send(arrival.map(Some)).is_err() || has_failed {
                    return;
                }
            }
            _ = sender.blocking_send(Ok(None));
        });
    }

    /// Gives every scan the next arrival, or notes the end.
    async fn receive(&self, mut reading: OwnedMutexGuard<Reading>, replan: &Replan) -> Result<()> {
        if let Some((arrivals, sender)) = reading.unstarted.take() {
            self.start(arrivals, sender);
        }
        let failed = || Err(ReadError::PipeFailed.into());
        // Once a new plan is asked for, no scan gets another row, so all end at the same one.
        let arrival = tokio::select! {
            biased;
            error = replan.asked() => return Err(error),
            arrival = reading.arrivals.recv() => arrival.unwrap_or_else(failed),
        };
        let batches = match arrival {
            Ok(Some(batches)) => batches,
            end => {
                self.is_reading
                    .store(!end.as_ref().is_err_and(Replan::caused), Ordering::Relaxed);
                reading.end = Some(end.map(drop).map_err(Arc::new));
                return Ok(());
            }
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
        Ok(())
    }
}

pub(crate) struct LivePipe {
    schema: SchemaRef,
    text: Option<(Arc<ReadSchema>, PipedText)>,
    shared: Arc<Shared>,
}

impl LivePipe {
    pub(super) fn of_text(types: Arc<ReadSchema>, text: PipedText, report: &Report) -> Self {
        let pipe = Self::new(Arc::clone(&types.schema), Box::new(text.clone()), report);
        Self {
            text: Some((types, text)),
            ..pipe
        }
    }

    pub fn new(schema: SchemaRef, arrivals: Arrivals, report: &Report) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        let reading = Reading {
            unstarted: Some((arrivals, sender)),
            arrivals: receiver,
            end: None,
        };
        let shared = Arc::new(Shared {
            is_reading: false.into(),
            reading: Arc::new(reading.into()),
            backlogs: Mutex::default(),
            report: report.clone(),
        });
        Self {
            schema,
            text: None,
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
        let format = if self.text.is_some() {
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
        let reader = Reader {
            shared,
            backlog,
            replan: Replan::of(scan.session.config()),
        };
        let columns = scan.columns.clone();
        scan.stream(true, move |_| reader.clone().batches(columns.clone()))
    }

    fn read_schema(&self) -> Option<&ReadSchema> {
        self.text.as_ref().map(|(types, _)| &**types)
    }

    fn goes_on(&self) -> bool {
        true
    }

    fn can_change_types(&self) -> bool {
        !self.shared.is_reading.load(Ordering::Relaxed)
    }

    fn continued(
        self: Arc<Self>,
        options: &ReadOptions,
        types: Option<&SavedTypes>,
    ) -> Option<Result<Arc<dyn Source>>> {
        // The scans of the last plan have passed on all that they had.
        lock(&self.shared.backlogs).clear();
        let mut counts = self.shared.report.counts();
        if !counts.passed_on.is_empty() {
            counts.piped_rows = counts.take_undelivered();
        }
        drop(counts);
        let (Some((earlier, text)), Some(SavedTypes::Text(types)), true) =
            (&self.text, types, self.can_change_types())
        else {
            return Some(Ok(self));
        };
        let retyped = TypeOptions::new(options)
            .and_then(|options| Inference::schema_for(&earlier.table, &Arc::new(options), types));
        Some(retyped.map(|types| {
            text.retype(Arc::clone(&types));
            Arc::new(Self::of_text(types, text.clone(), &self.shared.report)) as _
        }))
    }
}

/// One scan's place in the pipe.
#[derive(Clone)]
struct Reader {
    shared: Arc<Shared>,
    backlog: Arc<Mutex<Backlog>>,
    replan: Arc<Replan>,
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
            self.shared.receive(reading, &self.replan).await?;
        }
    }
}
