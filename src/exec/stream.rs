//! One run of the operator: steps in, batches out.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{TaskContext, TryEmitter};

use super::input::watermark_merge::WatermarkMerge;
use super::metrics::JoinMetrics;
use super::operator::OperatorConfig;
use super::watch::Watch;
use crate::definition::{InputRoles, TypedJoin};
use crate::engine::batching::in_batches;
use crate::engine::gather::build;
use crate::engine::layout::Layout;
use crate::engine::machine::Engine;
use crate::engine::statuses::settle;
use crate::engine::thresholds::Thresholds;
use crate::joiner::{Events, Outcome, Outcomes};
use crate::spec::{PerSide, Side};

/// What all the stages of one run share.
pub(crate) struct Run {
    pub config: OperatorConfig,
    pub typed: Arc<TypedJoin>,
    pub layouts: [Layout; 2],
    pub condition_schema: SchemaRef,
    pub context: Arc<TaskContext>,
    pub metrics: JoinMetrics,
    pub watch: Watch,
    pub counts_gaps: bool,
    pub batch_size: usize,
    pub thresholds: Thresholds,
    /// The pool's limit, divided among the operator's partitions.
    pub pool_share: usize,
    pub live: bool,
}

impl Run {
    pub fn input(&self, side: Side) -> &InputRoles {
        &self.config.definition.inputs[side]
    }

    pub fn ends_versions(&self) -> bool {
        self.typed.spec.valid_to.is_some() || self.typed.spec.deleted.is_some()
    }

    pub fn reservation(&self, purpose: &str) -> MemoryReservation {
        let consumer = MemoryConsumer::new(format!("TimeJoinExec[{purpose}]"));
        consumer.with_can_spill(true).register(self.context.memory_pool())
    }
}

type Emitter = TryEmitter<RecordBatch, DataFusionError>;

pub(crate) async fn join(run: Arc<Run>, mut sequencer: WatermarkMerge, mut emitter: Emitter) -> Result<()> {
    let spec = &run.typed.spec;
    let mut engine = Engine::new(Arc::clone(&run));
    // A live run can stop at any time, so it gives each row its status as soon as that is known.
    let mut outcomes = Outcomes::reporting(PerSide::from_fn(|side| run.live || spec.how.keeps_single(side)));
    let (mut a_ids, mut b_ids) = (Vec::new(), Vec::new());
    let compute = run.metrics.baseline.elapsed_compute().clone();
    while let Some(step) = tokio::select! {
        biased;
        error = run.watch.stopped() => Err(error),
        step = sequencer.next() => step,
    }? {
        let timer = compute.timer();
        let a = engine.admit(Side::A, step.rows[0].as_ref(), &mut a_ids)?;
        let mut events = PerSide::new(a, engine.admit(Side::B, step.rows[1].as_ref(), &mut b_ids)?);
        timer.done();
        while !events.iter().all(Events::is_done) {
            let timer = compute.timer();
            engine.driver.feed(&mut events, engine.keys.limit(), run.batch_size, &mut outcomes);
            timer.done();
            run.metrics.peak_waiting.set_max(engine.driver.waiting());
            emit(&run, &mut engine, &mut outcomes, &mut emitter).await?;
        }
        // Where a step ends depends on batch sizes, so over bounded inputs only rows move the clock.
        if run.live && spec.is_in_time_order() {
            engine.driver.advance(Some(step.clock), &mut outcomes);
            emit(&run, &mut engine, &mut outcomes, &mut emitter).await?;
        }
        let _timer = compute.timer();
        let (reordering_rows, reordering_bytes) = sequencer.reordering();
        engine.tidy(reordering_bytes)?;
        let mut watched = run.watch.lock();
        watched.waiting = engine.driver.waiting() + reordering_rows;
        watched.joined_rows += step.rows.iter().flatten().map(RecordBatch::num_rows).sum::<usize>();
        watched.watermarks = PerSide::from_fn(|side| sequencer.watermark(side));
    }
    engine.driver.advance(None, &mut outcomes);
    emit(&run, &mut engine, &mut outcomes, &mut emitter).await?;
    run.metrics.count_the_rest();
    run.metrics.baseline.done();
    Ok(())
}

async fn emit(run: &Run, engine: &mut Engine, outcomes: &mut Outcomes, emitter: &mut Emitter) -> Result<()> {
    let compute = run.metrics.baseline.elapsed_compute();
    let timer = compute.timer();
    let returned = settle(run, &mut engine.retained, outcomes)?;
    timer.done();
    let retained = &engine.retained;
    let timed_build = |rows: &[Outcome]| {
        let _timer = compute.timer();
        build(run, retained, rows)
    };
    for batch in in_batches(run, retained, &returned, timed_build) {
        let batch = batch?;
        run.metrics.baseline.record_output(batch.num_rows());
        emitter.emit(batch).await;
    }
    outcomes.clear();
    // A join may work for long without a row to show, and must still be cancellable.
    tokio::task::coop::consume_budget().await;
    Ok(())
}
