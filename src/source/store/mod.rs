//! Source/store.

pub(crate) mod any_path;
pub(crate) mod bytes;
pub(crate) mod fingerprint;
pub(crate) mod growing;
pub(crate) mod known_file;
pub(crate) mod lakes;
pub(crate) mod listing;
pub(crate) mod registry;
pub(crate) mod s3;
pub(crate) mod scratch;
pub(crate) mod selection;
