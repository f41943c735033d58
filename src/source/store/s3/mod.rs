//! Source/store/s3.

pub(crate) mod connect;
pub(crate) mod keys;
pub(crate) mod objects;
pub(crate) mod patient_http;
pub(crate) mod remote;
