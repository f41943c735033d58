//! Where the reading of an input stands. These types are part of a checkpoint's stored format.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::schema::parse::clock_order::ClockOrder;
use super::store::known_file::KnownFile;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InputPosition {
    /// Each run reads it anew.
    Whole { files: Vec<KnownFile> },
    Files {
        /// Those that are read to their end, and were still there.
        done: Vec<KnownFile>,
        current: KnownFile,
        place: FilePlace,
    },
    /// With the next offset of each partition.
    Topic { name: String, offsets: Vec<i64> },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FilePlace {
    /// Those of the file that have been read.
    pub rows: u64,
    /// `None` in a typed file, and at the start of one of text.
    pub text: Option<TextPlace>,
    /// For `clock_change` in-order, by column.
    pub clocks: Vec<(String, ClockOrder)>,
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

/// What the first run took the types from.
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

/// A source runs ahead of the join. It notes where it stood after so many rows, for the join to look up.
#[derive(Debug)]
pub(crate) struct Trail<Mark>(Mutex<VecDeque<(u64, Mark)>>);

impl<Mark: Clone> Trail<Mark> {
    pub fn starting_at(mark: Mark) -> Self {
        Self(Mutex::new([(0, mark)].into()))
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(u64, Mark)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mark(&self, rows: u64, mark: Mark) {
        self.lock().push_back((rows, mark));
    }

    /// The last mark within so many rows, and the rows beyond it. It forgets the earlier ones.
    pub fn at(&self, rows: u64) -> (Mark, u64) {
        let mut marks = self.lock();
        while marks.get(1).is_some_and(|(next, _)| *next <= rows) {
            marks.pop_front();
        }
        (marks[0].1.clone(), rows - marks[0].0)
    }
}

/// A place in one of the files that a run has still to read.
#[derive(Debug, Clone)]
pub(crate) struct Bookmark {
    pub file: usize,
    pub place: FilePlace,
}

/// Gives the position after so many rows of this run, for each of an input's partitions.
pub(crate) type Locate = Box<dyn Fn(&[u64]) -> InputPosition + Send + Sync>;
