//! The rules for rows that last: each has a start, which is its time, and a last instant.
//!
//! Rows still come in the order of their starts, but they no longer leave in that order. So these rules keep each key's
//! rows apart, and one long range holds back no other row. `sweep` makes every pair, from the lists in `line`.
//! `aggregating` makes none, and only says which rows are in each window.

mod aggregating;
mod deadlines;
mod lasts;
mod line;
mod sweep;

pub(super) use aggregating::Aggregating;
pub(super) use sweep::Sweep;
