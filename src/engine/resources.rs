//! The memory and the disk that one partition of a join may use.

use std::sync::Arc;

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnv;

use super::thresholds::Thresholds;

#[derive(Clone)]
pub(crate) struct Resources {
    pub runtime: Arc<RuntimeEnv>,
    pub thresholds: Thresholds,
    /// The pool's limit, divided among the join's partitions.
    pub pool_share: usize,
}

impl Resources {
    pub fn new(runtime: Arc<RuntimeEnv>, thresholds: Thresholds, partitions: usize) -> Self {
        let limit = match runtime.memory_pool.memory_limit() {
            MemoryLimit::Finite(bytes) => bytes.min(thresholds.pool_bytes),
            _ => thresholds.pool_bytes,
        };
        Self {
            runtime,
            thresholds,
            pool_share: limit / partitions,
        }
    }

    pub fn reservation(&self, purpose: &str) -> MemoryReservation {
        let consumer = MemoryConsumer::new(format!("TimeJoinExec[{purpose}]"));
        consumer
            .with_can_spill(true)
            .register(&self.runtime.memory_pool)
    }
}
