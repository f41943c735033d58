//! One partition of the operator at work: it drives the engine, and passes its output on.
//!
//! ```text
//!               ╭───────────────╮  ordered rows, or the end   ╭───────────╮
//!    start ───▶ │ wait for rows │ ──────────────────────────▶ │   join    │ ─╮ rows: gather and emit
//!               ╰───────────────╯                             ╰───────────╯ ◀╯ late rows: to the handler
//!                       ▲              ╭──────╮    needs input  │       │
//!                       ╰───────────── │ tidy │ ◀───────────────╯       │ done
//!                                      ╰──────╯                         ▼
//!                                                                      end
//! ```
//!
//! Rows are gathered in other tasks, and emitted in order as they come back, also while it waits.
//! An error or a stop, in any state, ends the stream after the rows that were decided before it.
//!
//! A resumable join first replays the rows that were saved. It takes its snapshots in place of a wait.

use std::future::ready;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TryEmitter;
use futures::FutureExt;
use futures::future::OptionFuture;

use super::gathers::Gathers;
use crate::engine::{Engine, LateEventHandler, Output, Room};
use crate::exec::checkpoint::replay::Replay;
use crate::exec::checkpoint::schedule::SnapshotSchedule;
use crate::exec::checkpoint::snapshot::{Snapshot, SnapshotKind};
use crate::exec::input::WatermarkMerge;
use crate::exec::metrics::JoinMetrics;
use crate::exec::off_runtime::off_runtime;
use crate::exec::watch::Watch;
use crate::spec::PerSide;

pub(crate) struct JoinStream {
    pub merge: WatermarkMerge,
    pub gathers: Gathers,
    pub late_handler: Option<Arc<dyn LateEventHandler>>,
    pub metrics: JoinMetrics,
    pub watch: Watch,
    pub emitter: TryEmitter<RecordBatch, DataFusionError>,
    pub schedule: Option<SnapshotSchedule>,
}

impl JoinStream {
    pub async fn run(mut self, engine: Engine) -> Result<()> {
        let ended = self.join(Box::new(engine)).await;
        self.emit_all().await?;
        self.metrics.baseline.done();
        ended
    }

    async fn emit_all(&mut self) -> Result<()> {
        self.gathers.start();
        while !self.gathers.is_empty() {
            let batches = self.gathers.next().await?;
            self.emit(batches).await;
        }
        Ok(())
    }

    async fn join(&mut self, mut engine: Box<Engine>) -> Result<()> {
        loop {
            let output;
            (engine, output) = self
                .work(Place::of(&engine), engine, Engine::next_output)
                .await?;
            match output {
                Output::Rows(rows) => {
                    self.gathers.add(rows);
                    self.emit_gathered().await?;
                }
                Output::SetAside(rows) => {
                    // The handler may write to a file.
                    if let Some(handler) = self.late_handler.clone() {
                        off_runtime(move || rows.hand_to(handler.as_ref())).await?;
                    }
                }
                Output::Working => self.emit_gathered().await?,
                Output::NeedsRoom => engine = self.make_room(engine).await?,
                Output::NeedsInput => {
                    engine = self.tidy(engine).await?;
                    if let Some(replay) = self
                        .schedule
                        .as_mut()
                        .and_then(|schedule| schedule.replay.take())
                    {
                        engine = self.replay_some(engine, replay).await?;
                    } else if let Some(kind) = self
                        .schedule
                        .as_mut()
                        .and_then(SnapshotSchedule::take_begun)
                    {
                        engine = self.take_snapshot(engine, kind).await?;
                        if kind != SnapshotKind::Periodic {
                            return Ok(());
                        }
                    } else {
                        self.wait_for_rows(&mut engine).await?;
                    }
                }
                Output::Done if self.merge.start_next_key() => engine.restart()?,
                Output::Done => {
                    return self
                        .take_snapshot(engine, SnapshotKind::Final)
                        .await
                        .map(drop);
                }
            }
            // A join may work for long without a row to show, and must still be cancellable.
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn tidy(&mut self, engine: Box<Engine>) -> Result<Box<Engine>> {
        let reordering = self.merge.reordering();
        let tidy = move |engine: &mut Engine| engine.tidy(reordering.bytes);
        let (mut engine, room) = self.work(Place::of(&engine), engine, tidy).await?;
        if room == Room::Short {
            engine = self.make_room(engine).await?;
        }

        let mut watched = self.watch.lock();
        watched.waiting = engine.waiting_rows() + reordering.rows;
        watched.watermarks = PerSide::from_fn(|side| self.merge.watermark(side));
        Ok(engine)
    }

    async fn make_room(&mut self, engine: Box<Engine>) -> Result<Box<Engine>> {
        self.gathers.start();
        let (engine, ()) = self
            .work(Place::OffRuntime, engine, Engine::make_room)
            .await?;
        Ok(engine)
    }

    async fn replay_some(
        &mut self,
        engine: Box<Engine>,
        mut replay: Replay,
    ) -> Result<Box<Engine>> {
        let step = move |engine: &mut Engine| Ok(replay.push_next(engine)?.then_some(replay));
        let (engine, rest) = self.work(Place::OffRuntime, engine, step).await?;
        if let Some(schedule) = &mut self.schedule {
            schedule.replay = rest;
        }
        Ok(engine)
    }

    /// Gives the coordinator a snapshot, if there is one to give it to.
    async fn take_snapshot(
        &mut self,
        engine: Box<Engine>,
        kind: SnapshotKind,
    ) -> Result<Box<Engine>> {
        let is_wanted =
            |schedule: &&mut SnapshotSchedule| schedule.saves() || kind == SnapshotKind::Replan;
        let Some(schedule) = self.schedule.as_mut().filter(is_wanted) else {
            return Ok(engine);
        };
        schedule.restart();
        let coordinator = Arc::clone(&schedule.coordinator);
        let barrier = RecordBatch::new_empty(Arc::clone(&schedule.schema));

        self.emit_all().await?;
        let (engine, held) = self.work(Place::Here, engine, Engine::held_rows).await?;
        let snapshot = Snapshot {
            kind,
            clock: self.merge.clock(),
            streams: PerSide::try_from_fn(|side| self.merge.stream_snapshots(side))?,
            watermarks: PerSide::from_fn(|side| self.merge.watermark(side)),
            held,
            counts: self.metrics.counts(),
            output_rows: self.metrics.baseline.output_rows().value(),
        };
        off_runtime(move || coordinator.snapshot(snapshot)).await?;
        self.emit(vec![barrier]).await;
        Ok(engine)
    }

    fn begin_snapshot(&mut self, engine: &mut Engine, kind: SnapshotKind) {
        if let Some(schedule) = &mut self.schedule {
            schedule.begin(kind, engine, self.merge.clock());
        }
    }

    async fn wait_for_rows(&mut self, engine: &mut Engine) -> Result<()> {
        if self.merge.must_replan() && self.merge.is_drained() {
            self.merge.take_in_the_rest().await?;
            self.begin_snapshot(engine, SnapshotKind::Replan);
            return Ok(());
        }
        let saves = self.schedule.as_ref().is_some_and(SnapshotSchedule::saves);
        let can_save = saves && self.merge.is_drained();
        if can_save && self.merge.is_paused() {
            self.begin_snapshot(engine, SnapshotKind::Pause);
            return Ok(());
        }
        let ordered = loop {
            let due = self
                .schedule
                .as_ref()
                .filter(|_| can_save)
                .map(SnapshotSchedule::until_due);
            let kind = tokio::select! {
                biased;
                error = self.watch.stop.raised(), if can_save || !saves => match can_save {
                    true => SnapshotKind::Pause,
                    false => return Err(error),
                },
                Some(()) = OptionFuture::from(due) => SnapshotKind::Periodic,
                batches = self.gathers.next(), if !self.gathers.is_empty() => {
                    self.emit(batches?).await;
                    continue;
                }
                ordered = self.merge.next() => break ordered?,
                // No row that is decided waits for an input.
                () = ready(()), if self.gathers.has_unstarted() => {
                    self.gathers.start();
                    continue;
                }
            };
            self.begin_snapshot(engine, kind);
            return Ok(());
        };
        if let Some(schedule) = &mut self.schedule {
            schedule.has_news = true;
        }
        self.gathers.note_input();
        let Some(ordered) = ordered else {
            engine.finish();
            return Ok(());
        };

        self.watch.lock().joined_rows += ordered
            .rows
            .iter()
            .flatten()
            .map(RecordBatch::num_rows)
            .sum::<usize>();
        let _timer = self.metrics.baseline.elapsed_compute().timer();
        engine.push(ordered)
    }

    /// Waits only if no further gather may start.
    async fn emit_gathered(&mut self) -> Result<()> {
        while !self.gathers.is_empty() {
            let batches = match self.gathers.is_full() {
                true => self.gathers.next().await,
                false if let Some(batches) = self.gathers.next().now_or_never() => batches,
                false => break,
            };
            self.emit(batches?).await;
        }
        Ok(())
    }

    async fn emit(&mut self, batches: Vec<RecordBatch>) {
        for batch in batches {
            self.metrics.baseline.record_output(batch.num_rows());
            self.emitter.emit(batch).await;
        }
    }

    /// Lets the engine do one thing, and publishes what it has counted.
    async fn work<T: Send + 'static>(
        &mut self,
        place: Place,
        mut engine: Box<Engine>,
        step: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<(Box<Engine>, T)> {
        let compute = self.metrics.baseline.elapsed_compute().clone();
        let timed = move || {
            let _timer = compute.timer();
            let result = step(&mut engine);
            Ok((engine, result))
        };
        let (mut engine, result) = match place {
            Place::Here => timed()?,
            Place::OffRuntime => off_runtime(timed).await?,
        };

        let tally = engine.take_tally();
        self.metrics.add(&tally);
        if !tally.gaps.is_empty()
            && let Some(histogram) = &mut self.watch.lock().gaps
        {
            tally.gaps.into_iter().for_each(|gap| histogram.add(gap));
        }
        Ok((engine, result?))
    }
}

/// Where the engine works.
#[derive(Clone, Copy)]
enum Place {
    Here,
    OffRuntime,
}

impl Place {
    fn of(engine: &Engine) -> Self {
        if engine.has_spilled() {
            Self::OffRuntime
        } else {
            Self::Here
        }
    }
}
