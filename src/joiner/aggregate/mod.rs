//! What the aggregating join decides in place of pairs: which rows of B are in each row's window.
//!
//! `windows` keeps each key's rows and the one window that slides over them, and `serials` is the ring that they lie in.
//! Windows of ranges and of calendar lengths do not slide: `range_windows` finds those in the trees of `forest`. A rule
//! fills either, and the engine reads them through `rounds` to compute the functions.

mod forest;
mod range_windows;
mod rounds;
mod serials;
mod windows;

pub(super) use forest::RowOfB;
pub(crate) use forest::Step;
pub(super) use range_windows::RowOfA;
pub(crate) use range_windows::{RangeWindows, Reads};
pub(crate) use rounds::{Rounds, WindowCounts};
pub(crate) use serials::{Serial, Serials};
pub(crate) use windows::{Extent, NO_SERIAL, Summarized, Window, Windows};
