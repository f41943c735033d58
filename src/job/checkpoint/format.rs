//! What `checkpoint.json` says. Every later release must read what this writes.
//!
//! The fields here, and those of the positions and the outputs' states that they hold, are format version 1. A new field
//! needs a default for the checkpoints that lack it, and any other change needs a new version.

use std::collections::BTreeMap;
use std::path::Path;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{CheckpointError, WRONG_CHECKSUM, damaged};
use crate::exec::{JoinCounts, SideCounts, StreamProgress};
use crate::sink::SinkState;
use crate::source::{KnownFile, Position, SampleFacts};
use crate::spec::{Edition, PerSide};

const FORMAT: u32 = 1;
/// The file that holds the checkpoint that counts.
pub(crate) const CURRENT: &str = "checkpoint.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// It counts the saves. Number 0 is saved before any row is read.
    pub number: u64,
    pub is_finished: bool,
    pub join: String,
    /// The options that are fixed, by the names of their flags.
    pub options: BTreeMap<String, Vec<String>>,
    #[serde(default = "first_edition")]
    pub edition: Edition,
    pub inputs: PerSide<SavedInput>,
    /// Every row up to this tick, and there up to this stream's turn, has been joined.
    pub clock: Option<(i64, i64)>,
    pub pairs: usize,
    pub doubtful_pairs: Option<usize>,
    pub output: SinkState,
    pub late: Option<SinkState>,
}

fn first_edition() -> Edition {
    Edition::First
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedInput {
    /// It is only shown. An input is known by its content, and so can move.
    pub location: String,
    /// It too is only shown.
    pub watermark: Option<String>,
    pub position: Position,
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

impl Checkpoint {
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
        if format != FORMAT || envelope.checksum != checksum(envelope.checkpoint) {
            return Err(damaged(serde::de::Error::custom(WRONG_CHECKSUM)));
        }
        serde_json::from_str(envelope.checkpoint.get()).map_err(damaged)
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
