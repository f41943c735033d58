//! The memory and the disk that a task's context offers.
//!
//! The engine knows no `TaskContext`, so this gives it the runtime and the thresholds as plain `Resources`.

use datafusion::execution::TaskContext;

use crate::engine::{Resources, Thresholds};

/// For one of so many partitions.
pub(super) fn resources_in(context: &TaskContext, partitions: usize) -> Resources {
    let thresholds = context
        .session_config()
        .get_extension::<Thresholds>()
        .as_deref()
        .copied();
    Resources::new(
        context.runtime_env(),
        thresholds.unwrap_or_default(),
        partitions,
    )
}
