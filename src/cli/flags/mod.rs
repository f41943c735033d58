//! The command line: what may be typed, and what it means.
//!
//! `arguments` declares the subcommands and their help with clap, using the small builders in `flag`. `job` and
//! `reading` turn what was typed into a `Job` and its `ReadOptions`. Nothing here reads an input or writes an output.

pub(super) mod arguments;
pub(super) mod flag;
mod holidays;
pub(super) mod job;
pub(super) mod reading;
