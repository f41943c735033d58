//! Where output goes, such that a failed run leaves an existing file as it was.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use datafusion::common::{
    DataFusionError, Result, exec_datafusion_err, plan_datafusion_err, plan_err,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use tempfile::TempPath;

use super::format::style::Style;
use crate::source::{Location, Remote, Scratch};

type Target = Box<dyn Write + Send>;

enum Sink {
    Plain(Target),
    Gzip(flate2::write::GzEncoder<Target>),
    Zstd(zstd::Encoder<'static, Target>),
}

enum Commit {
    Nothing,
    /// It is a file, which the caller syncs and puts in place.
    LeftToCaller,
    Rename {
        file: File,
        path: TempPath,
        target: PathBuf,
    },
    Upload(TempPath, Remote),
}

pub(crate) struct Destination {
    name: String,
    sink: Sink,
    commit: Commit,
}

/// Output that is whole and safely on disk, but has not yet taken the place of anything.
pub(crate) struct Finished {
    name: String,
    commit: Commit,
}

/// The reader of standard output has seen enough, as `head` does.
pub(crate) fn is_closed_pipe(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::IoError(error) if error.kind() == ErrorKind::BrokenPipe)
}

pub(crate) fn cannot_write(name: &str, error: io::Error) -> DataFusionError {
    match error.kind() {
        ErrorKind::BrokenPipe => DataFusionError::IoError(error),
        _ => exec_datafusion_err!("cannot write {name}: {error}"),
    }
}

impl Destination {
    pub fn standard_output() -> Self {
        Self {
            name: "standard output".into(),
            sink: Sink::Plain(Box::new(io::stdout())),
            commit: Commit::Nothing,
        }
    }

    pub async fn open(
        name: &str,
        &Style { live, force, .. }: &Style,
        runtime: &RuntimeEnv,
    ) -> Result<Self> {
        let failed = |error| cannot_write(name, error);
        let existing = fs::metadata(name).ok();
        let (file, commit): (Target, _) = if Location::of(name) == Location::S3 {
            if live {
                return plan_err!(
                    "a live run writes as it goes, which S3 does not allow: write to a local file"
                );
            }
            let remote = Remote::new(name, runtime)?;
            remote.check_writable().await?;
            let (file, path) = Scratch::create().map_err(failed)?;
            (Box::new(file), Commit::Upload(path, remote))
        } else if let Some(number) = descriptor_behind(Path::new(name)) {
            let target: Target = match number.as_str() {
                "1" => Box::new(io::stdout()),
                "2" => Box::new(io::stderr()),
                _ => Box::new(File::options().append(true).open(name).map_err(failed)?),
            };
            (target, Commit::Nothing)
        } else if live && !force && existing.as_ref().is_some_and(fs::Metadata::is_file) {
            return Err(needs_force(name));
        } else if live || existing.as_ref().is_some_and(|found| !found.is_file()) {
            (
                Box::new(File::create(name).map_err(failed)?),
                Commit::Nothing,
            )
        } else {
            let target = fs::canonicalize(name).unwrap_or_else(|_| name.into());
            let (file, path) = beside(&target, existing).map_err(failed)?;
            (
                Box::new(file.try_clone().map_err(failed)?),
                Commit::Rename { file, path, target },
            )
        };
        Self::compressed_by_name(name, file, commit)
    }

    pub fn of_file(name: &str, file: File) -> Result<Self> {
        Self::compressed_by_name(name, Box::new(file), Commit::LeftToCaller)
    }

    fn compressed_by_name(name: &str, file: Target, commit: Commit) -> Result<Self> {
        let failed = |error| cannot_write(name, error);
        let sink = match Path::new(name)
            .extension()
            .and_then(|extension| extension.to_str())
        {
            Some("gz") => Sink::Gzip(flate2::write::GzEncoder::new(file, Default::default())),
            Some("zst") => Sink::Zstd(zstd::Encoder::new(file, 0).map_err(failed)?),
            _ => Sink::Plain(file),
        };
        Ok(Self {
            name: name.to_owned(),
            sink,
            commit,
        })
    }

    /// Whether a reader may take the bytes as they come, and so cannot start from the end.
    pub fn is_stream(&self) -> bool {
        matches!(self.commit, Commit::Nothing)
    }

    pub fn write(&mut self, bytes: &[u8], flush: bool) -> Result<()> {
        let sink: &mut dyn Write = match &mut self.sink {
            Sink::Plain(sink) => sink,
            Sink::Gzip(sink) => sink,
            Sink::Zstd(sink) => sink,
        };
        let written = sink
            .write_all(bytes)
            .and_then(|()| if flush { sink.flush() } else { Ok(()) });
        written.map_err(|error| cannot_write(&self.name, error))
    }

    pub fn finish(self) -> Result<Finished> {
        let failed = |error| cannot_write(&self.name, error);
        match self.sink {
            Sink::Plain(mut sink) => sink.flush(),
            Sink::Gzip(sink) => sink.finish().map(drop),
            Sink::Zstd(sink) => sink.finish().map(drop),
        }
        .map_err(failed)?;
        // Otherwise a crash soon after the rename could leave an empty file in the old one's place.
        if let Commit::Rename { file, .. } = &self.commit {
            file.sync_all().map_err(failed)?;
        }
        Ok(Finished {
            name: self.name,
            commit: self.commit,
        })
    }
}

impl Finished {
    /// Puts the outputs in place. Uploads go first, since they are what can still fail, or be stopped.
    pub async fn commit_all(
        mut outputs: Vec<Self>,
        stop: impl AsyncFn() -> DataFusionError,
    ) -> Result<()> {
        outputs.sort_by_key(|output| !matches!(output.commit, Commit::Upload(..)));
        for Self { name, commit } in outputs {
            match commit {
                Commit::Nothing | Commit::LeftToCaller => {}
                Commit::Upload(path, remote) => remote.upload(File::open(&path)?, stop()).await?,
                Commit::Rename { path, target, .. } => {
                    path.persist(&target)
                        .map_err(|error| cannot_write(&name, error.error))?;
                    // Not every file system can sync a folder, and the file is in place by now.
                    _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
                }
            }
        }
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
