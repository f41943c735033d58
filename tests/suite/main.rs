//! One test binary, since each one links DataFusion.

#![expect(
    clippy::disallowed_methods,
    reason = "the crate's strict cast is private"
)]

mod checkpoints;
#[cfg(feature = "cluster")]
mod cluster;
mod command;
mod docs;
mod formats;
mod joins;
#[cfg(feature = "kafka")]
mod kafka;
mod planning;
mod process;
mod reading;

mod structure;
#[path = "../support/mod.rs"]
mod support;
