//! `s3://` locations, configured as AWS's own tools are.
//!
//! `connect` makes the client for a bucket, from `keys` and `patient_http`. A [`Remote`](remote::Remote) is one
//! location in that bucket, which `objects` lists and downloads, and which the sinks upload to.

pub(super) mod connect;
pub(crate) mod error;
mod keys;
pub(crate) mod objects;
mod patient_http;
pub(crate) mod remote;
