//! Joins by key and time for Apache Arrow and DataFusion.
//!
//! The heart of it is the **window join**, which pairs each event with at most one partner: the
//! nearest one waiting within a time window. Around it stand the interval, temporal (as-of),
//! tumbling and aggregating joins.
//!
//! | To | Use |
//! |---|---|
//! | pair plain Rust values, one at a time | [`WindowJoiner`] |
//! | write `window_join(a, b, ...)` in SQL | `install`, and `sql` for `ASOF JOIN` |
//! | join DataFrames | `TimeJoinExt` and `JoinOptions` |
//! | build the operator by hand | `TimeJoinExec` |
//! | read files as people save them, pipes and Kafka | `open_table` |
//! | run a join over growing logs, and go on after a stop or a crash | `Job` |
//!
//! With `default-features = false` the crate is just [`WindowJoiner`]. The feature `datafusion` adds
//! the joins, `io` the readers, and `cli`, the default, the command. `kafka` and `cluster` are extra.

#![deny(missing_docs)]
#![deny(unsafe_code)]
// Without the operator and the command, some private parts have no caller.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "io")]
#[doc(hidden)]
pub mod binding;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cluster")]
pub mod cluster;
#[cfg(feature = "datafusion")]
mod columnar;
#[cfg(feature = "datafusion")]
mod definition;
#[cfg(feature = "datafusion")]
mod engine;
#[cfg(feature = "datafusion")]
mod error;
#[cfg(feature = "datafusion")]
mod exec;
#[cfg(feature = "datafusion")]
mod expression;
#[cfg(feature = "io")]
mod frames;
#[cfg(feature = "io")]
mod gaps;
#[cfg(feature = "io")]
mod job;
mod joiner;
#[cfg(feature = "datafusion")]
mod plan;
#[cfg(feature = "datafusion")]
mod session;
#[cfg(feature = "io")]
mod sink;
#[cfg(feature = "io")]
mod source;
mod spec;
#[cfg(feature = "datafusion")]
mod sql;

/// The version of DataFusion that this crate's types belong to.
#[cfg(feature = "datafusion")]
pub use datafusion;
#[cfg(feature = "datafusion")]
#[doc(hidden)]
pub use engine::Thresholds;
#[cfg(feature = "io")]
pub use job::{Job, JobInput, JobSummary};
pub use joiner::{Dropped, Match, Value, WindowJoiner};
#[cfg(feature = "io")]
pub use source::{BadTimes, ClockChange, Guess, OpenedTable, ReadOptions, open_table};
#[cfg(feature = "kafka")]
pub use source::{KafkaOptions, KafkaStart};
pub use spec::Status;
#[cfg(feature = "datafusion")]
pub use {
    engine::{LateEventHandler, LateRows},
    exec::{JoinCounts, SideCounts, TimeJoinExec},
    plan::{EventTime, TimeJoinExt, TimeJoinPlanner},
    session::{Setup, install},
    spec::{Direction, How, JoinKind, JoinOptions, Order, Policy, Side, Span, TimeUnit},
    sql::sql,
};

#[cfg(all(doctest, feature = "datafusion"))]
#[doc = include_str!("../README.md")]
struct ReadmeExample;

// The unit tests share the brute-force model and some helpers with the integration tests.
#[cfg(all(test, feature = "io"))]
extern crate self as datafusion_timejoin;
#[cfg(all(test, feature = "io"))]
#[path = "../tests/support/mod.rs"]
mod support;
