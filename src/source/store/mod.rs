//! Where the bytes are: which files a location names, and how each is read safely.
//!
//! Nothing here knows about rows or types. The rules for which files of a folder or a glob belong to a table
//! (`selection`, `lakes`) are shared by the local disk (`listing`) and by `s3`.
//!
//! A file may change while a job reads it. `fingerprint` guards against that within one run, and `known_file` and
//! `growing` between the runs of a checkpoint.

pub(super) mod any_path;
pub(super) mod bytes;
pub(super) mod fingerprint;
pub(super) mod held_file;
pub(super) mod known_file;
mod lakes;
pub(super) mod listing;
pub(super) mod location;
pub(super) mod registry;
pub(super) mod s3;
pub(super) mod scratch;
pub(super) mod selection;
#[cfg(test)]
mod tests;
