//! The memory and the disk that one partition of a join may use.
//!
//! A limit is divided evenly among the partitions. Each sorter may fill a quarter of a partition's share, and the
//! batches on their way between the stages an eighth. The engine's state takes whatever else the pool has.

use std::sync::Arc;

use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnv;

use super::thresholds::Thresholds;

/// With less, a partition would work in small batches and sort in many passes.
const LEAST_SHARE: usize = 32 << 20;
/// About so many batches of one partition are in queues, or being copied, at a time.
const BATCHES_UNDER_WAY: usize = 16;
const SMALLEST_BATCH: usize = 32 << 10;

/// `None` if the pool has no limit.
pub(crate) fn limit_of(pool: &dyn MemoryPool) -> Option<usize> {
    match pool.memory_limit() {
        MemoryLimit::Finite(bytes) => Some(bytes),
        _ => None,
    }
}

/// How many partitions a memory limit has room for. It is at least one.
pub(crate) fn affordable_partitions(limit: Option<usize>) -> usize {
    limit.map_or(usize::MAX, |limit| (limit / LEAST_SHARE).max(1))
}

#[derive(Clone)]
pub(crate) struct Resources {
    pub runtime: Arc<RuntimeEnv>,
    pub thresholds: Thresholds,
    /// How many partitions share the pool.
    pub partitions: usize,
    /// The pool's limit, divided among them.
    pub pool_share: usize,
}

impl Resources {
    pub fn new(runtime: Arc<RuntimeEnv>, mut thresholds: Thresholds, partitions: usize) -> Self {
        let limit = limit_of(runtime.memory_pool.as_ref()).unwrap_or(usize::MAX);
        let pool_share = limit.min(thresholds.pool_bytes) / partitions;
        // The buffers of one task are a constant. Those of many would grow with the threads.
        if partitions > 1 {
            let batch_bytes = (pool_share / 8 / BATCHES_UNDER_WAY).max(SMALLEST_BATCH);
            thresholds.batch_bytes = thresholds.batch_bytes.min(batch_bytes);
            thresholds.sweep_bytes = thresholds.sweep_bytes.min(batch_bytes);
        }
        Self {
            runtime,
            thresholds,
            partitions,
            pool_share,
        }
    }

    /// For a part of the join that can spill.
    pub fn reservation(&self, purpose: &str) -> MemoryReservation {
        consumer(purpose)
            .with_can_spill(true)
            .register(&self.runtime.memory_pool)
    }

    /// Counts memory that is needed whatever the pool says, as far as the pool still has room for it.
    pub fn counted(&self, purpose: &str, bytes: usize) -> MemoryReservation {
        let reservation = consumer(purpose).register(&self.runtime.memory_pool);
        _ = reservation.try_grow(bytes);
        reservation
    }

    /// Counts the batches that are under way in one of several partitions.
    pub fn buffers(&self) -> Option<MemoryReservation> {
        let bytes = (BATCHES_UNDER_WAY * self.thresholds.batch_bytes).min(self.pool_share / 8);
        (self.partitions > 1).then(|| self.counted("buffers", bytes))
    }

    /// Whether the last quarter of the pool is in use. That is for state which cannot spill, perhaps another join's.
    pub fn is_pool_crowded(&self) -> bool {
        let pool = self.runtime.memory_pool.as_ref();
        limit_of(pool).is_some_and(|limit| pool.reserved() > limit / 4 * 3)
    }
}

fn consumer(purpose: &str) -> MemoryConsumer {
    MemoryConsumer::new(format!("TimeJoinExec[{purpose}]"))
}
