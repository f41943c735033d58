//! A job's checkpoint for the length of a run: locked, settled after any crash, and checked against the job.
//!
//! Opening it changes nothing that a user would miss. The only write is to finish a save that a crash has cut off
//! after its output had committed it.
//!
//! A run without a checkpoint has a store too. It is empty until an input needs wider types, and then holds the rows
//! for the next plan in a temporary folder.

use std::io::Read;
use std::sync::{Mutex, OnceLock};

use datafusion::common::Result;

use super::crash;
use super::error::CheckpointError;
use super::folder::Folder;
use super::format::{Checkpoint, SavedInput, StoredOptions};
use super::meaning::Meaning;
use super::restore::restore;
use crate::error::lock;
use crate::exec::{Restored, TimeJoinExec};
use crate::job::definition::Job;
use crate::sink::{KafkaOutputs, LastCommit, SinkState, complete_commit, last_commit};
use crate::source::Sample;
use crate::spec::Edition;

pub(crate) struct Store {
    /// The folder is the user's checkpoint, and outlasts the run.
    pub is_saved: bool,
    pub meaning: Meaning,
    folder: OnceLock<Folder>,
    /// The checkpoint that counts. `None` until the job has begun.
    last: Mutex<Option<Checkpoint>>,
}

impl Store {
    /// # Errors
    ///
    /// If the job is not the one that the folder holds, or if that is damaged or in use.
    pub fn open(job: &Job, mut meaning: Meaning, kafka: &KafkaOutputs) -> Result<Self> {
        meaning.options.extend(
            job.outputs
                .late
                .as_ref()
                .map(|_| ("late".to_owned(), Vec::new())),
        );
        meaning.options.extend(
            job.timezone
                .clone()
                .map(|zone| ("timezone".to_owned(), vec![zone])),
        );
        let Some(name) = &job.resuming.checkpoint else {
            return Ok(Self {
                is_saved: false,
                meaning,
                folder: OnceLock::new(),
                last: Mutex::default(),
            });
        };
        let folder = Folder::lock(name)?;
        let mut last = folder.current()?;
        if let Some(checkpoint) = &mut last {
            meaning.check_against(checkpoint)?;
            settle(&folder, checkpoint, job, kafka)?;
            checkpoint.files().try_for_each(|file| folder.check(file))?;
        }
        Ok(Self {
            is_saved: true,
            meaning,
            folder: folder.into(),
            last: last.into(),
        })
    }

    pub(super) fn folder(&self) -> Result<&Folder> {
        match self.folder.get() {
            Some(folder) => Ok(folder),
            None => Folder::temporary().map(|made| self.folder.get_or_init(|| made)),
        }
    }

    /// Lets the next run in, though the join's tasks may hold the store a little longer than this one.
    pub fn unlock(&self) {
        self.folder.get().into_iter().for_each(Folder::unlock);
    }

    /// Something of the checkpoint that counts, if there is one.
    pub fn of_last<T>(&self, read: impl FnOnce(&Checkpoint) -> T) -> Option<T> {
        lock(&self.last).as_ref().map(read)
    }

    /// The rules for values that the job follows.
    pub fn edition(&self) -> Edition {
        self.of_last(|last| last.edition).unwrap_or_default()
    }

    /// The flags of a job that is still in format 1.
    pub fn flags_to_migrate(&self) -> Option<StoredOptions> {
        self.of_last(|last| last.ticks.is_none().then(|| last.options.clone()))?
    }

    pub fn sample_of(&self, input: &SavedInput) -> Result<Option<Sample>> {
        let Some((file, about)) = &input.sample else {
            return Ok(None);
        };
        let (folder, mut bytes) = (self.folder()?, Vec::new());
        folder
            .open(file)?
            .read_to_end(&mut bytes)
            .map_err(|error| folder.damaged(file, error))?;
        Ok(Some(Sample {
            bytes,
            about: about.clone(),
        }))
    }

    /// What the join goes on from. `None` if no row has been read yet.
    pub fn restore(&self, join: &TimeJoinExec) -> Result<Option<Restored>> {
        match lock(&self.last)
            .as_ref()
            .filter(|last| last.clock.is_some())
        {
            Some(last) => restore(self.folder()?, last, join),
            None => Ok(None),
        }
    }

    /// Before anything is written to an output: makes this the checkpoint that counts. It holds no other rows than the
    /// last one, if there was any. It is only stored if it `is_new`, or has an output that the last one had not.
    pub fn begin_with(&self, checkpoint: Checkpoint, is_new: bool) -> Result<()> {
        if self.is_saved {
            let folder = self.folder()?;
            folder.close_to_others();
            if is_new {
                folder.write_next(&checkpoint)?;
                crash::after(checkpoint.number, "next");
                folder.promote_next()?;
                crash::after(checkpoint.number, "rename");
            }
            folder.remove_all_but(&checkpoint)?;
        }
        self.set_last(checkpoint);
        Ok(())
    }

    pub(super) fn set_last(&self, checkpoint: Checkpoint) {
        *lock(&self.last) = Some(checkpoint);
    }

    /// For a finished job: takes the steps after the rename, in case a crash has cut its last save off there.
    pub fn complete_last_save(&self, job: &Job) -> Result<()> {
        let Some(last) = &*lock(&self.last) else {
            return Ok(());
        };
        for location in job.locations_written() {
            if let Some(state) = state_of(last, job, location) {
                complete_commit(location, state)?;
            }
        }
        self.folder()?.remove_all_but(last)
    }
}

/// A remote commit cannot be one step with the rename of a file, so a crash may fall between the two. Then the output
/// has the last word on which checkpoint counts.
fn settle(
    folder: &Folder,
    checkpoint: &mut Checkpoint,
    job: &Job,
    kafka: &KafkaOutputs,
) -> Result<()> {
    let (next, mut committed) = (folder.next(), LastCommit::Local);
    // The topics share their transactions, so the first can answer for all.
    for location in job.locations_written() {
        if let (LastCommit::Local, Some(state)) = (committed, state_of(checkpoint, job, location)) {
            let in_next = next.as_ref().and_then(|next| state_of(next, job, location));
            committed = last_commit(
                location,
                &state.written,
                in_next.map(|own| &own.written),
                kafka,
            )?;
        }
    }
    match (committed, next) {
        (
            LastCommit::Save {
                number,
                is_by_writer_of_next: true,
            },
            Some(next),
        ) if number == next.number => {
            *checkpoint = next;
            folder.promote_next()
        }
        (LastCommit::Save { number: topic, .. }, _) if topic != checkpoint.number => {
            Err(CheckpointError::OtherSave {
                topic,
                folder: checkpoint.number,
            }
            .into())
        }
        (LastCommit::Forgotten, _) if checkpoint.number == 0 => Ok(()),
        (LastCommit::Forgotten | LastCommit::OfAnotherJob, Some(next))
            if next.number > checkpoint.number =>
        {
            Err(CheckpointError::SaveInDoubt.into())
        }
        _ => Ok(()),
    }
}

/// What the checkpoint has written to one of the job's outputs.
fn state_of<'a>(checkpoint: &'a Checkpoint, job: &Job, location: &str) -> Option<&'a SinkState> {
    match Some(location) {
        given if given == job.outputs.location.as_deref() => Some(&checkpoint.output),
        given if given == job.outputs.late.as_deref() => checkpoint.late.as_ref(),
        _ => checkpoint.bad_rows.get(location),
    }
}
