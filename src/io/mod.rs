//! Reading tables and writing results, on this machine, in S3 and in Kafka.

mod any_path;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
mod read;
mod s3;
mod scratch;
#[cfg(any(feature = "cli", feature = "cluster"))]
mod stores;
pub(crate) mod write;

pub use read::*;
#[cfg(any(feature = "cli", feature = "cluster"))]
pub(crate) use stores::StoresOnDemand;
