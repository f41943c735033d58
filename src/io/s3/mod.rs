//! `s3://` locations, configured as AWS's own tools are.

mod connect;
mod keys;
mod patient_http;
mod remote;

#[cfg(any(feature = "cli", feature = "cluster"))]
pub(super) use connect::connect;
pub(super) use remote::explained;
pub(crate) use remote::{Remote, Right, is_s3};
