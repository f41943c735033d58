//! What the aggregating join decides in place of pairs: which rows of B are in each row's window.
//!
//! `windows` keeps each key's rows and the window that slides over them, and `serials` is the ring that they lie in.
//! The rule `Slide` moves the window, and the engine reads it to compute the functions.

mod serials;
mod windows;

pub(crate) use serials::{Serial, Serials};
pub(crate) use windows::{Extent, NO_SERIAL, Summarized, Window, WindowCounts, Windows};
