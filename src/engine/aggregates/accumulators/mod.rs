//! The ways to compute a call through DataFusion's own accumulators, which serve any function.
//!
//! `afresh` makes one for each window, so its cost follows the window's rows. Without a lower bound, `running` keeps one
//! for each key instead.

mod afresh;
mod numbered_texts;
mod running;

pub(super) use afresh::Afresh;
pub(super) use running::Running;
