//! Counts what the aggregates take between two counts of the whole state.
//!
//! The state is counted once for each batch of input. That is too seldom for aggregates: one window may have any
//! number of rows, and one batch may bring thousands of keys that each get a large accumulator.

use std::cell::Cell;

use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;

use crate::error::OverLimit;

pub(crate) struct Allowance {
    reservation: MemoryReservation,
    taken: Cell<usize>,
    /// So much may be taken beyond the pool's room, since the next count can free as much by a spill.
    overdraft: Cell<usize>,
    /// How messages name the limit.
    limit: String,
}

impl Allowance {
    pub fn new(reservation: MemoryReservation, limit: String) -> Self {
        Self {
            reservation,
            taken: Cell::new(0),
            overdraft: Cell::new(0),
            limit,
        }
    }

    /// For when the whole state is counted, which then includes whatever has been taken.
    pub fn reset(&self, overdraft: usize) {
        self.give_back(self.taken.get());
        self.overdraft.set(overdraft);
    }

    pub fn take(&self, bytes: usize) -> Result<()> {
        self.taken.update(|taken| taken + bytes);
        let uncounted = self.taken.get() - self.reservation.size();
        if uncounted == 0
            || self.reservation.try_grow(uncounted).is_ok()
            || uncounted <= self.overdraft.get()
        {
            return Ok(());
        }
        Err(OverLimit {
            need: format!(
                "more for its waiting rows and the aggregates than fits {}",
                self.limit
            ),
            other_ways: "narrow the window, or ask for fewer `aggregates`".to_owned(),
        }
        .into())
    }

    pub fn taken(&self) -> usize {
        self.taken.get()
    }

    pub fn give_back(&self, bytes: usize) {
        self.taken.update(|taken| taken - bytes);
        if self.reservation.size() > self.taken.get() {
            self.reservation.resize(self.taken.get());
        }
    }
}
