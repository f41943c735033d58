//! A join that runs as its result is read.

use std::sync::Arc;

use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::execution::SendableRecordBatchStream;
use datafusion_timejoin::datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_timejoin::datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion_timejoin::datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::frames::notes_on;
use datafusion_timejoin::{JoinCounts, LateRows, Setup, Side, TimeJoinExec, TimeJoinExt};
use futures::StreamExt;
use pyo3::prelude::*;
use tokio::sync::{Mutex, mpsc};

use crate::arrow_stream::Batches;
use crate::errors::raise;
use crate::input::{Extent, Input, wait_on};
use crate::notes::{tell, warn_of_doubt};
use crate::options::{Counts, Options, join_options, kind_named, listed, set_timezone};
use crate::waiting::wait;

/// Late rows come this way too, so that their handler runs on the caller's thread, and may call the package.
struct Events {
    late: mpsc::UnboundedReceiver<LateRows>,
    pairs: futures::stream::Fuse<SendableRecordBatchStream>,
}

/// Rows of the result; or late rows, with their side and reason.
type Event = (Batches, Option<(String, String)>);

impl Events {
    async fn next(&mut self) -> Result<Option<Event>> {
        let late = tokio::select! {
            biased;
            Some(late) = self.late.recv() => Some(late),
            batch = self.pairs.next() => match batch {
                Some(batch) => return Ok(Some((Batches::of(batch?).without_notes()?, None))),
                None => self.late.try_recv().ok(),
            },
        };
        let Some(LateRows {
            side, reason, rows, ..
        }) = late
        else {
            return Ok(None);
        };
        Ok(Some((
            Batches::of(rows).without_notes()?,
            Some((side.to_string(), reason.to_string())),
        )))
    }
}

#[pyclass(frozen)]
pub struct Running {
    plan: Arc<dyn ExecutionPlan>,
    events: Arc<Mutex<Option<Events>>>,
    inputs: [Input; 2],
}

impl Running {
    fn join_counts(&self) -> JoinCounts {
        TimeJoinExec::find(&self.plan)
            .map(TimeJoinExec::counts)
            .unwrap_or_default()
    }
}

#[pymethods]
impl Running {
    /// Each input comes with whether it is live.
    #[new]
    fn new(
        kind: &str,
        inputs: [(Bound<'_, PyAny>, bool); 2],
        options: Options,
        keeps_late: bool,
        memory_limit: Option<usize>,
        timezone: Option<String>,
    ) -> PyResult<Self> {
        let [(a, a_is_live), (b, b_is_live)] = &inputs;
        let (py, kind, options) = (a.py(), kind_named(kind)?, join_options(options));
        let extent = |is_live: &bool| {
            if *is_live {
                Extent::Live
            } else {
                Extent::Bounded
            }
        };
        let a = Input::new(a, extent(a_is_live))?.for_join(&options, Side::A);
        let b = Input::new(b, extent(b_is_live))?.for_join(&options, Side::B);
        let (running, notes) = wait_on(py, vec![a.clone(), b.clone()], async move {
            let (ctx, (sender, late)) = (session(memory_limit)?, mpsc::unbounded_channel());
            let keep = move |rows| {
                _ = sender.send(rows);
                Ok(())
            };
            if keeps_late {
                Setup::new().late_handler(keep)
            } else {
                Setup::new()
            }
            .install(&ctx)?;
            set_timezone(&ctx, timezone.as_deref())?;

            let (table_a, table_b) = futures::try_join!(a.table(&ctx), b.table(&ctx))?;
            let join =
                ctx.read_table(table_a)?
                    .time_join(ctx.read_table(table_b)?, kind, options)?;
            let notes = notes_on(join.logical_plan());
            let plan = join.create_physical_plan().await?;
            let pairs = execute_stream(Arc::clone(&plan), ctx.task_ctx())?.fuse();
            let events = Arc::new(Some(Events { late, pairs }).into());
            Ok((
                Self {
                    plan,
                    events,
                    inputs: [a, b],
                },
                notes,
            ))
        })?;
        tell(py, notes)?;
        Ok(running)
    }

    fn empty(&self, py: Python<'_>) -> PyResult<Batches> {
        let empty = Batches {
            schema: self.plan.schema(),
            batches: Vec::new(),
        };
        empty.without_notes().map_err(|error| raise(py, &error))
    }

    fn next_event(&self, py: Python<'_>) -> PyResult<Option<Event>> {
        let events = Arc::clone(&self.events);
        let event = wait(py, async move {
            let Some(events) = &mut *events.lock().await else {
                return Ok(None);
            };
            events.next().await
        })?;
        if event.is_none() {
            warn_of_doubt(py, self.join_counts())?;
        }
        Ok(event)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let events = Arc::clone(&self.events);
        wait(py, async move {
            *events.lock().await = None;
            Ok(())
        })
    }

    /// The pairs, the counts of each side, and the pairs in doubt.
    fn counts(&self) -> (usize, Counts, Counts, Option<usize>) {
        let mut counts = self.join_counts();
        // The rows that could not be read never reached the join.
        for (side, input) in [&mut counts.a, &mut counts.b].into_iter().zip(&self.inputs) {
            side.rows += input.bad_rows();
            side.invalid += input.bad_rows();
        }
        (
            counts.pairs,
            listed(counts.a),
            listed(counts.b),
            counts.doubtful_pairs,
        )
    }
}

/// One partition keeps a file's rows, and a join's, in their order. The join still uses several threads.
fn session(memory_limit: Option<usize>) -> Result<SessionContext> {
    let limited = |runtime: RuntimeEnvBuilder, bytes| runtime.with_memory_limit(bytes, 1.0);
    let runtime = memory_limit
        .into_iter()
        .fold(RuntimeEnvBuilder::new(), limited);
    let runtime = runtime.with_max_temp_directory_size(u64::MAX).build_arc()?;
    Ok(SessionContext::new_with_config_rt(
        SessionConfig::new().with_target_partitions(1),
        runtime,
    ))
}
