//! Keeps a join's state within its share of memory: when to sweep, and when to spill.
//!
//! After each batch the state's size is reserved from DataFusion's pool. If that fails, the keeper first frees the rows
//! that have left, and then spills the payloads of those that wait. The rule's own tables cannot spill, so if they
//! alone do not fit, the join fails with advice.

use datafusion::common::{Result, human_readable_size};
use datafusion::execution::memory_pool::MemoryReservation;

use super::allowance::Allowance;
use super::resources::{Resources, limit_of};
use super::thresholds::Thresholds;
use crate::columnar::naming_spill_folder;
use crate::engine::results::tally::Tally;
use crate::engine::state::JoinState;
use crate::error::OverLimit;
use crate::spec::{Policy, counted};

#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub(crate) enum Room {
    Enough,
    /// Room must be made before the next rows come, and that may write to disk.
    Short,
}

pub(crate) struct MemoryKeeper {
    resources: Resources,
    reservation: MemoryReservation,
    pub allowance: Allowance,
    /// Rows that are held for the join elsewhere, and count against its reservation.
    outside_bytes: usize,
    swept_bytes: usize,
    swept_keys: usize,
    pub has_spilled: bool,
    /// The payload that was left after room was last made.
    unspillable_bytes: usize,
}

impl MemoryKeeper {
    pub fn new(resources: Resources) -> Self {
        let reservation = resources.reservation("state");
        Self {
            allowance: Allowance::new(reservation.new_empty(), limit_in_words(&resources)),
            reservation,
            resources,
            outside_bytes: 0,
            swept_bytes: 0,
            swept_keys: 0,
            has_spilled: false,
            unspillable_bytes: 0,
        }
    }

    /// Frees what is no longer needed, and accounts for the rest and for `outside_bytes`.
    pub fn tidy(
        &mut self,
        state: &mut JoinState,
        outside_bytes: usize,
        tally: &mut Tally,
    ) -> Result<Room> {
        self.outside_bytes = outside_bytes;
        let (
            Thresholds {
                sweep_bytes,
                sweep_keys,
                ..
            },
            ids,
        ) = (self.resources.thresholds, state.keys.limit());
        // A sweep visits every key id, so it also waits in proportion to those.
        let has_old_rows = state.payload_bytes() > 2 * self.swept_bytes + sweep_bytes + 8 * ids;
        let has_old_keys = state.keys.len() > 2 * self.swept_keys + sweep_keys.max(ids / 4);
        if has_old_rows || has_old_keys {
            self.sweep(state, tally)?;
        }

        let allowed = self.allowed_payload();
        let is_crowded = state.payload_bytes() > self.unspillable_bytes.max(allowed) + allowed;
        Ok(if is_crowded || !self.reserve(state, tally) {
            Room::Short
        } else {
            Room::Enough
        })
    }

    pub fn make_room(&mut self, state: &mut JoinState, tally: &mut Tally) -> Result<()> {
        // A sweep would drop the rows that the rule has not had yet.
        if state.can_be_swept() {
            self.sweep(state, tally)?;
        }
        // Without room to spare, every batch would bring another sweep.
        let is_roomy = state.payload_bytes() < self.allowed_payload()
            && self
                .reservation
                .try_resize(self.needed(state) * 5 / 4)
                .is_ok();
        if !is_roomy && self.resources.runtime.disk_manager.tmp_files_enabled() {
            self.spill(state, tally)?;
        }
        self.unspillable_bytes = state.payload_bytes();
        if self.reserve(state, tally) {
            return Ok(());
        }

        let limit = limit_in_words(&self.resources);
        let (held, advice) = match state.chooses {
            _ if state.join.spec.policy == Policy::Optimal => (
                "their groups, each of which `policy` optimal decides as a whole",
                "add a `key`, make the `condition` stricter, or give `policy` closest_first, which decides pair by pair",
            ),
            true => (
                "the candidates",
                "add a `key`, or make the `condition` stricter",
            ),
            false if state.aggregator.is_some() => {
                ("the aggregates", "or ask for fewer `aggregates`")
            }
            false => (
                "those held for lateness",
                "or set `max_buffer_per_side` or `tolerance`",
            ),
        };
        let others = self
            .resources
            .runtime
            .memory_pool
            .reserved()
            .saturating_sub(self.reservation.size());
        let beside = match others {
            0 => String::new(),
            bytes => format!(
                " beside the {} that the rest of the query holds",
                human_readable_size(bytes)
            ),
        };
        let needed = human_readable_size(self.needed(state));
        let waiting = counted(state.driver.waiting(), "waiting row");
        Err(OverLimit {
            need: format!("{needed} for {waiting} and {held}, which does not fit {limit}{beside}"),
            other_ways: format!("narrow the window or `lateness`, {advice}"),
        }
        .into())
    }

    /// Once payloads have outgrown memory, there is little point in keeping many of the next ones.
    fn allowed_payload(&self) -> usize {
        self.resources.pool_share / if self.has_spilled { 16 } else { 4 }
    }

    fn needed(&self, state: &JoinState) -> usize {
        state.bytes() + self.outside_bytes
    }

    pub fn reserve(&self, state: &JoinState, tally: &mut Tally) -> bool {
        self.allowance
            .reset(state.payload_bytes() + self.resources.thresholds.batch_bytes);
        let fits = self.reservation.try_resize(self.needed(state)).is_ok();
        tally.peak_bytes = tally.peak_bytes.max(self.reservation.size());
        fits
    }

    fn sweep(&mut self, state: &mut JoinState, tally: &mut Tally) -> Result<()> {
        state.sweep(self.resources.thresholds.sweep_keys / 4, tally)?;
        (self.swept_bytes, self.swept_keys) = (state.payload_bytes(), state.keys.len());
        Ok(())
    }

    fn spill(&mut self, state: &mut JoinState, tally: &mut Tally) -> Result<()> {
        let disk = &self.resources.runtime.disk_manager;
        for store in state.stores.iter_mut() {
            let spilled = store
                .spill(disk)
                .map_err(|error| naming_spill_folder(disk, error))?;
            tally.spilled.files += spilled.files;
            tally.spilled.rows += spilled.rows;
            tally.spilled.bytes += spilled.bytes;
            self.has_spilled |= spilled.rows > 0;
        }
        self.swept_bytes = state.payload_bytes();
        Ok(())
    }
}

fn limit_in_words(resources: &Resources) -> String {
    match limit_of(resources.runtime.memory_pool.as_ref()) {
        Some(bytes) => format!("the memory limit of {}", human_readable_size(bytes)),
        None => "the memory limit".to_owned(),
    }
}
