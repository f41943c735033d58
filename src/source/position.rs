//! Where a source starts, and where its reading stands.
//!
//! A checkpoint stores a [`Position`] for each input, so the types here that derive `Serialize` are part of its format.
//! Their fields must keep their names and their meaning.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::schema::parse::clock_order::ClockOrder;
use super::schema::report::Report;
use super::schema::saved_types::SavedTypes;
use super::schema::set_aside::SetAside;
use super::store::known_file::{Checksum, KnownFile};
use crate::error::lock;

/// What the end of an input with `sorted` or `lateness` means to a run.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Turn {
    /// There is no other run, so files are read as they are.
    #[default]
    Only,
    /// It is a pause.
    OneOfMany,
    /// The run waits there for more.
    Following,
    /// Nothing more will be added, so the input is read to its very end.
    Last,
}

/// Where to open a source. The default is the beginning, for a job that never saves.
#[derive(Debug, Clone, Default)]
pub(crate) struct Start {
    pub turn: Turn,
    /// The job keeps a checkpoint.
    pub is_saved: bool,
    /// Where an earlier run, or an earlier plan of this one, has stopped.
    pub position: Option<Position>,
    pub types: Option<SavedTypes>,
    /// What a checkpoint of format 1 has in place of the types. A source that is opened with it reads no row.
    pub sample: Option<Sample>,
    /// Rows that are gone are told, and are no error.
    pub accepts_gap: bool,
    /// The other side of the join reads the same input.
    pub is_second_reading: bool,
    /// The output's header is written once, so the first run should find as many columns as it can.
    pub fixes_header: bool,
    /// The job's own outputs, which are no rotated copies of its input, whatever their names.
    pub outputs: Vec<String>,
    pub report: Report,
}

/// The place in an input after some row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Position {
    /// An input that must stay as it is. Each run reads it anew, and the join skips the rows that it has had.
    Whole {
        files: Vec<KnownFile>,
    },
    Files(FilesPosition),
    /// A topic, with the next offset of each partition.
    Topic {
        name: String,
        /// Kafka's own, which a topic of the same name does not inherit.
        #[serde(default)]
        id: Option<String>,
        offsets: Vec<i64>,
    },
}

/// Files that may grow, be rotated, and be joined by others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FilesPosition {
    /// By their paths below the input's folder. For an input of one file, by what their names add to its own.
    pub files: BTreeMap<String, SeenFile>,
    /// The files that lay beside the input are among those. Format 1 did not keep them.
    pub knows_neighbours: bool,
    /// The columns of the last file that had a header.
    pub header: Vec<String>,
    /// For `clock_change` in-order, by column.
    pub clocks: Vec<(String, ClockOrder)>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One file that a job has seen. There may be very many, so what is usual is left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeenFile {
    /// As it is stored, by its ends, and about as far as it has been read.
    pub content: Checksum,
    /// Its plain bytes up to the end of the first row. Format 1 did not keep this.
    pub head: Option<Checksum>,
    /// What the system said of it then. While that stays the same, the file is not even opened.
    pub stamp: Option<String>,
    /// Its size, if it has been read to its end.
    pub read_bytes: Option<u64>,
    pub rows: u64,
    /// `None` in a typed file, and at the start of one of text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<TextPlace>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_compressed: bool,
    /// Its reading was broken off, and goes on before that of any other file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_under_way: bool,
    /// It is named like a rotated file, but is none of the job's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_passed_over: bool,
    /// The name that its own starts with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rotated_from: Option<String>,
}

impl SeenFile {
    pub fn unread(content: Checksum) -> Self {
        Self {
            content,
            head: None,
            stamp: None,
            read_bytes: None,
            rows: 0,
            text: None,
            is_compressed: false,
            is_under_way: false,
            is_passed_over: false,
            rotated_from: None,
        }
    }

    /// Whether none of its rows has been read.
    pub fn is_new(&self) -> bool {
        self.rows == 0 && self.text.is_none() && self.read_bytes.is_none()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TextPlace {
    /// Counted in UTF-8, without compression and any byte order mark.
    pub byte: u64,
    pub line: usize,
    /// The layout was found from so many of the file's first bytes.
    pub head_bytes: u64,
    /// `None` while all has been ASCII.
    pub encoding: Option<String>,
}

/// What the first run of a job in format 1 took the types from.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sample {
    /// The start of a text file, messages as JSON Lines, or an Arrow stream with just a schema.
    pub bytes: Vec<u8>,
    pub about: SampleFacts,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SampleFacts {
    /// The `column=value` folders of its file.
    pub folders: Vec<(String, String)>,
    /// It holds every row that the input will have.
    pub is_all: bool,
}

/// How far a source has come, with the bad rows that it has passed since it was last asked.
pub(crate) struct Progress {
    pub position: Position,
    pub set_aside: Vec<SetAside>,
}

/// A source runs ahead of the join. It notes each step with the count of its rows so far, and a save takes those steps
/// whose rows the join has had.
#[derive(Debug)]
pub(crate) struct Trail<Place, Step> {
    walked: Mutex<Walked<Place, Step>>,
    take: fn(&mut Place, Step),
    is_saved: bool,
}

#[derive(Debug)]
struct Walked<Place, Step> {
    place: Place,
    ahead: VecDeque<(u64, Step, SetAside)>,
}

impl<Place: Clone, Step> Trail<Place, Step> {
    /// A job that never saves asks only before a new plan, when the join has had every row. So it needs no steps kept.
    pub fn new(place: Place, take: fn(&mut Place, Step), is_saved: bool) -> Self {
        Self {
            walked: Mutex::new(Walked {
                place,
                ahead: VecDeque::new(),
            }),
            take,
            is_saved,
        }
    }

    pub fn mark(&self, rows: u64, step: Step, set_aside: SetAside) {
        let mut walked = lock(&self.walked);
        debug_assert!(walked.ahead.back().is_none_or(|(last, ..)| *last <= rows));
        match self.is_saved {
            true => walked.ahead.push_back((rows, step, set_aside)),
            false => (self.take)(&mut walked.place, step),
        }
    }

    /// The place after so many rows. The bad rows before it are added to `set_aside`.
    pub fn at(&self, rows: u64, set_aside: &mut Vec<SetAside>) -> Place {
        let mut walked = lock(&self.walked);
        while let Some((_, step, passed)) = walked.ahead.pop_front_if(|(next, ..)| *next <= rows) {
            (self.take)(&mut walked.place, step);
            set_aside.extend(Some(passed).filter(|passed| passed.count > 0));
        }
        walked.place.clone()
    }
}
