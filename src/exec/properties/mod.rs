//! What the operator tells DataFusion about its output. Each claim holds for every row.
//!
//! The optimizer drops sorts and shuffles on the strength of these claims, so a false one would give a wrong result
//! further up. Where a property holds only usually, it is not claimed.

mod ordering;
mod plan_properties;
mod shown;
mod statistics;

pub(super) use ordering::ascending_columns;
pub(super) use plan_properties::properties;
pub(super) use shown::Shown;
pub(super) use statistics::statistics;
