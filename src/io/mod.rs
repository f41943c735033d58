//! Reading tables and writing results, on this machine, in S3 and in Kafka.

#[cfg(feature = "kafka")]
pub(crate) mod kafka;
mod read;
mod s3;
mod scratch;
pub(crate) mod write;

pub use read::*;
#[cfg(any(feature = "cli", feature = "cluster"))]
pub(crate) use s3::StoresOnDemand;
