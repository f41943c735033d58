//! How public types travel inside a serialised plan. They do not implement serde's traits themselves,
//! which would make this form a promise.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::choices::JoinKind;
use super::options::JoinOptions;

#[derive(Serialize, Deserialize)]
#[serde(remote = "JoinKind")]
pub(crate) enum WireKind {
    Window,
    Interval,
    Temporal,
    Tumbling,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JoinOptions")]
pub(crate) struct WireOptions {
    values: BTreeMap<String, Vec<String>>,
}
