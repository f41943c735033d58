//! What `checkpoint.json` says. Every later release must read what this writes.

use std::collections::BTreeMap;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::source::{KnownFile, Position, SampleFacts};
use crate::spec::{Edition, PerSide};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// It counts the saves. Number 0 is saved before any row is read.
    pub number: u64,
    pub is_finished: bool,
    pub join: String,
    /// By their flags.
    pub options: BTreeMap<String, Vec<String>>,
    #[serde(default = "first_edition")]
    pub edition: Edition,
    pub inputs: PerSide<SavedInput>,
    /// Every row up to this tick, and there up to this stream's turn, has been joined.
    pub clock: Option<(i64, i64)>,
    pub pairs: usize,
    pub doubtful_pairs: Option<usize>,
    pub output: SavedOutput,
    pub late: Option<SavedOutput>,
}

fn first_edition() -> Edition {
    Edition::First
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedInput {
    /// Only for people.
    pub location: String,
    /// The same.
    pub watermark: Option<String>,
    pub position: Position,
    pub sample: Option<(KnownFile, SampleFacts)>,
    /// One for each partition of a topic, else one.
    pub streams: Vec<SavedStream>,
    pub counts: SavedCounts,
    pub waiting: Option<RowsFile>,
    pub pending: Option<RowsFile>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SavedStream {
    pub rows: u64,
    pub newest: i64,
    pub has_ended: bool,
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
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RowsFile {
    pub file: KnownFile,
    pub rows: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedOutput {
    pub format: String,
    pub written: Written,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Written {
    StandardOutput,
    File(KnownFile),
    Folder {
        files: u64,
        bytes: u64,
    },
    Topic {
        name: String,
        transactional_id: String,
    },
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

pub(crate) enum Unreadable {
    Newer(String),
    Damaged(String),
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

    pub(crate) fn from_json(json: &[u8]) -> Result<Self, Unreadable> {
        let damaged = |error: serde_json::Error| Unreadable::Damaged(error.to_string());
        let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
        if format > FORMAT {
            return Err(Unreadable::Newer(format!(
                "has format version {format}, from a newer timejoin; this one reads version {FORMAT}, so upgrade it"
            )));
        }
        let envelope: Envelope = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT || envelope.checksum != checksum(envelope.checkpoint) {
            return Err(Unreadable::Damaged("it does not match its checksum".into()));
        }
        serde_json::from_str(envelope.checkpoint.get()).map_err(damaged)
    }

    /// The files in the folder that it rests on.
    pub(crate) fn files(&self) -> impl Iterator<Item = &KnownFile> {
        self.inputs.iter().flat_map(|input| {
            let rows = [&input.waiting, &input.pending].into_iter().flatten();
            rows.map(|rows| &rows.file)
                .chain(input.sample.iter().map(|(file, _)| file))
        })
    }
}
