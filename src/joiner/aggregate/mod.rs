//! What the aggregating join decides in place of pairs: which rows of B are in each row's window.

mod serials;
mod windows;

pub(crate) use serials::{Serial, Serials};
pub(crate) use windows::{Extent, NO_SERIAL, Window, WindowCounts, Windows};
