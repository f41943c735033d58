//! What the aggregating join decides in place of pairs: which rows of B are in each row's windows.
//!
//! `windows` keeps the rows in `chains`. Each bound is an `edge` that moves over them, and each `frame` slides one window
//! between two edges. Windows of ranges and of calendar lengths do not slide: `range_windows` finds those in the trees
//! of `forest`. A rule fills either, and the engine reads them through `rounds` to compute the functions.

mod chains;
mod edge;
mod forest;
mod frame;
mod range_windows;
mod rounds;
mod serials;
mod settings;
mod windows;

pub(super) use edge::InLine;
pub(super) use forest::RowOfB;
pub(crate) use forest::Step;
pub(crate) use frame::{Frame, InBlock, NO_SERIAL};
pub(crate) use range_windows::RangeWindows;
pub(super) use range_windows::{RowOfA, Span};
pub(crate) use rounds::{Entered, Left, Rounds, WindowCounts, WindowRows};
pub(crate) use serials::{Serial, Serials, pieces};
pub(crate) use settings::{FrameBounds, Reads, WindowSettings};
pub(crate) use windows::{Extent, Summarized, Windows};
