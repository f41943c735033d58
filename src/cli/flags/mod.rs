//! The command line: what may be typed, and what it means.
//!
//! `arguments` declares the subcommands and their help with clap, using the small builders in `flag`. `job` turns
//! what was typed into a `Job`. Nothing here reads an input or writes an output.

pub(super) mod arguments;
pub(super) mod flag;
pub(super) mod job;
mod short_help;
