//! Prometheus metrics of a running job, for `metrics`.
//!
//! The run tells a [`Scrape`](scrape::Scrape) which plan it is executing, and each request to the `server` reads the
//! same counts that the summary will give. No metric holds a value of a row.

pub(super) mod scrape;
pub(super) mod server;
