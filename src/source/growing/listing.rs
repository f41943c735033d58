//! The files that may hold rows of a growing input: its own, and their *neighbours*.
//!
//! A neighbour lies beside a file of the input, under a name that starts with that file's, as `app.log.1` does. It is no
//! part of the input by itself, but rotation puts rows there. A whole folder has none, since all its files are its own.
//! Nothing is opened here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use datafusion::common::Result;

use crate::error::find;
use crate::source::error::{ReadError, cannot_read};
use crate::source::input::Input;
use crate::source::position::{SeenFile, Turn};
use crate::source::store::held_file::HeldFile;
use crate::source::store::listing::{DataFile, list, root_of};
use crate::source::store::selection::{is_glob, partitions_in};

/// A file that nobody has written to for so long is taken to be complete, even if it does not look so.
const AT_REST: Duration = Duration::from_secs(60);
/// A folder whose files are being renamed is listed again, so often at most.
const LISTINGS: u32 = 100;
const BEING_WRITTEN: [&str; 6] = [
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".crdownload",
    ".inprogress",
];

/// What the system says of a file. Any change to the file, or of its name, changes this.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub size: u64,
    inode: u64,
    changed: SystemTime,
}

impl Stamp {
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|found| Self::of(&found))
    }

    #[cfg(unix)]
    fn of(found: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        // Unlike the time of modification, no program can set this one.
        let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
        Self {
            size: found.len(),
            inode: found.ino(),
            changed: SystemTime::UNIX_EPOCH + changed,
        }
    }

    #[cfg(not(unix))]
    fn of(found: &Metadata) -> Self {
        Self {
            size: found.len(),
            inode: 0,
            changed: found.modified().unwrap_or_else(|_| SystemTime::now()),
        }
    }

    fn since_1970(self) -> Duration {
        self.changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
    }

    /// A file system's clock moves in steps, so a second change within the same step would not show.
    pub fn is_too_fresh(self) -> bool {
        let step = Duration::from_millis(if self.since_1970().subsec_nanos() == 0 {
            2000
        } else {
            20
        });
        self.changed.elapsed().is_ok_and(|age| age < step)
    }

    fn to_text(self) -> String {
        format!(
            "{} {} {}",
            self.size,
            self.inode,
            self.since_1970().as_nanos()
        )
    }

    /// Whether this can be the file of an earlier stamp, with nothing taken from it.
    pub fn goes_on_from(self, earlier: Self) -> bool {
        self.inode == earlier.inode && self.size >= earlier.size
    }
}

#[derive(Debug, Clone)]
pub(super) struct Found {
    /// As a position has it.
    pub name: String,
    pub file: DataFile,
    pub stamp: Stamp,
    /// The stamp as a position has it, if it can be trusted.
    pub stamp_text: Option<String>,
    pub modified: SystemTime,
    /// For a neighbour, the name that its own starts with.
    pub beside: Option<String>,
}

impl Found {
    fn new(name: String, file: DataFile, beside: Option<String>) -> Result<Self> {
        let found = file.metadata()?;
        let stamp = Stamp::of(&found);
        Ok(Self {
            stamp_text: (!stamp.is_too_fresh()).then(|| stamp.to_text()),
            modified: found.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            name,
            file,
            stamp,
            beside,
        })
    }

    /// Opens it, and names it in any error of `read`.
    pub fn with_open<T>(&self, read: impl FnOnce(&HeldFile) -> std::io::Result<T>) -> Result<T> {
        HeldFile::open(&self.file.path)
            .and_then(|held| read(&held))
            .map_err(|error| cannot_read(&self.file.name, error))
    }

    /// Whether it was emptied, replaced or taken away since it was listed.
    pub fn has_moved(&self) -> bool {
        !Stamp::at(&self.file.path).is_some_and(|now| now.goes_on_from(self.stamp))
    }

    /// Whether anything has happened to it since it was listed.
    pub fn has_changed(&self) -> bool {
        Stamp::at(&self.file.path) != Some(self.stamp)
    }

    pub fn is_at_rest(&self) -> bool {
        self.modified
            .elapsed()
            .unwrap_or_else(|ahead| ahead.duration())
            >= AT_REST
    }

    /// Whether its name says that it is still being written.
    pub fn has_temporary_name(&self) -> bool {
        BEING_WRITTEN
            .iter()
            .any(|ending| self.name.ends_with(ending))
    }
}

/// The `column=value` folders in a name that a position has.
pub(super) fn folders_in(name: &str) -> Vec<(String, String)> {
    partitions_in(&Vec::from_iter(name.split('/')))
}

/// The beginnings of a name, from the empty one on, without the whole.
pub(super) fn beginnings(name: &str) -> impl Iterator<Item = &str> {
    name.char_indices().map(|(place, _)| &name[..place])
}

pub(super) struct Listing {
    /// The input's own by their paths, and then the neighbours.
    pub files: Vec<Found>,
    /// With a name behind it, this is a path.
    root: String,
    pub is_one_file: bool,
}

impl Listing {
    /// # Errors
    ///
    /// If the input cannot be listed. That it has no file is an error only for a first run that would not wait.
    pub fn of(input: &Input, known: &BTreeMap<String, SeenFile>) -> Result<Self> {
        let (location, start) = (&input.location, &input.start);
        let (exists, is_folder) = (Path::new(location).exists(), Path::new(location).is_dir());
        let is_pattern = !exists && is_glob(location);
        let was_one_file = known
            .iter()
            .all(|(name, file)| file.rotated_from.as_ref().unwrap_or(name).is_empty());
        let is_one_file = !is_folder && !is_pattern && (exists || was_one_file);
        let may_be_empty = start.position.is_some() || start.turn == Turn::Following;
        let own = match list(location) {
            Err(_) if may_be_empty && is_one_file && !Path::new(location).exists() => Vec::new(),
            Err(error) if may_be_empty && matches!(find(&error), Some(ReadError::NoFiles(_))) => {
                Vec::new()
            }
            listed => listed?,
        };
        let mut root = root_of(location);
        let own = own
            .into_iter()
            .map(|file| Found::new(file.name_within(&root), file, None));
        let files = own.collect::<Result<_>>()?;
        if !is_one_file && !root.is_empty() && !root.ends_with(std::path::is_separator) {
            root.push('/');
        }
        let mut listing = Self {
            files,
            root,
            is_one_file,
        };
        if !is_folder {
            let mut attempts = 0..LISTINGS;
            let neighbours = attempts.find_map(|_| listing.neighbours(known, &start.outputs));
            let gone = || {
                cannot_read(
                    location,
                    std::io::Error::other("the files beside it keep vanishing; run again"),
                )
            };
            listing.files.extend(neighbours.ok_or_else(gone)?);
        }
        Ok(listing)
    }

    pub fn path_of(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }

    /// `None` if one was renamed while they were listed. Its rows would otherwise come after those of newer files.
    fn neighbours(
        &self,
        known: &BTreeMap<String, SeenFile>,
        outputs: &[String],
    ) -> Option<Vec<Found>> {
        let own = HashSet::<_>::from_iter(self.files.iter().map(|found| found.name.clone()));
        let earlier = known
            .iter()
            .map(|(name, file)| file.rotated_from.as_ref().unwrap_or(name));
        let itself = self.is_one_file.then(String::new);
        // For each folder, the names by the last part of their paths.
        let mut folders: HashMap<PathBuf, HashMap<String, &String>> = HashMap::new();
        for name in own.iter().chain(earlier).chain(&itself) {
            let path = PathBuf::from(self.path_of(name));
            if let (Some(folder), Some(last)) = (path.parent(), path.file_name()) {
                folders
                    .entry(Path::new(".").join(folder))
                    .or_default()
                    .insert(last.to_string_lossy().into(), name);
            }
        }
        let mut neighbours = Vec::new();
        for (folder, names) in folders {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let last = entry.file_name().to_string_lossy().into_owned();
                let Some((start, beside)) =
                    beginnings(&last).find_map(|start| names.get_key_value(start))
                else {
                    continue;
                };
                let name = format!("{beside}{}", &last[start.len()..]);
                let path = PathBuf::from(self.path_of(&name));
                let is_output = || {
                    outputs
                        .iter()
                        .any(|output| same_file::is_same_file(output, &path).unwrap_or(false))
                };
                if !own.contains(&name) && path.is_file() && !is_output() {
                    let file = DataFile::at(path, folders_in(&name));
                    neighbours.extend(
                        file.and_then(|file| Found::new(name, file, Some((*beside).clone()))),
                    );
                }
                if entry
                    .metadata()
                    .is_err_and(|error| error.kind() == ErrorKind::NotFound)
                {
                    return None;
                }
            }
        }
        neighbours.sort_by(|one, other| one.name.cmp(&other.name));
        Some(neighbours)
    }
}
