//! A job's checkpoint at the start of a run: locked, settled after any crash, and checked against the job.
//!
//! Opening it changes nothing that a user would miss. The only write is to finish a save that a crash has cut off
//! after its output had committed it.

use std::io::Read;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::error::CheckpointError;
use super::folder::Folder;
use super::format::Checkpoint;
use super::rows_file::read_summaries;
use super::rows_file::{read_pending, read_waiting};
use crate::columnar::Position;
use crate::definition::TypedJoin;
use crate::engine::summaries_for;
use crate::exec::{Restored, StreamProgress, StreamSnapshot, WaitingBatches};
use crate::job::definition::{CheckpointOptions, FixedOptions, Job, Outputs};
use crate::job::query::first_edition::is_respelled;
use crate::sink::{LastCommit, Saves, SinkState, complete_commit, last_commit};
use crate::source::{KnownFile, Sample, SampleFacts, Start, Turn};
use crate::spec::{Direction, Edition, JoinKind, JoinSpec, PerSide, Side};

const WAY_ON: &str = "run it as it began, or start a new checkpoint";

pub(crate) struct Store {
    pub options: CheckpointOptions,
    pub(super) folder: Folder,
    /// `None` in the first run.
    pub(super) last: Option<Checkpoint>,
}

impl Store {
    /// `None` for a job that never saves.
    ///
    /// # Errors
    ///
    /// If the job cannot be resumed or is not the one that the folder holds, or if that is damaged or in use.
    pub fn open(job: &Job, spec: &JoinSpec) -> Result<Option<Self>> {
        let Some(options) = job.checkpoint.clone() else {
            return Ok(None);
        };
        check_is_resumable(job, spec)?;
        let folder = Folder::lock(&options.folder)?;
        let mut last = folder.current()?;
        if let Some(checkpoint) = &mut last {
            check_unchanged(checkpoint, spec.kind, &options.fixed)?;
            let location = job.outputs.location.as_deref();
            let committed = last_commit(
                location,
                &checkpoint.output.written,
                &job.outputs.kafka,
                options.every,
            )?;
            settle(&folder, checkpoint, committed)?;
            checkpoint.files().try_for_each(|file| folder.check(file))?;
        }
        Ok(Some(Self {
            options,
            folder,
            last,
        }))
    }

    pub fn is_finished(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.is_finished)
    }

    /// The rules for values that the job follows.
    pub fn edition(&self) -> Edition {
        self.last
            .as_ref()
            .map(|last| last.edition)
            .unwrap_or_default()
    }

    /// The fixed options that the job began with, and those of this run.
    pub fn fixed_options(&self) -> (&FixedOptions, &FixedOptions) {
        let now = &self.options.fixed;
        (self.last.as_ref().map_or(now, |last| &last.options), now)
    }

    /// Where to open an input.
    pub fn start_of(&self, side: Side) -> Result<Start> {
        let saved = self.last.as_ref().map(|last| &last.inputs[side]);
        let read = |(file, about): &(KnownFile, SampleFacts)| -> Result<_> {
            let (mut bytes, about) = (Vec::new(), about.clone());
            let read = self.folder.open(file)?.read_to_end(&mut bytes);
            read.map_err(|error| self.folder.damaged(file, error))?;
            Ok(Sample { bytes, about })
        };
        Ok(Start {
            turn: if self.options.finishes {
                Turn::Last
            } else {
                Turn::OneOfMany
            },
            position: saved.map(|saved| saved.position.clone()),
            sample: saved
                .and_then(|saved| saved.sample.as_ref())
                .map(read)
                .transpose()?,
        })
    }

    /// Where to open the output.
    pub fn saves(&self) -> Saves {
        Saves {
            every: self.options.every,
            earlier: self.last.as_ref().map(|last| last.output.clone()),
        }
    }

    pub fn late_state(&self) -> Option<SinkState> {
        self.last.as_ref()?.late.clone()
    }

    /// What the join goes on from. `schemas` are those of its inputs. `None` if no row has been read yet.
    pub(super) fn restore(
        &self,
        join: &TypedJoin,
        schemas: &PerSide<SchemaRef>,
    ) -> Result<Option<Restored>> {
        let Some(Checkpoint {
            clock: Some((order, tie)),
            inputs,
            ..
        }) = &self.last
        else {
            return Ok(None);
        };
        let streams = PerSide::try_from_fn(|side| -> Result<_> {
            let input = &inputs[side];
            let stream = |state: &StreamProgress| StreamSnapshot {
                state: *state,
                pending: Vec::new(),
            };
            let mut streams = Vec::from_iter(input.streams.iter().map(stream));
            if let Some(pending) = &input.pending {
                read_pending(
                    self.folder.open(&pending.file)?,
                    &schemas[side],
                    &input.location,
                    &mut streams,
                )?;
            }
            Ok(streams)
        })?;
        let waiting = PerSide::try_from_fn(|side| match &inputs[side].waiting {
            Some(rows) => read_waiting(
                self.folder.open(&rows.file)?,
                &schemas[side],
                &inputs[side].location,
            ),
            None => Ok(Box::new(std::iter::empty()) as WaitingBatches),
        })?;
        let clock = Position {
            order: *order,
            tie: *tie,
        };
        Ok(Some(Restored {
            clock,
            streams,
            waiting,
            summaries: inputs
                .b
                .summaries
                .as_ref()
                .map(|saved| summaries_for(join, &read_summaries(self.folder.open(&saved.file)?)?))
                .transpose()?,
        }))
    }

    /// For a finished job: takes the steps after the rename, in case a crash has cut its last save off there.
    pub fn complete_last_save(&self, outputs: &Outputs) -> Result<()> {
        let Some(last) = &self.last else {
            return Ok(());
        };
        let output = outputs.location.as_ref().zip(Some(&last.output));
        let late = outputs.late.as_ref().zip(last.late.as_ref());
        for (location, state) in output.into_iter().chain(late) {
            complete_commit(location, state)?;
        }
        self.folder.remove_all_but(last)
    }
}

/// A remote commit cannot be one step with the rename of a file, so a crash may fall between the two. Then the output
/// has the last word on which checkpoint counts.
fn settle(folder: &Folder, checkpoint: &mut Checkpoint, committed: LastCommit) -> Result<()> {
    match (committed, folder.next()) {
        (LastCommit::Remote(Some(number)), Some(next)) if number == next.number => {
            *checkpoint = next;
            folder.promote_next()
        }
        (LastCommit::Remote(Some(topic)), _) if topic != checkpoint.number => {
            Err(CheckpointError::OtherSave {
                topic,
                folder: checkpoint.number,
            }
            .into())
        }
        (LastCommit::Remote(None), Some(_)) if checkpoint.number > 0 => {
            Err(CheckpointError::SaveInDoubt.into())
        }
        _ => Ok(()),
    }
}

fn check_is_resumable(job: &Job, spec: &JoinSpec) -> Result<()> {
    if job.resources.cluster.is_some() {
        return plan_err!("`checkpoint` clashes with `cluster`");
    }
    if !spec.is_in_time_order() {
        return plan_err!(
            "`checkpoint` needs time order, and clashes with `order` stream and `arrival`"
        );
    }
    let direction = spec.direction;
    let grows = Side::BOTH.into_iter().any(|side| spec.streams(side));
    if grows && direction != Direction::Backward && spec.tolerance.is_none() {
        return plan_err!(
            "on an input that grows, `direction` {direction} needs a `tolerance`, or a row could wait for ever"
        );
    }
    Ok(())
}

fn check_unchanged(checkpoint: &Checkpoint, kind: JoinKind, now: &FixedOptions) -> Result<()> {
    let (join, then) = (&checkpoint.join, &checkpoint.options);
    if *join != kind.to_string() {
        return plan_err!("the join has changed: the checkpoint is of the {join} join; {WAY_ON}");
    }
    let has_changed = |name: &&String| {
        let (then, now) = (then.get(*name), now.get(*name));
        then != now && !(checkpoint.edition == Edition::First && is_respelled(name, then, now))
    };
    let Some(name) = then.keys().chain(now.keys()).find(has_changed) else {
        return Ok(());
    };
    let [then, now] =
        [then, now].map(
            |options| match options.get(name).map(|values| values.join(" ")) {
                None => "not given".into(),
                Some(values) if values.is_empty() || values == "true" => "given".into(),
                Some(values) => format!("'{values}'"),
            },
        );
    plan_err!("the options have changed: `{name}` was {then}, and is now {now}; {WAY_ON}")
}
