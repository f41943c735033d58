//! Puts the stages of one partition together, and gives each what it uses.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;

use super::config::PartitionMode;
use super::gathers::Gathers;
use super::input::{FilteredSource, InputTask, Sorter, WatermarkMerge};
use super::metrics::JoinMetrics;
use super::operator::TimeJoinExec;
use super::resources::resources_in;
use super::row_order::runs_side_by_side;
use super::stream::JoinStream;
use crate::engine::{Engine, EngineConfig, Extras, Layout, OrderMethod, Preparer, Resources};
use crate::spec::Side;

const MOST_GATHERS: usize = 8;

pub(super) struct Assembly<'a> {
    join: &'a TimeJoinExec,
    partition: usize,
    context: Arc<TaskContext>,
    resources: Resources,
    metrics: JoinMetrics,
}

impl<'a> Assembly<'a> {
    pub fn new(join: &'a TimeJoinExec, partition: usize, context: Arc<TaskContext>) -> Self {
        let partitions = join.properties.output_partitioning().partition_count();
        let resources = resources_in(&context, partitions);
        Self {
            join,
            partition,
            context,
            resources,
            metrics: JoinMetrics::new(&join.metrics, partition, &join.typed.spec),
        }
    }

    pub fn stream(self) -> Result<SendableRecordBatchStream> {
        let (join, engine) = (self.join, self.engine()?);
        let first = join.typed.rule.first();
        let mut tasks = Vec::new();
        for side in [first, first.other()] {
            for partitions in self.partitions_by_task(side) {
                tasks.push((side, self.input_task(side, partitions, &engine)?));
            }
        }

        let (batch_bytes, watch) = (self.resources.thresholds.batch_bytes, join.watch.clone());
        let mut merge = WatermarkMerge::new(
            &join.typed.spec,
            engine.layouts().clone(),
            batch_bytes,
            watch.clone(),
        );
        let gathers = self.gathers(&engine);
        let (late_handler, metrics) = (join.config.late_handler.clone(), self.metrics);
        // Nothing starts until the stream is first polled.
        let batches = async_try_stream(move |emitter| async move {
            for (side, task) in tasks {
                merge.add(side, task.mode, task.spawn());
            }
            JoinStream {
                merge,
                gathers,
                late_handler,
                metrics,
                watch,
                emitter,
            }
            .run(engine)
            .await
        });
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&join.typed.schema),
            batches,
        ))))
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
        let gaps = watch.lock().gaps.is_some();
        Engine::new(EngineConfig {
            join: Arc::clone(typed),
            inputs: schemas.each_ref().map(AsRef::as_ref),
            extras: Extras {
                pair_filter: config.pair_filter.as_ref(),
                condition: config.criteria.condition.as_ref(),
                rank: config.criteria.rank.as_ref(),
                late_rows: config.late_handler.is_some(),
                gaps,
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

    /// The partitions that each of a side's tasks reads, in the order in which the tasks win ties.
    fn partitions_by_task(&self, side: Side) -> Vec<Vec<usize>> {
        let input = &self.join.inputs[side];
        match self.join.config.mode {
            PartitionMode::Partitioned => vec![vec![self.partition]],
            _ if input.mode.merged => (0..input.partitions()).map(|one| vec![one]).collect(),
            _ => vec![(0..input.partitions()).collect()],
        }
    }

    fn input_task(&self, side: Side, partitions: Vec<usize>, engine: &Engine) -> Result<InputTask> {
        let layout = &engine.layouts()[side];
        let (typed, input) = (&self.join.typed, &self.join.inputs[side]);
        let mut filters = None;
        if self.join.config.one_source
            && runs_side_by_side(&input.plan)
            && matches!(
                input.mode.method,
                OrderMethod::Check | OrderMethod::Reorder(_)
            )
        {
            let source = FilteredSource::of(&input.plan, typed.inputs[side].ordered_by().column)?;
            filters = Some(source).filter(FilteredSource::drops_rows);
        }

        Ok(InputTask {
            plan: Arc::clone(
                filters
                    .as_ref()
                    .map_or(&input.plan, |filters| &filters.source),
            ),
            partitions,
            context: Arc::clone(&self.context),
            mode: input.mode,
            filters,
            preparer: Preparer::new(
                Arc::clone(typed),
                Arc::clone(layout),
                side,
                input.mode.method,
            ),
            sorter: (input.mode.method == OrderMethod::Sort).then(|| self.sorter(side, layout)),
            hashed_keys: engine.hashed_keys(side),
            sort: layout.sort,
            batch_bytes: self.resources.thresholds.batch_bytes,
            rows: self.metrics.rows[side].clone(),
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
