//! The checkpoint's folder: its lock, and the order in which its files change.
//!
//! Nothing that a checkpoint rests on is ever changed. A save writes new files beside the old ones, then `next.json`, and
//! renames that to `checkpoint.json`. So after a crash at any point, the folder holds one whole checkpoint.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use datafusion::common::{DataFusionError, Result};
use tempfile::TempDir;

use super::error::{CheckpointError, WRONG_CHECKSUM, damaged};
use super::format::{CURRENT, Checkpoint};
use crate::sink::{folder_of, names_in, sync_folder};
use crate::source::KnownFile;

/// It is whole and on disk before it takes the current one's place.
const NEXT: &str = "next.json";
const LOCK: &str = "lock";
/// Format 1 kept the start of each input.
const SAMPLE_ENDING: &str = ".sample";
pub(crate) const ROWS_ENDING: &str = ".arrows";

pub(crate) struct Folder {
    path: PathBuf,
    lock: File,
    /// Without a checkpoint, the folder goes with the run.
    _temporary: Option<TempDir>,
}

pub(crate) fn is_checkpoint(path: &str) -> bool {
    Path::new(path).join(CURRENT).is_file()
}

/// It takes no lock, so it can look at a job that is running.
pub(crate) fn read_checkpoint(folder: &Path) -> Result<Checkpoint> {
    let json = fs::read(folder.join(CURRENT)).map_err(|error| damaged(folder, CURRENT, error))?;
    Checkpoint::from_json(&json, folder)
}

/// It will hold rows of the inputs, which others may have no right to read.
fn create_for_its_owner(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(folder))?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn for_its_owner() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

impl Folder {
    /// For the rows that a run without a checkpoint carries from one plan to the next.
    pub fn temporary() -> Result<Self> {
        let made = tempfile::Builder::new().prefix("timejoin-").tempdir();
        let made = made.map_err(|error| {
            CheckpointError::Unusable(std::env::temp_dir().display().to_string(), error)
        })?;
        let folder = Self::lock(&made.path().to_string_lossy())?;
        Ok(Self {
            _temporary: Some(made),
            ..folder
        })
    }

    /// The user may have made it, or a release that left it open. One that belongs to someone else stays as it is.
    pub fn close_to_others(&self) {
        #[cfg(unix)]
        for (path, mode) in [(self.path.clone(), 0o700), (self.path.join(LOCK), 0o600)] {
            _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode));
        }
    }

    /// The lock ends with [`unlock`](Self::unlock), with a drop, or with the process, however that ends.
    pub fn lock(name: &str) -> Result<Self> {
        let path = PathBuf::from(name);
        let failed =
            |error| DataFusionError::from(CheckpointError::Unusable(name.to_owned(), error));
        create_for_its_owner(&path).map_err(failed)?;
        if !is_checkpoint(name) {
            let is_of_first_save =
                |file: &str| [LOCK, NEXT].contains(&file) || file.ends_with(SAMPLE_ENDING);
            match names_in(&path)
                .map_err(failed)?
                .into_iter()
                .find(|file| !is_of_first_save(file))
            {
                Some(_) if path.join(LOCK).exists() => {
                    return Err(damaged(&path, CURRENT, "it is missing"));
                }
                Some(other) => {
                    return Err(CheckpointError::OtherFolder(name.to_owned(), other).into());
                }
                None => {}
            }
        }

        let lock = for_its_owner()
            .append(true)
            .open(path.join(LOCK))
            .map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self {
                path,
                lock,
                _temporary: None,
            }),
            Err(TryLockError::WouldBlock) => Err(CheckpointError::InUse(name.to_owned()).into()),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    /// Lets the next run in. Nothing may be written after this.
    pub fn unlock(&self) {
        // If it fails, the drop still closes the file.
        _ = self.lock.unlock();
    }

    pub(crate) fn current(&self) -> Result<Option<Checkpoint>> {
        self.path
            .join(CURRENT)
            .exists()
            .then(|| read_checkpoint(&self.path))
            .transpose()
    }

    /// The one that was being saved when a run ended, if that had been written whole.
    pub(crate) fn next(&self) -> Option<Checkpoint> {
        Checkpoint::from_json(&fs::read(self.path.join(NEXT)).ok()?, &self.path).ok()
    }

    pub(crate) fn check(&self, known: &KnownFile) -> Result<()> {
        match KnownFile::by_all_bytes(&known.name, &self.path.join(&known.name)) {
            Ok(found) if found == *known => Ok(()),
            Ok(_) => Err(self.damaged(known, WRONG_CHECKSUM)),
            Err(error) => Err(self.damaged(known, error)),
        }
    }

    pub(crate) fn open(&self, known: &KnownFile) -> Result<File> {
        File::open(self.path.join(&known.name)).map_err(|error| self.damaged(known, error))
    }

    pub(crate) fn damaged(
        &self,
        file: &KnownFile,
        problem: impl std::fmt::Display,
    ) -> DataFusionError {
        damaged(&self.path, &file.name, problem)
    }

    /// The file is on disk when this returns.
    pub(crate) fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<KnownFile> {
        let file = for_its_owner()
            .write(true)
            .truncate(true)
            .open(self.path.join(name))
            .map_err(|error| self.cannot_save(error))?;
        let mut summed = flate2::CrcWriter::new(io::BufWriter::with_capacity(1 << 16, &file));
        fill(&mut summed).map_err(|error| self.cannot_save(error.find_root().message()))?;
        let synced = summed
            .flush()
            .and_then(|()| file.sync_all())
            .and_then(|()| file.metadata());
        Ok(KnownFile {
            name: name.to_owned(),
            bytes: synced.map_err(|error| self.cannot_save(error))?.len(),
            checksum: summed.crc().sum(),
        })
    }

    pub(crate) fn write_next(&self, checkpoint: &Checkpoint) -> Result<()> {
        let json = checkpoint
            .to_json()
            .map_err(|error| self.cannot_save(error))?;
        self.write(NEXT, |file| Ok(file.write_all(&json)?))?;
        sync_folder(&self.path);
        Ok(())
    }

    pub(crate) fn promote_next(&self) -> Result<()> {
        fs::rename(self.path.join(NEXT), self.path.join(CURRENT))
            .map_err(|error| self.cannot_save(error))?;
        sync_folder(&self.path);
        Ok(())
    }

    /// What earlier checkpoints, and saves that were cut off, have left.
    pub(crate) fn remove_all_but(&self, checkpoint: &Checkpoint) -> Result<()> {
        let is_stale = |name: &String| {
            (name == NEXT || name.ends_with(ROWS_ENDING) || name.ends_with(SAMPLE_ENDING))
                && checkpoint.files().all(|file| file.name != *name)
        };
        let names = names_in(&self.path).map_err(|error| self.cannot_save(error))?;
        for name in names.iter().filter(|name| is_stale(name)) {
            match fs::remove_file(self.path.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(self.cannot_save(error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn cannot_save(&self, cause: impl std::fmt::Display) -> DataFusionError {
        let (folder, cause) = (self.path.display().to_string(), cause.to_string());
        CheckpointError::CannotSave { folder, cause }.into()
    }
}
