//! What the operator tells DataFusion about its output. Each claim holds for every row.

mod ordering;
mod plan_properties;
mod shown;
mod statistics;

pub(super) use ordering::ascending_columns;
pub(super) use plan_properties::properties;
pub(super) use shown::Shown;
pub(super) use statistics::statistics;
