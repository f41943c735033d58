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

use std::future::ready;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TryEmitter;
use futures::FutureExt;

use super::gathers::Gathers;
use super::input::WatermarkMerge;
use super::metrics::JoinMetrics;
use super::off_runtime::off_runtime;
use super::watch::Watch;
use crate::engine::{Engine, LateEventHandler, Output, Room};
use crate::spec::PerSide;

pub(super) struct JoinStream {
    pub merge: WatermarkMerge,
    pub gathers: Gathers,
    pub late_handler: Option<Arc<dyn LateEventHandler>>,
    pub metrics: JoinMetrics,
    pub watch: Watch,
    pub emitter: TryEmitter<RecordBatch, DataFusionError>,
}

impl JoinStream {
    pub async fn run(mut self, engine: Engine) -> Result<()> {
        let ended = self.join(Box::new(engine)).await;
        self.gathers.start();
        while !self.gathers.is_empty() {
            let batches = self.gathers.next().await?;
            self.emit(batches).await;
        }
        self.metrics.baseline.done();
        ended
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
                    self.wait_for_rows(&mut engine).await?;
                }
                Output::Done => return Ok(()),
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

    async fn wait_for_rows(&mut self, engine: &mut Engine) -> Result<()> {
        let ordered = loop {
            tokio::select! {
                biased;
                error = self.watch.stopped() => return Err(error),
                batches = self.gathers.next(), if !self.gathers.is_empty() => {
                    self.emit(batches?).await;
                }
                ordered = self.merge.next() => break ordered?,
                // No row that is decided waits for an input.
                () = ready(()), if self.gathers.has_unstarted() => self.gathers.start(),
            }
        };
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
