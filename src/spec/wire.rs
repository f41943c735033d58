//! How public types travel inside a serialised plan: by the names in the table of options. They do
//! not implement serde's traits themselves, which would make this form a promise.
//!
//! Only a cluster uses this, between a client and servers of the same release.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::options::JoinOptions;
use super::side::Side;
use super::table::JoinKind;
use super::values::choices::Choice;

pub(crate) struct WireKind;

impl WireKind {
    pub fn serialize<S: Serializer>(kind: &JoinKind, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(kind)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<JoinKind, D::Error> {
        let name = String::deserialize(deserializer)?;
        JoinKind::named(&name).ok_or_else(|| de::Error::custom(format!("'{name}' is no join")))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "JoinOptions")]
pub(crate) struct WireOptions {
    values: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Side")]
pub(crate) enum WireSide {
    A,
    B,
}
