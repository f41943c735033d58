//! Folders that a table format manages. Their files also hold rows that were deleted or never committed.
//!
//! Reading a Delta, Hudi or Iceberg table as plain Parquet files would give wrong rows without any error. So such a
//! folder is refused by name, on a disk and in S3.

use datafusion::common::Result;

use crate::source::error::ReadError;

/// The folders within a table's own that show its format.
pub(crate) const MARKERS: [&str; 3] = ["_delta_log", ".hoodie", "metadata"];

/// The folders that may be the table's own, if `file` was picked from below `root`.
///
/// Above the root, only partitions and Iceberg's `data` lead on. Paths are written with `/`.
pub(crate) fn folders_above<'a>(file: &'a str, root: &str) -> impl Iterator<Item = &'a str> {
    let (root_len, mut path) = (root.trim_end_matches('/').len(), file);
    std::iter::from_fn(move || {
        let (parent, name) = path
            .rsplit_once('/')
            .or(Some(("", path)).filter(|_| !path.is_empty()))?;
        let leads_on = path.len() > root_len || name.contains('=') || name == "data";
        path = parent;
        // The log's own files may be read.
        Some(parent).filter(|_| leads_on && !MARKERS.contains(&name))
    })
}

/// Fails if a file named `entry` in the folder `marker` makes `folder` a managed table.
pub(crate) fn check(folder: &str, marker: &str, entry: &str) -> Result<()> {
    let is_snapshot = entry.ends_with(".metadata.json")
        && entry
            .trim_start_matches('v')
            .starts_with(|first: char| first.is_ascii_digit());
    let (format, reader) = match marker {
        "_delta_log" => ("a Delta", "DuckDB's delta_scan"),
        ".hoodie" => ("a Hudi", "Spark"),
        _ if is_snapshot => ("an Iceberg", "DuckDB's iceberg_scan"),
        _ => return Ok(()),
    };
    let folder = folder.to_owned();
    Err(ReadError::ManagedTable {
        folder,
        format,
        reader,
    }
    .into())
}
