//! A join that runs as its result is read.
//!
//! Late rows come the same way as the result, so that their handler runs on the caller's thread, and may call the
//! package. Planning scans the inputs for just the columns that are needed, and reads no row.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::ident;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::DataFrame;
use futures::StreamExt;
use tokio::sync::{Mutex, mpsc};

use super::call::{JoinCall, with_causes};
use super::in_row_order::{count_of, counted, with_sort_columns};
use super::listener::{JoinReport, Listener};
use crate::engine::LateRows;
use crate::exec::{TimeJoinExec, sorted_result};
use crate::job::{JobInput, JoinSummary, Level, Observer, OpenJoin, check_has_end};
use crate::plan::{TimeJoinExt, notes_on};
use crate::session::Setup;
use crate::spec::{PerSide, Side};

/// How a [`JoinStream`] runs.
pub struct StreamSettings {
    /// Whether a pipe is read as it arrives. By default the join's options decide.
    pub live: Option<bool>,
    /// The late rows are wanted too.
    pub keeps_late: bool,
    /// The columns of the result that are wanted. The default is all.
    pub columns: Option<Vec<String>>,
    /// The result has the order of a join of whole frames, and values in place of dictionaries.
    pub is_in_row_order: bool,
}

/// What a [`JoinStream`] gives next.
pub enum StreamEvent {
    /// Rows of the result.
    Rows(RecordBatch),
    /// Rows that were late, or overflowed.
    Late(LateRows),
}

/// A join that has been planned.
pub struct JoinStream {
    plan: Arc<dyn ExecutionPlan>,
    open: OpenJoin,
    /// The result's columns are the first so many of the plan's.
    width: usize,
    /// `None` once it has ended, or is closed.
    running: Mutex<Option<Running>>,
    listener: Arc<Listener>,
}

struct Running {
    late: mpsc::UnboundedReceiver<LateRows>,
    batches: futures::stream::Fuse<SendableRecordBatchStream>,
}

impl JoinCall {
    /// Plans the join.
    ///
    /// # Errors
    ///
    /// If an input cannot be opened, or the options do not fit its columns.
    pub async fn stream(
        &self,
        inputs: [JobInput; 2],
        settings: StreamSettings,
        listener: Arc<Listener>,
    ) -> Result<JoinStream> {
        let (ctx, open) = self.open(inputs, settings.live, &listener).await?;
        let (sender, late) = mpsc::unbounded_channel();
        if settings.keeps_late {
            let keep = move |rows| {
                _ = sender.send(rows);
                Ok(())
            };
            Setup::new().late_handler(keep).install(&ctx)?;
        }

        let planning = async {
            let PerSide { a, b } = PerSide::try_from_fn(|side| {
                let input = DataFrame::new(ctx.state(), open.plans[side].clone());
                if settings.is_in_row_order {
                    counted(input, side)
                } else {
                    Ok(input)
                }
            })?;
            let join = a.time_join(b, self.kind, open.options.clone())?;
            notes_on(join.logical_plan())
                .iter()
                .for_each(|note| listener.tell(Level::Note, note));

            let all = join
                .schema()
                .fields()
                .iter()
                .map(|field| field.name().clone());
            let columns = settings
                .columns
                .unwrap_or_else(|| all.filter(|name| is_shown(name)).collect());
            let (join, sort) = match settings.is_in_row_order {
                true => with_sort_columns(join, &columns, self.options.has("horizons"))
                    .map(|(join, sort)| (join, Some(sort)))?,
                false => (join.select(columns.iter().map(ident))?, None),
            };
            let plan = join.create_physical_plan().await?;
            let mut batches = execute_stream(Arc::clone(&plan), ctx.task_ctx())?;
            if let Some(sort) = sort {
                check_has_end(&*plan, "an input")?;
                batches = sorted_result(batches, sort, &ctx.task_ctx());
            }
            Ok((plan, batches.fuse(), columns.len()))
        };
        let planned = Box::pin(planning).await;
        let (plan, batches, width) =
            planned.map_err(|error| with_causes(error, &open.inputs, &listener))?;
        let running = Mutex::new(Some(Running { late, batches }));
        Ok(JoinStream {
            plan,
            open,
            width,
            running,
            listener,
        })
    }
}

impl JoinStream {
    /// A batch without rows, which has the result's columns.
    pub fn empty(&self) -> RecordBatch {
        let fields = self.plan.schema().fields()[..self.width].to_vec();
        RecordBatch::new_empty(Arc::new(Schema::new(fields)))
    }

    /// `None` at the end.
    ///
    /// # Errors
    ///
    /// If reading or joining fails.
    pub async fn next(&self) -> Result<Option<StreamEvent>> {
        let mut running = self.running.lock().await;
        let Some(Running { late, batches }) = &mut *running else {
            return Ok(None);
        };
        let late = tokio::select! {
            biased;
            Some(late) = late.recv() => Some(late),
            batch = batches.next() => match batch {
                Some(Ok(batch)) => return Ok(Some(StreamEvent::Rows(self.result(&batch)?))),
                Some(Err(error)) => return Err(with_causes(error, &self.open.inputs, &self.listener)),
                None => late.try_recv().ok(),
            },
        };
        if let Some(late) = late {
            let schema = late.rows.schema();
            let shown =
                (0..schema.fields().len()).filter(|place| is_shown(schema.field(*place).name()));
            let rows = late.rows.project(&Vec::from_iter(shown))?;
            return Ok(Some(StreamEvent::Late(LateRows { rows, ..late })));
        }

        *running = None;
        self.open
            .inputs
            .guesses()
            .iter()
            .for_each(|guess| self.listener.guess(guess));
        if let Some(join) = TimeJoinExec::find(&self.plan) {
            self.listener
                .join_has_ended(Some(join), &self.summary_of(join));
        }
        Ok(None)
    }

    /// Stops the join, and frees its state and spill files.
    pub async fn close(&self) {
        *self.running.lock().await = None;
    }

    /// What has become of the rows so far.
    pub fn report(&self) -> JoinReport {
        let summary = TimeJoinExec::find(&self.plan).map(|join| self.summary_of(join));
        summary.as_ref().map(JoinReport::of).unwrap_or_default()
    }

    fn summary_of(&self, join: &TimeJoinExec) -> JoinSummary {
        let mut summary = JoinSummary::of(join);
        summary.add_bad_rows(|side, _| self.open.bad_rows(side));
        summary
    }

    fn result(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        Ok(batch.project(&Vec::from_iter(0..self.width))?)
    }
}

fn is_shown(column: &str) -> bool {
    Side::BOTH.into_iter().all(|side| column != count_of(side))
}
