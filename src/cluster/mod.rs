//! Time joins on Apache DataFusion Ballista.
//!
//! `timejoin scheduler` and `timejoin executor` are Ballista's own servers with these parts in
//! place. To run your own, give both servers the two codecs and [`session_config`], and the
//! scheduler [`session_state`]. Pass its `BallistaCluster` through [`exactly_once`], without which
//! the loss of an executor can repeat rows. For the functions of lists, make the executor's function
//! registry from that same state.
//!
//! ```
//! use ballista_scheduler::config::SchedulerConfig;
//! use datafusion_timejoin::cluster::{LogicalCodec, PhysicalCodec, session_config, session_state};
//! use std::sync::Arc;
//!
//! let config = SchedulerConfig {
//!     override_logical_codec: Some(Arc::new(LogicalCodec::default())),
//!     override_physical_codec: Some(Arc::new(PhysicalCodec::default())),
//!     override_config_producer: Some(Arc::new(session_config)),
//!     override_session_builder: Some(Arc::new(session_state)),
//!     ..Default::default()
//! };
//! ```

mod client;
mod counts;
mod envelope;
mod functions;
mod job;
mod logical_codec;
mod physical_codec;
mod redone_work;
mod scheduler;
#[cfg(feature = "cli")]
pub(crate) mod servers;
mod session;

#[cfg(feature = "cli")]
pub(crate) use client::NotParquet;
pub use client::connect;
#[cfg(feature = "cli")]
pub(crate) use counts::ClusterCounts;
pub use logical_codec::LogicalCodec;
pub use physical_codec::PhysicalCodec;
pub use redone_work::exactly_once;
pub use session::{session_config, session_state};
