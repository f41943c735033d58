//! One plan of a job, from its query to the snapshot that it ends with.
//!
//! The job executes the time join itself, and applies the steps above it to each batch. So a snapshot's barrier comes
//! out just behind the rows that were decided before it, whatever those steps are.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::ExecutionPlanProperties;

use super::inputs::Inputs;
use crate::definition::Origin;
use crate::error::{lock, typed};
use crate::exec::{Checkpointing, Reading, Replan, Restored, RowSteps, SnapshotKind, TimeJoinExec};
use crate::job::checkpoint::coordinator::{BadRowsSinks, CheckpointCoordinator, SavedSide, ToSave};
use crate::job::checkpoint::format::{Checkpoint, SavedCounts, SavedInput, Ticks};
use crate::job::checkpoint::store::Store;
use crate::job::definition::JobInput;
use crate::job::header::{HeaderColumn, UnderHeader, source_name};
use crate::job::run::Run;
use crate::sink::{Sink, SinkState, Written};
use crate::source::{Location, OpenedTable};
use crate::spec::{PerSide, Side};

/// A query that can be planned again and again.
pub(crate) trait Resumable: Sync {
    /// Opens its tables from `inputs`, and plans it in the run's session.
    fn plan(
        &self,
        run: &Run<'_>,
        inputs: &Inputs,
        store: &Store,
    ) -> impl Future<Output = Result<Planned>> + Send;
}

pub(crate) struct Planned {
    pub query: LogicalPlan,
    /// The name among the inputs of each side's table, unless the query is no job.
    pub tables: Result<PerSide<String>, NoJob>,
    /// The two sides are readings of one input.
    pub one_source: bool,
}

/// Why a query cannot be resumed.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "{0} cannot be resumed: a job is one time join of two tables, with only row-by-row steps above and below it. Let \
     the job write the join's rows, and run the rest over its output"
)]
pub(crate) struct NoJob(pub String);

impl From<NoJob> for DataFusionError {
    fn from(error: NoJob) -> Self {
        typed(error, Self::Plan)
    }
}

pub(super) struct Epoch<'a> {
    /// In the session of this plan.
    pub run: Run<'a>,
    pub query: LogicalPlan,
    pub plan: Arc<dyn ExecutionPlan>,
    /// Below them is the join.
    steps: RowSteps,
    tables: PerSide<String>,
    inputs: PerSide<(JobInput, OpenedTable)>,
    one_source: bool,
    restored: Mutex<Option<Restored>>,
}

impl<'a> Epoch<'a> {
    /// # Errors
    ///
    /// With [`NoJob`] for a query that cannot be resumed, and if it cannot go on from the last save.
    pub async fn plan(
        run: &Run<'a>,
        query: &impl Resumable,
        inputs: &Inputs,
        store: &Store,
    ) -> Result<Self> {
        let run = run.in_new_session().await?;
        let Planned {
            query,
            tables,
            one_source,
        } = Box::pin(query.plan(&run, inputs, store)).await?;
        let (tables, state) = (tables?, run.ctx.state());
        let plan = run
            .interrupt
            .unless_raised(state.create_physical_plan(&query))
            .await?;
        let mut epoch = Self {
            inputs: tables.each_ref().try_map(|table| inputs.opened(table))?,
            steps: RowSteps::of(&plan),
            restored: Mutex::default(),
            run,
            query,
            plan,
            tables,
            one_source,
        };
        epoch.check_is_job()?;
        epoch.restored = store.restore(epoch.join()?)?.into();
        Ok(epoch)
    }

    pub fn join(&self) -> Result<&TimeJoinExec> {
        let below = &self.steps.below;
        Ok(below
            .downcast_ref()
            .ok_or_else(|| NoJob(format!("the step {}", below.name())))?)
    }

    fn check_is_job(&self) -> Result<()> {
        let (join, resuming) = (self.join()?, &self.run.job.resuming);
        let spec = &join.typed.spec;
        if !resuming.files_grow() {
            // An estimate cannot be carried to a new plan without all of its rows, which a plain run does not keep.
            let keeps_no_rows = spec.aggregates_all_earlier()
                && join
                    .typed
                    .aggregation
                    .as_ref()
                    .is_some_and(|own| own.estimates());
            let is_one_task = self.steps.below.output_partitioning().partition_count() == 1;
            // A topic that is sorted first is read once, from start to end.
            let can_be_taken_up = |(input, opened): &(JobInput, OpenedTable)| {
                opened.source.goes_on() || !Location::is_topic(&input.location)
            };
            let is_job = join.is_live()
                && spec.is_in_time_order()
                && is_one_task
                && !keeps_no_rows
                && self.inputs.iter().all(can_be_taken_up);
            return if is_job {
                Ok(())
            } else {
                Err(NoJob("this join".to_owned()).into())
            };
        }
        let streams = Vec::from_iter(Side::BOTH.into_iter().filter(|side| spec.streams(*side)));
        if streams.is_empty() && resuming.follows {
            return plan_err!(
                "`follow` is for an input that may grow: give it `sorted` or `lateness`"
            );
        }
        if let Some(option) = spec.waits_without_limit().filter(|_| !streams.is_empty()) {
            return plan_err!(
                "on an input that grows, {option} needs a `tolerance`, or a row could wait for ever"
            );
        }
        for (side, (input, opened)) in Side::BOTH.into_iter().zip(self.inputs.iter()) {
            if spec.streams(side) != opened.source.goes_on()
                && Location::of(&input.location) == Location::Files
            {
                let location = &input.location;
                return plan_err!(
                    "{location} would be both whole and growing: give each side that reads it `sorted` or `lateness`, or none"
                );
            }
        }
        Ok(())
    }

    /// Where each column of the query comes from.
    pub fn columns(&self) -> Result<Vec<HeaderColumn>> {
        let join = self.join()?;
        let source = |column: usize| {
            let (side, index) = match join.typed.columns[self.steps.origin_of(column)?].origin {
                Origin::A(index) | Origin::Key { shown: index, .. } => (Side::A, index),
                Origin::B(index) => (Side::B, index),
                Origin::Interpolated(place) => {
                    (Side::B, join.typed.inputs.b.interpolated[place].column)
                }
                Origin::Aggregate { item, frame } => {
                    let place = item * join.typed.frames.len() + frame;
                    return Some(format!("aggregate {}", place + 1));
                }
                _ => return None,
            };
            Some(source_name(
                side,
                join.plans()[side].schema().field(index).name(),
            ))
        };
        let schema = self.plan.schema();
        let column = |place| HeaderColumn {
            name: schema.field(place).name().clone(),
            sources: Vec::from_iter(source(place)),
        };
        Ok((0..schema.fields().len()).map(column).collect())
    }

    /// The checkpoint of a job that has read nothing, and has no output yet.
    pub fn first_checkpoint(&self, store: &Store) -> Result<Checkpoint> {
        let input = |side: Side| SavedInput {
            location: String::new(),
            table: String::new(),
            watermark: None,

            position: self.inputs[side].1.first_position(),
            types: None,
            sample: None,
            streams: Vec::new(),
            counts: SavedCounts::default(),
            waiting: None,
            pending: None,
            summaries: None,
        };
        let checkpoint = Checkpoint {
            number: 0,
            is_finished: false,
            join: self.join()?.typed.spec.kind.to_string(),
            options: store.meaning.to_store(None),
            edition: store.edition(),
            inputs: PerSide::from_fn(input),
            clock: None,
            ticks: None,
            pairs: 0,
            doubtful_pairs: None,
            was_hasty: false,
            output: SinkState {
                format: String::new(),
                written: Written::Stream,
            },
            header: None,
            late: None,
            late_header: None,
            bad_rows: Default::default(),
        };
        self.with_own_types(checkpoint)
    }

    fn with_own_types(&self, mut checkpoint: Checkpoint) -> Result<Checkpoint> {
        checkpoint.ticks = Some(Ticks::of(&self.join()?.typed));
        for side in Side::BOTH {
            let ((input, opened), saved) = (&self.inputs[side], &mut checkpoint.inputs[side]);
            (saved.location, saved.table) = (input.location.clone(), self.tables[side].clone());
            (saved.types, saved.sample) = (opened.source.saved_types(), None);
        }
        Ok(checkpoint)
    }

    /// Runs the join from the last save on, and writes its rows. Returns the kind of the snapshot that it has ended
    /// with, if it has taken one. `rows` gains those that are written.
    pub async fn execute(
        &self,
        store: &Arc<Store>,
        sinks: Sinks<'_>,
        rows: &mut usize,
    ) -> Result<Option<SnapshotKind>> {
        let restored = Mutex::new(lock(&self.restored).take());
        let (run, join, resuming) = (&self.run, self.join()?, &self.run.job.resuming);
        let last = store.of_last(|last| Checkpoint {
            options: store.meaning.to_store(Some(last)),
            ..last.clone()
        });
        let side = |side: Side| SavedSide {
            opened: self.inputs[side].1.clone(),
            schema: join.plans()[side].schema(),
            bad_rows: self.inputs[side].0.options.bad_rows.clone(),
        };
        let coordinator = CheckpointCoordinator::new(ToSave {
            store: Arc::clone(store),
            first: self.with_own_types(
                last.ok_or_else(|| internal_datafusion_err!("the job has not begun"))?,
            )?,
            sides: PerSide::from_fn(side),
            join: Arc::clone(&join.typed),
            late: run.late.clone(),
            scrape: run.metrics.as_ref().map(|own| Arc::clone(&own.scrape)),
            bad_rows: Arc::clone(sinks.bad_rows),
        });
        let mut config = run.ctx.copied_config();
        config.set_extension(Arc::new(Checkpointing {
            coordinator: Arc::clone(&coordinator) as _,
            every: run.job.save_interval(),
            readings: self
                .inputs
                .each_ref()
                .map(|(_, opened)| match opened.source.goes_on() {
                    false => Reading::Anew,
                    true if store.is_saved && !resuming.finishes => Reading::ToAPause,
                    true => Reading::ToItsEnd,
                }),
            one_source: self.one_source,
            restored,
        }));
        if store.flags_to_migrate().is_some() {
            Replan::of(&config).ask();
        }

        let counts = coordinator.live_counts();
        let (mut joined, sink_failure, target) = (0, sinks.output.failure(), run.target());
        let take = |batch: RecordBatch| {
            if batch.num_rows() == 0 {
                return coordinator.barrier(sinks.output, joined);
            }
            joined += batch.num_rows();
            let batch = self.steps.apply(batch)?;
            *rows += batch.num_rows();
            match sinks.header {
                _ if batch.num_rows() == 0 => Ok(()),
                Some(header) => run.write_to(sinks.output, &target, &header.apply(&batch)?),
                None => run.write_to(sinks.output, &target, &batch),
            }
        };
        let ran = tokio::select! {
            ran = run.execute(&self.steps.below, config, counts, take) => ran,
            error = sink_failure => Err(error),
            () = coordinator.has_failed() => Ok(()),
        };
        let saved = coordinator.finish();
        ran.and(saved)
    }
}

/// What an epoch writes to, besides the run's output for late rows.
pub(super) struct Sinks<'a> {
    pub output: &'a mut dyn Sink,
    pub header: Option<&'a UnderHeader>,
    pub bad_rows: &'a BadRowsSinks,
}
