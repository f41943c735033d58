//! Time zones by the names that users give them.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use datafusion::common::{Result, plan_err};

/// The zone's name as a timestamp's type has it, and its rules.
pub(crate) fn zone_named(option: &str, given: &str) -> Result<(Arc<str>, Tz)> {
    let is_utc = ["utc", "z"].contains(&given.to_lowercase().as_str());
    let name = if is_utc { "UTC" } else { given };
    match name.parse() {
        Ok(rules) => Ok((name.into(), rules)),
        Err(_) => plan_err!(
            "`{option}`: '{name}' is no known zone; give one like Europe/Berlin, UTC or +02:00"
        ),
    }
}
