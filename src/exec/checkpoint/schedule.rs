//! When a resumable join takes its snapshots.
//!
//! A periodic snapshot is due after the interval, if the join has got any further and the last one has been saved. It
//! takes two steps: the engine first catches up with the clock, and then its rows are listed.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use tokio::time::{Instant, sleep_until};

use super::replay::Replay;
use super::snapshot::{Coordinator, SnapshotKind};
use crate::columnar::Position;
use crate::engine::Engine;

/// How long a routine snapshot is put off while the last one is being saved.
const POSTPONEMENT: Duration = Duration::from_millis(20);

pub(crate) struct SnapshotSchedule {
    pub coordinator: Arc<dyn Coordinator>,
    every: Option<Duration>,
    pub schema: SchemaRef,
    pub replay: Option<Replay>,
    due: Option<Instant>,
    /// The merge has moved since the last snapshot.
    pub has_news: bool,
    /// The engine is catching up with the clock for a snapshot.
    begun: Option<SnapshotKind>,
}

impl SnapshotSchedule {
    pub fn new(
        coordinator: Arc<dyn Coordinator>,
        every: Option<Duration>,
        schema: SchemaRef,
        replay: Option<Replay>,
    ) -> Self {
        Self {
            coordinator,
            every,
            schema,
            replay,
            due: every.map(|every| Instant::now() + every),
            has_news: false,
            begun: None,
        }
    }

    /// Whether the job keeps a checkpoint. If not, a stop and the end need no snapshot.
    pub fn saves(&self) -> bool {
        self.every.is_some()
    }

    /// The engine first decides all that the clock allows.
    pub fn begin(&mut self, kind: SnapshotKind, engine: &mut Engine, clock: Position) {
        engine.advance_to(clock.order);
        self.begun = Some(kind);
    }

    pub fn take_begun(&mut self) -> Option<SnapshotKind> {
        self.begun.take()
    }

    pub fn restart(&mut self) {
        (self.due, self.has_news) = (self.every.map(|every| Instant::now() + every), false);
    }

    /// Never, if there is nothing new to save.
    pub fn until_due(&self) -> impl Future<Output = ()> + use<> {
        let (has_news, due, coordinator) = (self.has_news, self.due, Arc::clone(&self.coordinator));
        async move {
            let Some(due) = due.filter(|_| has_news) else {
                return std::future::pending().await;
            };
            // The timer is served only when the runtime has nothing else to do.
            if Instant::now() < due {
                sleep_until(due).await;
            }
            while coordinator.is_saving() {
                tokio::time::sleep(POSTPONEMENT).await;
            }
        }
    }
}
