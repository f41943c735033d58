//! Puts the stages of each partition together, and gives each stage what it uses.
//!
//! `execute` comes here. For each partition it builds the input tasks, the watermark merge, the engine and the gathers.
//! Under a checkpoint it also sets each of them to where the last run stopped.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

use super::gathers::Gathers;
use super::partitions::{RunningTasks, Tasks, starting_together};
use super::stream::JoinStream;
use crate::columnar::Position;
use crate::engine::{Engine, EngineConfig, Extras, Layout, OrderMethod, Preparer, Resources};
use crate::error::lock;
use crate::exec::checkpoint::replan::Replan;
use crate::exec::checkpoint::replay::{Replay, SavedSide};
use crate::exec::checkpoint::schedule::SnapshotSchedule;
use crate::exec::checkpoint::snapshot::{Checkpointing, Restored, StreamSnapshot};
use crate::exec::checkpoint::snapshot::{Reading, StreamProgress};
use crate::exec::config::PartitionMode;
use crate::exec::gaps::{CountGaps, GapHistogram};
use crate::exec::input::{
    Batches, FilteredSource, InputMode, InputTask, KeyRuns, Sorter, Start, WatermarkMerge, shuffled,
};
use crate::exec::metrics::{JoinMetrics, NoHints};
use crate::exec::operator::{TimeJoinExec, has_row_order};
use crate::exec::resources::resources_in;
use crate::exec::row_order::runs_side_by_side;
use crate::exec::watch::Strays;
use crate::spec::{PerSide, Side};

const MOST_GATHERS: usize = 8;

/// The outputs of these partitions. Nothing starts until one of them is polled.
pub(crate) fn streams(
    join: &TimeJoinExec,
    partitions: Range<usize>,
    context: &Arc<TaskContext>,
) -> Result<Vec<SendableRecordBatchStream>> {
    let resources = resources_in(context, join.working_partitions());
    let mut dealt = PerSide::try_from_fn(|side| match is_shuffled(join, side) {
        true => shuffled(&join.inputs[side].plan, context, &resources).map(Vec::into_iter),
        false => Ok(Vec::new().into_iter()),
    })?;

    let (mut all_tasks, mut assembled) = (Vec::new(), Vec::new());
    for partition in partitions {
        let assembly = Assembly {
            join,
            partition,
            context: Arc::clone(context),
            resources: resources.clone(),
            metrics: JoinMetrics::new(&join.metrics, partition, &join.typed),
            checkpointing: context.session_config().get_extension(),
        };
        let mut engine = assembly.engine()?;
        let mut tasks = assembly.tasks(PerSide::from_fn(|side| dealt[side].next()), &engine)?;
        let resumed = match &assembly.checkpointing {
            Some(checkpointing) => Some(assembly.resume(checkpointing, &mut tasks, &mut engine)?),
            None => None,
        };
        all_tasks.push(tasks);
        assembled.push((assembly, engine, resumed));
    }
    let streams = assembled.into_iter().zip(starting_together(all_tasks));
    Ok(streams
        .map(|((assembly, engine, resumed), start)| assembly.stream(engine, resumed, start))
        .collect())
}

/// One task also needs the shuffle where its input has no row order. Such partitions come from a shuffle of
/// DataFusion's, which would queue up all the others while they are read one after another.
fn is_shuffled(join: &TimeJoinExec, side: Side) -> bool {
    let input = &join.inputs[side];
    match join.config.mode {
        PartitionMode::Partitioned => join.config.local_partitions.is_some(),
        _ => {
            input.mode == InputMode::SHUFFLED
                && input.partitions() > 1
                && !has_row_order(&input.plan)
        }
    }
}

/// What a resumable join needs to save, and where it starts.
type Resumed = (SnapshotSchedule, (Position, Vec<Start>));

/// What one input task reads.
enum Source {
    /// These partitions of the input, one after another.
    Partitions(Range<usize>),
    /// Its share of a shuffle.
    Dealt(Batches),
}

struct Assembly<'a> {
    join: &'a TimeJoinExec,
    partition: usize,
    context: Arc<TaskContext>,
    resources: Resources,
    metrics: JoinMetrics,
    checkpointing: Option<Arc<Checkpointing>>,
}

impl Assembly<'_> {
    /// In the order in which they win ties. A side that is shuffled has just one, for the rows that it is `dealt`.
    fn tasks(&self, mut dealt: PerSide<Option<Batches>>, engine: &Engine) -> Result<Tasks> {
        let (first, mut tasks) = (self.join.typed.rule.first(), Vec::new());
        for side in [first, first.other()] {
            let sources = match dealt[side].take() {
                Some(batches) => vec![Source::Dealt(batches)],
                None => self.own_partitions(side),
            };
            for source in sources {
                tasks.push((side, self.input_task(side, source, engine)?));
            }
        }
        if self.join.config.is_order_free && self.checkpointing.is_none() {
            let sides =
                PerSide::from_fn(|side| (engine.layouts()[side].sort, engine.hashed_keys(side)));
            let mut key_runs = KeyRuns::of_both(sides, self.resources.thresholds).map(Some);
            for (side, task) in &mut tasks {
                if let Some(sorter) = &mut task.sorter {
                    sorter.key_runs = key_runs[*side].take();
                }
            }
        }
        Ok(tasks)
    }

    fn stream(
        self,
        engine: Engine,
        resumed: Option<Resumed>,
        start_tasks: impl FnOnce() -> RunningTasks + Send + 'static,
    ) -> SendableRecordBatchStream {
        let (join, (schedule, resumed)) = (self.join, resumed.unzip());
        let (batch_bytes, watch) = (self.resources.thresholds.batch_bytes, join.watch.clone());
        let mut merge = WatermarkMerge::new(
            &join.typed.spec,
            engine.layouts().clone(),
            batch_bytes,
            watch.clone(),
        );
        let (gathers, buffers) = (self.gathers(&engine), self.resources.buffers());
        let replan = Replan::of(self.context.session_config());
        let (late_handler, metrics) = (join.config.late_handler.clone(), self.metrics);
        let batches = async_try_stream(move |emitter| async move {
            let _counted_until_the_end = buffers;
            for (side, mode, rows) in start_tasks() {
                merge.add(side, mode, rows);
            }
            if let Some((clock, starts)) = resumed {
                merge.resume(clock, starts, replan);
            }
            JoinStream {
                merge,
                gathers,
                late_handler,
                metrics,
                watch,
                emitter,
                schedule,
            }
            .run(engine)
            .await
        });
        make_cooperative(Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&join.typed.schema),
            batches,
        )))
    }

    /// Sets the tasks to where an earlier run left off, if there was one.
    fn resume(
        &self,
        checkpointing: &Checkpointing,
        tasks: &mut [(Side, InputTask)],
        engine: &mut Engine,
    ) -> Result<Resumed> {
        let (typed, layouts) = (&self.join.typed, engine.layouts().clone());
        let preparer = |side: Side, method| {
            Preparer::new(Arc::clone(typed), Arc::clone(&layouts[side]), side, method)
        };
        debug_assert_eq!(self.join.config.mode, PartitionMode::Single);
        let restored = lock(&checkpointing.restored).take();
        let (clock, streams, replay) = match restored {
            None => (Position::FIRST, PerSide::default(), None),
            Some(Restored {
                clock,
                streams,
                waiting: PerSide { a, b },
                summaries,
            }) => {
                if let Some(summaries) = summaries {
                    engine.restore_summaries(summaries);
                }
                let saved = |side, batches| SavedSide {
                    batches,
                    preparer: preparer(side, OrderMethod::Check),
                    sort: layouts[side].sort,
                };
                let sides = PerSide::new(saved(Side::A, a), saved(Side::B, b));
                (clock, streams, Some(Replay::new(sides, typed.rule.first())))
            }
        };

        let (mut streams, mut starts) = (streams.map(Vec::into_iter), Vec::new());
        for (side, task) in tasks {
            let StreamSnapshot { state, pending } = streams[*side].next().unwrap_or_default();
            let (is_sorted_here, reading) = (
                task.mode.method == OrderMethod::Sort,
                checkpointing.readings[*side],
            );
            let mut sorting = preparer(*side, OrderMethod::Sort);
            if !is_sorted_here {
                task.preparer = preparer(*side, task.mode.method).after(state.rows, state.newest());
            }
            match reading {
                Reading::Anew if state.has_ended => task.batches = stream::empty().boxed(),
                Reading::Anew => task.taken = state,
                Reading::ToItsEnd | Reading::ToAPause => {}
            }
            let pending = pending.iter().map(|rows| {
                task.hashed_keys
                    .add_to(sorting.prepare_pending(rows, clock.order)?)
            });
            starts.push(Start {
                read: state,
                watermark: if is_sorted_here {
                    state.newest
                } else {
                    task.preparer.watermark()
                },
                pending: pending.collect::<Result<_>>()?,
                reading,
            });
        }
        let schedule = SnapshotSchedule::new(
            Arc::clone(&checkpointing.coordinator),
            checkpointing.every,
            Arc::clone(&typed.schema),
            replay,
        );
        Ok((schedule, (clock, starts)))
    }

    /// A checkpoint counts the rows of a whole input in the order that the sort gives them.
    fn mode_of(&self, side: Side) -> InputMode {
        let saves = self
            .checkpointing
            .as_ref()
            .is_some_and(|own| own.every.is_some());
        match saves && !self.join.typed.spec.streams(side) {
            true => InputMode::SHUFFLED,
            false => self.join.inputs[side].mode,
        }
    }

    fn engine(&self) -> Result<Engine> {
        let TimeJoinExec {
            config,
            typed,
            watch,
            inputs,
            ..
        } = self.join;
        let schemas = inputs.each_ref().map(|input| input.plan.schema());
        let gaps = self
            .context
            .session_config()
            .get_extension::<CountGaps>()
            .is_some();
        if gaps {
            watch
                .lock()
                .gaps
                .get_or_insert_with(|| GapHistogram::new(&typed.scale));
        }
        Engine::new(EngineConfig {
            join: Arc::clone(typed),
            inputs: schemas.each_ref().map(AsRef::as_ref),
            extras: Extras {
                pair_filter: config.pair_filter.as_ref(),
                condition: config.criteria.condition.as_ref(),
                rank: config.criteria.rank.as_ref(),
                late_rows: config.late_handler.is_some(),
                gaps,
                haste: self
                    .context
                    .session_config()
                    .get_extension::<NoHints>()
                    .is_none(),
                held_rows: self.checkpointing.is_some(),
            },
            resources: self.resources.clone(),
            batch_size: self.context.session_config().batch_size(),
            is_live: self.join.is_live(),
        })
    }

    fn gathers(&self, engine: &Engine) -> Gathers {
        let threads = self.context.session_config().target_partitions();
        // The codes that a dictionary column gets depend on the batches before.
        let is_serial = engine
            .layouts()
            .iter()
            .any(|layout| layout.has_dictionaries());
        // A partitioned join keeps the threads busy by itself.
        let most_at_once =
            match threads / self.join.properties.output_partitioning().partition_count() {
                own_threads @ 2.. if !is_serial => (2 * own_threads).min(MOST_GATHERS),
                _ => 1,
            };
        Gathers::new(
            most_at_once,
            self.metrics.baseline.elapsed_compute().clone(),
        )
    }

    /// What each of a side's tasks reads, where there is no shuffle.
    fn own_partitions(&self, side: Side) -> Vec<Source> {
        let (all, only) = (0..self.join.inputs[side].partitions(), |one: usize| {
            Source::Partitions(one..one + 1)
        });
        match self.join.config.mode {
            PartitionMode::Partitioned => vec![only(self.partition)],
            _ if self.mode_of(side).merged => all.map(only).collect(),
            _ => vec![Source::Partitions(all)],
        }
    }

    fn input_task(&self, side: Side, source: Source, engine: &Engine) -> Result<InputTask> {
        let layout = &engine.layouts()[side];
        let (typed, input) = (&self.join.typed, &self.join.inputs[side]);
        let (mode, is_resumable) = (self.mode_of(side), self.checkpointing.is_some());
        let one_source = self
            .checkpointing
            .as_ref()
            .map_or(self.join.config.one_source, |checkpointing| {
                checkpointing.one_source
            });
        let dropped_rows_move_watermark = one_source && runs_side_by_side(&input.plan);
        let mut filters = None;
        // A checkpoint counts the rows that the filters drop too.
        if (dropped_rows_move_watermark || is_resumable)
            && matches!(mode.method, OrderMethod::Check | OrderMethod::Reorder(_))
        {
            let source = FilteredSource::of(&input.plan, typed.inputs[side].ordered_by().column)?;
            filters = Some(source).filter(FilteredSource::drops_rows);
        }

        let plan = filters
            .as_ref()
            .map_or(&input.plan, |filters| &filters.source);
        let (plan, context) = (Arc::clone(plan), Arc::clone(&self.context));
        let batches = match source {
            Source::Dealt(batches) => batches,
            Source::Partitions(partitions) => stream::iter(partitions)
                .map(move |partition| plan.execute(partition, Arc::clone(&context)))
                .try_flatten()
                .boxed(),
        };
        Ok(InputTask {
            batches,
            context: Arc::clone(&self.context),
            mode,
            filters,
            dropped_rows_move_watermark,
            keeps_batches_whole: is_resumable,
            taken: StreamProgress::default(),
            preparer: Preparer::new(Arc::clone(typed), Arc::clone(layout), side, mode.method),
            sorter: (mode.method == OrderMethod::Sort).then(|| self.sorter(side, layout)),
            hashed_keys: engine.hashed_keys(side),
            sort: layout.sort,
            batch_bytes: self.resources.thresholds.batch_bytes,
            rows: self.metrics.rows[side].clone(),
            strays: Strays {
                side,
                count: self.metrics.strays[side].clone(),
                watch: self.join.watch.clone(),
            },
            backwards: (self.metrics.backward_ties.clone())
                .filter(|_| side == Side::B && mode.method == OrderMethod::Sort)
                .map(|count| (Arc::clone(layout), count)),
        })
    }

    fn sorter(&self, side: Side, layout: &Layout) -> Sorter {
        let spills = SpillManager::new(
            self.context.runtime_env(),
            self.metrics.spills.clone(),
            Arc::clone(&layout.schema),
        );
        let spills =
            spills.with_compression_type(self.context.session_config().spill_compression());
        Sorter::new(side, layout.sort, spills, &self.resources)
    }
}
