//! The values that options take.
//!
//! `choices` has the words, `span` the lengths of time, and `size` the numbers of bytes. Each is parsed from text here,
//! once for all front ends, and `problem` says why a text is none.

pub(super) mod choices;
pub(super) mod problem;
pub(super) mod size;
pub(super) mod span;
