//! Words an error, and tells apart those that Python raises as exceptions of their own.
//!
//! Their types are private to the reader, and travel inside a `DataFusionError`.

use datafusion::common::DataFusionError;

use crate::error::find;
use crate::job::InStatement;
use crate::source::ReadError;

/// What has gone wrong and, in a script, in which statement.
pub fn message_of(error: &DataFusionError) -> String {
    let place = InStatement::of(error).map(|place| format!("{place}: "));
    place.unwrap_or_default() + &error.find_root().message()
}

/// Whether the error is that no file matches an input's location.
pub fn is_without_files(error: &DataFusionError) -> bool {
    matches!(
        find(error),
        Some(ReadError::NoFiles(_) | ReadError::NotFound(..))
    )
}

/// Whether the error is that an input could not be read at all.
pub fn is_unreadable(error: &DataFusionError) -> bool {
    matches!(find(error), Some(ReadError::Unreadable { .. }))
}
