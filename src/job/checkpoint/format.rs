//! What `checkpoint.json` says. Every later release must read what this writes.
//!
//! The fields here, and those of the positions, the types and the outputs' states that they hold, are format version 2. A
//! new field needs a default for the checkpoints that lack it. Any other change needs a new version, and a step in
//! `migration`.

use std::collections::BTreeMap;
use std::path::Path;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{CheckpointError, WRONG_CHECKSUM, damaged};
use super::migration::from_format_1;
use crate::exec::{JoinCounts, SideCounts, StreamProgress};
use crate::job::header::HeaderColumn;
use crate::sink::SinkState;
use crate::source::SavedTypes;
use crate::source::{KnownFile, Position, SampleFacts};
use crate::spec::{Edition, PerSide};

const FORMAT: u32 = 2;
/// The file that holds the checkpoint that counts.
pub(crate) const CURRENT: &str = "checkpoint.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// It counts the saves. Number 0 is saved before any row is read.
    pub number: u64,
    pub is_finished: bool,
    pub join: String,
    /// What the job is, by the names of the flags.
    pub options: StoredOptions,
    #[serde(default = "first_edition")]
    pub edition: Edition,
    pub inputs: PerSide<SavedInput>,
    /// Every row up to this tick, and there up to this stream's turn, has been joined.
    pub clock: Option<(i64, i64)>,
    /// What the ticks count. `None` until a job of format 1 has been planned once more.
    pub ticks: Option<Ticks>,
    pub pairs: usize,
    pub doubtful_pairs: Option<usize>,
    #[serde(default)]
    pub was_hasty: bool,
    pub output: SinkState,
    /// If the output has one.
    pub header: Option<Vec<HeaderColumn>>,
    pub late: Option<SinkState>,
    pub late_header: Option<Vec<HeaderColumn>>,
    /// By their locations.
    #[serde(default)]
    pub bad_rows: BTreeMap<String, SinkState>,
}

pub(crate) type StoredOptions = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ticks {
    /// `None` while no time has had a type.
    pub of: Option<TimeKind>,
    /// A tick is ten to the minus this, of a second or of the times' own numbers.
    pub places: i32,
    /// The zone whose calendar tumbling windows follow, unless that is UTC.
    pub window_zone: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TimeKind {
    Instants,
    LocalTimes,
    TimesOfDay,
    Numbers,
}

fn first_edition() -> Edition {
    Edition::First
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedInput {
    /// It is only shown. An input is known by its content, and so can move.
    pub location: String,
    /// The table of the query that it is.
    pub table: String,
    /// It too is only shown.
    pub watermark: Option<String>,
    /// Only a run without a checkpoint can lack it, as for a pipe.
    pub position: Option<Position>,
    /// Of an input that grows. A finished job keeps none, since they may quote a cell.
    pub types: Option<SavedTypes>,
    /// What format 1 has in their place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<(KnownFile, SampleFacts)>,
    /// One for each partition of a topic, else one.
    pub streams: Vec<StreamProgress>,
    pub counts: SavedCounts,
    /// The rows that the join holds.
    pub waiting: Option<RowsFile>,
    /// The rows that are read, but have not had their turn.
    pub pending: Option<RowsFile>,
    /// For B of an aggregating join without a lower bound: one row for each key.
    pub summaries: Option<RowsFile>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SavedCounts {
    pub invalid: usize,
    pub late: usize,
    pub matched: usize,
    pub overflow: usize,
    pub unmatched: usize,
    /// The saved rows that have no status yet.
    pub waiting: usize,
    #[serde(default)]
    pub strays: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RowsFile {
    pub file: KnownFile,
    pub rows: usize,
}

/// It keeps its shape in every format, so that any release can say which one it has met.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// The CRC-32 of the text of `checkpoint`.
    checksum: u32,
    #[serde(borrow)]
    checkpoint: &'a RawValue,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

fn checksum(text: &RawValue) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(text.get().as_bytes());
    crc.sum()
}

impl SavedCounts {
    /// Adds the statuses that a join has given.
    pub fn add(&mut self, new: SideCounts) {
        self.invalid += new.invalid;
        self.late += new.late;
        self.matched += new.matched;
        self.overflow += new.overflow;
        self.unmatched += new.unmatched;
        self.strays += new.strays;
    }
}

impl Checkpoint {
    /// Adds the counts of a join that has gone on from it.
    pub(crate) fn add_counts(&mut self, new: JoinCounts) {
        self.pairs += new.pairs;
        self.was_hasty |= new.was_hasty;
        self.doubtful_pairs = new
            .doubtful_pairs
            .map(|pairs| pairs + self.doubtful_pairs.unwrap_or(0));
        for (input, new) in self.inputs.iter_mut().zip([new.a, new.b]) {
            input.counts.add(new);
            input.counts.waiting = (input.counts.waiting + new.rows).saturating_sub(new.decided());
        }
    }

    /// Its counts together with those of a join that has gone on from it.
    pub(crate) fn counts_with(&self, new: JoinCounts) -> JoinCounts {
        let mut later = self.clone();
        later.add_counts(new);
        later.counts()
    }

    pub(crate) fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let text = RawValue::from_string(serde_json::to_string_pretty(self)?)?;
        serde_json::to_vec(&Envelope {
            format: FORMAT,
            checksum: checksum(&text),
            checkpoint: &text,
        })
    }

    /// `folder` names it in errors.
    pub(crate) fn from_json(json: &[u8], folder: &Path) -> Result<Self> {
        let damaged = |error| damaged(folder, CURRENT, error);
        let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
        if format > FORMAT {
            let folder = folder.display().to_string();
            return Err(CheckpointError::Newer {
                folder,
                format,
                known: FORMAT,
            }
            .into());
        }
        let envelope: Envelope = serde_json::from_slice(json).map_err(damaged)?;
        if format == 0 || envelope.checksum != checksum(envelope.checkpoint) {
            return Err(damaged(serde::de::Error::custom(WRONG_CHECKSUM)));
        }
        let text = envelope.checkpoint.get();
        match format {
            1 => from_format_1(text).and_then(serde_json::from_value),
            _ => serde_json::from_str(text),
        }
        .map_err(damaged)
    }

    /// Of all runs together.
    pub(crate) fn counts(&self) -> JoinCounts {
        let PerSide { a, b } = self.inputs.each_ref().map(|input| {
            let SavedCounts {
                invalid,
                late,
                matched,
                overflow,
                unmatched,
                waiting,
                strays,
            } = input.counts;
            let rows = invalid + late + matched + overflow + unmatched + waiting;
            SideCounts {
                rows,
                invalid,
                late,
                matched,
                overflow,
                unmatched,
                strays,
            }
        });
        JoinCounts {
            pairs: self.pairs,
            doubtful_pairs: self.doubtful_pairs,
            b_runs_backwards: false,
            was_hasty: self.was_hasty,
            a,
            b,
        }
    }

    /// The files in the folder that it rests on.
    pub(crate) fn files(&self) -> impl Iterator<Item = &KnownFile> {
        self.inputs.iter().flat_map(|input| {
            let rows = [&input.waiting, &input.pending, &input.summaries]
                .into_iter()
                .flatten();
            rows.map(|rows| &rows.file)
                .chain(input.sample.iter().map(|(file, _)| file))
        })
    }
}
