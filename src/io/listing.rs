//! Finds the files of a table: one file, a folder or a glob.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};
use tempfile::TempPath;

/// Folders nested deeper than this are taken for a loop of links.
const DEEPEST: usize = 64;

#[derive(Debug, Clone)]
pub(super) struct DataFile {
    /// How messages name it.
    pub name: String,
    pub path: PathBuf,
    /// The `column=value` folders that it lies in.
    pub partitions: Vec<(String, String)>,
    /// A copy of a pipe or of a remote object lives as long as the table does.
    #[cfg_attr(not(feature = "cluster"), allow(dead_code))]
    pub copy: Option<Arc<TempPath>>,
}

impl DataFile {
    pub fn copy(name: String, partitions: Vec<(String, String)>, copy: TempPath) -> Self {
        Self { name, path: copy.to_path_buf(), partitions, copy: Some(Arc::new(copy)) }
    }

    pub fn size(&self) -> Result<u64> {
        Ok(fs::metadata(&self.path).map_err(|error| cannot_read(&self.name, error))?.len())
    }
}

pub(super) fn cannot_read(name: &str, error: impl std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!("cannot read {name}: {error}")
}

pub(super) fn is_glob(location: &str) -> bool {
    location.contains(['*', '?', '['])
}

/// Markers and checksums that other tools leave beside their data.
pub(super) fn is_bookkeeping(name: &str) -> bool {
    name.starts_with(['.', '_']) && !name.contains('=')
}

/// The files in order of their paths.
pub(super) fn list(location: &str) -> Result<Vec<DataFile>> {
    let mut paths = Vec::new();
    let root = if fs::symlink_metadata(location).is_err() && is_glob(location) {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        for path in glob::glob_with(location, options).map_err(|error| cannot_read(location, error))? {
            collect(path.map_err(|error| cannot_read(location, error))?, 0, &mut paths)?;
        }
        Path::new(location)
            .ancestors()
            .find(|folder| !is_glob(&folder.to_string_lossy()))
            .unwrap_or(Path::new(""))
    } else {
        collect(location.into(), 0, &mut paths)?;
        Path::new(location)
    };
    if paths.is_empty() {
        return exec_err!("no data file matches {location}");
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths.dedup();
    let file = |path: PathBuf| {
        let folders = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        let partitions = partitions_in(folders.map(|folder| folder.to_string_lossy()));
        DataFile { name: path.display().to_string(), partitions, path, copy: None }
    };
    Ok(paths.into_iter().map(file).collect())
}

fn collect(path: PathBuf, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    let failed = |error| cannot_read(&path.display().to_string(), error);
    if !fs::metadata(&path).map_err(failed)?.is_dir() {
        found.push(path);
        return Ok(());
    }
    if depth > DEEPEST {
        return exec_err!("the folders at {} nest more than {DEEPEST} deep", path.display());
    }
    for entry in fs::read_dir(&path).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if !is_bookkeeping(&entry.file_name().to_string_lossy()) {
            collect(entry.path(), depth + 1, found)?;
        }
    }
    Ok(())
}

pub(super) fn partitions_in(folders: impl Iterator<Item = impl AsRef<str>>) -> Vec<(String, String)> {
    let partition = |folder: &str| {
        let (column, value) = folder.split_once('=')?;
        let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
        Some((
            column.to_owned(),
            percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned(),
        ))
    };
    folders.filter_map(|folder| partition(folder.as_ref())).collect()
}
