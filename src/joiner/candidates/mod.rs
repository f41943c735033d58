//! The window and temporal joins, where only some pairs are candidates.
//!
//! ```text
//! rows ─▶ interval join ─▶ proposed pairs ─▶ the caller's verdicts ─▶ assigner ─▶ outcomes
//! ```
//!
//! The caller tests a whole batch of pairs at once, so the rule works in two phases.

mod assigner;
mod best_first;
mod choosing;
mod on_arrival;
mod open_rows;
mod version;

pub(super) use assigner::{Arrival, Assigner, Open};
pub(super) use best_first::BestFirst;
pub(super) use choosing::{Choosing, Scope};
pub(super) use on_arrival::OnArrival;
pub(super) use open_rows::{OpenRow, by_place};
pub(super) use version::BestVersion;
