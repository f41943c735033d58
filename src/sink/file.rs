//! A local file as the output of a plain run.
//!
//! The rows go to a temporary file beside it, which takes its place at the commit. So a failed run leaves an existing
//! file as it was. A live run instead writes in place, so that a crash keeps what was written.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use tempfile::TempPath;

use super::destination::Destination;
use super::error::cannot_write;
use super::stream::OneStream;
use super::two_phase::Prepared;

pub(crate) fn open_file(name: &str, to: Destination) -> Result<OneStream> {
    let failed = |error| cannot_write(name, error);
    let is_file = fs::metadata(name).ok().map(|existing| existing.is_file());
    let bytes: Box<dyn io::Write + Send> = match descriptor_behind(Path::new(name)).as_deref() {
        Some("1") => Box::new(io::stdout()),
        Some("2") => Box::new(io::stderr()),
        Some(_) => Box::new(File::options().append(true).open(name).map_err(failed)?),
        None if to.style.live && !to.force && is_file == Some(true) => {
            return Err(needs_force(name));
        }
        None if to.style.live || is_file == Some(false) => {
            Box::new(File::create(name).map_err(failed)?)
        }
        None => {
            let pending = PendingFile::create(name)?;
            let bytes = pending.file.try_clone().map_err(failed)?;
            return OneStream::hidden(name, bytes, &to, pending);
        }
    };
    OneStream::visible(name, bytes, to)
}

/// A temporary file that is to take the place of another. Dropped, it is gone.
pub(crate) struct PendingFile {
    name: String,
    file: File,
    path: TempPath,
    target: PathBuf,
}

impl PendingFile {
    pub fn create(name: &str) -> Result<Self> {
        let target = fs::canonicalize(name).unwrap_or_else(|_| name.into());
        let (file, path) =
            beside(&target, fs::metadata(name).ok()).map_err(|error| cannot_write(name, error))?;
        Ok(Self {
            name: name.to_owned(),
            file,
            path,
            target,
        })
    }

    /// Gives it all of its content, and then its place.
    pub fn fill(mut self, bytes: &[u8]) -> Result<()> {
        io::Write::write_all(&mut self.file, bytes)
            .map_err(|error| cannot_write(&self.name, error))?;
        self.sync()?;
        Box::new(self).commit(0)
    }
}

impl Prepared for PendingFile {
    /// Otherwise a crash soon after the rename could leave an empty file in the old one's place.
    fn sync(&self) -> Result<()> {
        self.file
            .sync_all()
            .map_err(|error| cannot_write(&self.name, error))
    }

    fn commit(self: Box<Self>, _: u64) -> Result<()> {
        let renamed = self.path.persist(&self.target);
        renamed.map_err(|error| cannot_write(&self.name, error.error))?;
        sync_folder(folder_of(&self.target));
        Ok(())
    }
}

fn needs_force(name: &str) -> DataFusionError {
    plan_datafusion_err!(
        "{name} exists, and a live run writes as it goes: give `force` to overwrite it"
    )
}

/// The number of the open file that a name such as `/dev/stdout` or `/dev/fd/3` leads to. The shell has already
/// decided whether that file is emptied or appended to.
fn descriptor_behind(path: &Path) -> Option<String> {
    let next = |path: &PathBuf| Some(folder_of(path).join(fs::read_link(path).ok()?));
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    let mut chain = std::iter::successors(Some(path.to_owned()), next).take(40);
    let found = chain
        .find(|path| fs::canonicalize(folder_of(path)).is_ok_and(|folder| folder == descriptors))?;
    Some(found.file_name()?.to_string_lossy().into_owned())
}

/// Empties a file that is to be written in place. A device or a pipe is left alone.
///
/// # Errors
///
/// If it holds anything, unless `may_overwrite`.
pub(crate) fn empty_file(name: &str, may_overwrite: bool) -> Result<()> {
    let is_filled = fs::metadata(name).is_ok_and(|found| found.is_file() && found.len() > 0);
    if !is_filled || descriptor_behind(Path::new(name)).is_some() {
        return Ok(());
    }
    if !may_overwrite {
        return Err(needs_force(name));
    }
    File::create(name)
        .map(drop)
        .map_err(|error| cannot_write(name, error))
}

/// The folder that holds a file, which is `.` for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A temporary file in the target's folder, with the permissions that the target has or would get.
fn beside(target: &Path, existing: Option<fs::Metadata>) -> io::Result<(File, TempPath)> {
    let created = tempfile::Builder::new()
        .prefix(".timejoin-")
        .make_in(folder_of(target), |path| File::create_new(path));
    let (file, path) = created?.into_parts();
    existing
        .map(|existing| file.set_permissions(existing.permissions()))
        .transpose()?;
    Ok((file, path))
}

/// Makes the creation or renaming of a file in it last. Not every file system can, so a failure is none.
pub(crate) fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name =
        |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    fs::read_dir(folder)?.map(name).collect()
}
