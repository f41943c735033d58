//! Finds the files of a table: one file, a folder or a glob.
//!
//! The order of the paths is the table's row order, so it must be the same in every run. A folder that cannot be read
//! is an error, since its files would otherwise be missing in silence.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::Result;
use tempfile::TempPath;
use walkdir::{DirEntry, WalkDir};

use super::fingerprint::{CHANGED, Unshrunk};
use super::lakes;
use super::selection::{Selection, is_glob, partitions_in};
use crate::source::error::{ReadError, cannot_read};

const DEEPEST: usize = 64;
/// Links that form no loop can still multiply the paths to a folder beyond counting.
const MOST_WAYS: usize = 16;

#[derive(Debug, Clone)]
pub(crate) struct DataFile {
    /// How messages name it.
    pub name: String,
    pub path: PathBuf,
    /// The `column=value` folders that it lies in.
    pub partitions: Vec<(String, String)>,
    /// Its size when it was listed. From then on it may grow, but not shrink.
    listed_bytes: u64,
    /// A copy of a pipe or of a remote object lives as long as the table does.
    #[cfg_attr(not(feature = "cluster"), allow(dead_code))]
    pub copy: Option<Arc<TempPath>>,
}

impl DataFile {
    pub fn at(path: PathBuf, partitions: Vec<(String, String)>) -> Result<Self> {
        let file = Self {
            name: path.display().to_string(),
            path,
            partitions,
            listed_bytes: 0,
            copy: None,
        };
        Ok(Self {
            listed_bytes: file.size()?,
            ..file
        })
    }

    pub fn copy(name: String, partitions: Vec<(String, String)>, copy: TempPath) -> Self {
        Self {
            name,
            path: copy.to_path_buf(),
            partitions,
            listed_bytes: 0,
            copy: Some(Arc::new(copy)),
        }
    }

    /// Its path below the input's [`root_of`], so that the whole input can move. An input of one file gives no name.
    pub fn name_within(&self, root: &str) -> String {
        let below = self.path.strip_prefix(root).unwrap_or(&self.path);
        below
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// What the system says of it now.
    ///
    /// # Errors
    ///
    /// If it has shrunk since it was listed.
    pub fn metadata(&self) -> Result<fs::Metadata> {
        match fs::metadata(&self.path) {
            Ok(now) if now.len() >= self.listed_bytes => Ok(now),
            Ok(_) => Err(cannot_read(&self.name, CHANGED)),
            Err(error) => Err(cannot_read(&self.name, error)),
        }
    }

    /// Its size now, or the error of [`metadata`](Self::metadata).
    pub fn size(&self) -> Result<u64> {
        Ok(self.metadata()?.len())
    }

    pub fn open(&self) -> io::Result<Unshrunk<File>> {
        Unshrunk::open(&self.path, self.listed_bytes)
    }
}

/// A location up to its first wildcard.
pub(crate) fn root_of(location: &str) -> String {
    let is_pattern = is_glob(location) && !Path::new(location).exists();
    let selection = is_pattern.then(|| Selection::glob(location).ok()).flatten();
    selection.map_or_else(|| location.to_owned(), |selection| selection.root)
}

/// The files in order of their paths.
///
/// `object_store` would walk every folder below a glob, and drop broken links and names like `log#1`.
pub(crate) fn list(location: &str) -> Result<Vec<DataFile>> {
    let selection = match fs::metadata(location) {
        Ok(found) if found.is_dir() => Selection::folder(location),
        Ok(_) => return Ok(vec![DataFile::at(location.into(), Vec::new())?]),
        Err(_) if is_glob(location) => Selection::glob(location)?,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            return Err(ReadError::NotFound(location.to_owned(), error).into());
        }
        Err(error) => return Err(cannot_read(location, error)),
    };
    let root = Path::new(if selection.root.is_empty() {
        "."
    } else {
        &selection.root
    });
    let mut files = if root.is_dir() {
        walk(root, &selection)?
    } else {
        Vec::new()
    };
    if files.is_empty() {
        return Err(ReadError::NoFiles(location.to_owned()).into());
    }
    files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    refuse_lakes(&files, root)?;
    Ok(files)
}

fn refuse_lakes(files: &[DataFile], root: &Path) -> Result<()> {
    let whole = |path: &Path| {
        std::path::absolute(path).map(|path| {
            path.to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/")
        })
    };
    let root = whole(root)?;
    let paths = files
        .iter()
        .map(|file| whole(&file.path))
        .collect::<Result<Vec<_>, _>>()?;
    for folder in paths
        .iter()
        .flat_map(|path| lakes::folders_above(path, &root))
        .collect::<BTreeSet<_>>()
    {
        for marker in lakes::MARKERS {
            let mut entries = fs::read_dir(format!("{folder}/{marker}"))
                .into_iter()
                .flatten()
                .flatten();
            entries.try_for_each(|entry| {
                lakes::check(folder, marker, &entry.file_name().to_string_lossy())
            })?;
        }
    }
    Ok(())
}

/// Any other entry that cannot be read may be a folder, and hold files of the table.
fn is_broken_link(error: &walkdir::Error, path: &Path) -> bool {
    let is_missing = |error: &io::Error| error.kind() == ErrorKind::NotFound;
    error.io_error().is_some_and(is_missing) && path.is_symlink()
}

fn walk(root: &Path, selection: &Selection) -> Result<Vec<DataFile>> {
    let (mut files, mut folders) = (Vec::new(), HashMap::new());
    let mut entries = WalkDir::new(root)
        .follow_links(true)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next() {
        let found = entry
            .as_ref()
            .map_or_else(|error| error.path().unwrap_or(root), DirEntry::path);
        let below_root = found.strip_prefix(root).unwrap_or(found);
        let path = Path::new(&selection.root).join(below_root);
        let text = below_root.to_string_lossy();
        let parts: Vec<&str> = text.split(std::path::MAIN_SEPARATOR).collect();
        let name = path.display().to_string();

        match &entry {
            Ok(entry) if !entry.file_type().is_dir() => {
                if selection.takes(&parts) {
                    files.push(DataFile::at(path, partitions_in(&parts))?);
                }
            }
            Ok(_) if !selection.enters(&parts) => entries.skip_current_dir(),
            Ok(entry) if entry.depth() > DEEPEST => {
                return Err(ReadError::TooDeep(name, DEEPEST).into());
            }
            Ok(_) => {
                let ways = folders
                    .entry(fs::canonicalize(&path).map_err(|error| cannot_read(&name, error))?);
                let ways: &mut usize = ways.or_default();
                *ways += 1;
                if *ways > MOST_WAYS {
                    return Err(ReadError::TooManyLinks(name, MOST_WAYS).into());
                }
            }
            Err(error) if error.loop_ancestor().is_some() && selection.enters(&parts) => {
                return Err(ReadError::LinkLoop(name).into());
            }
            Err(error)
                if error.path().is_none()
                    || found == root
                    || selection.takes(&parts)
                    || (selection.enters(&parts) && !is_broken_link(error, &path)) =>
            {
                return Err(cannot_read(&name, error));
            }
            Err(_) => {}
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_file_that_shrinks_between_its_listing_and_its_first_reading_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.csv");
        fs::write(&path, "t\n1\n2\n").unwrap();
        let file = list(folder.path().to_str().unwrap()).unwrap().remove(0);
        fs::write(&path, "t\n1\n").unwrap();

        let reading = file.open().unwrap().read_to_end(&mut Vec::new());
        assert_eq!(reading.unwrap_err().to_string(), CHANGED);
        assert!(file.size().unwrap_err().to_string().contains(CHANGED));
    }
}
