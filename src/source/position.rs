//! Where a source starts, and where its reading stands.
//!
//! A checkpoint stores a [`Position`] and a [`Sample`] for each input, so the types here that derive `Serialize` are
//! part of its format. Their fields must keep their names and their meaning.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::schema::parse::clock_order::ClockOrder;
use super::store::known_file::KnownFile;
use crate::error::lock;

/// Which of its job's runs opens a source.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Turn {
    /// The job keeps no checkpoint, so nothing needs to be found again.
    #[default]
    Only,
    /// The end of an input that grows is a pause.
    OneOfMany,
    /// Nothing more will be added to the input, so it is read to its very end.
    Last,
}

/// Where to open a source. The default is the beginning, for a job that never saves.
#[derive(Debug, Clone, Default)]
pub(crate) struct Start {
    pub turn: Turn,
    /// Where an earlier run stopped.
    pub position: Option<Position>,
    /// What the first run took the types from.
    pub sample: Option<Sample>,
}

/// The place in an input after some row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Position {
    /// An input that must stay as it is. Each run reads it anew, and the join skips the rows that it has had.
    Whole { files: Vec<KnownFile> },
    /// Files that are read in the order of their names, and may gain more.
    Files {
        /// Those that are read to their end, and were still there.
        done: Vec<KnownFile>,
        current: KnownFile,
        place: FilePlace,
    },
    /// A topic, with the next offset of each partition.
    Topic { name: String, offsets: Vec<i64> },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FilePlace {
    /// How many of the file's rows have been read.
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

    pub fn mark(&self, rows: u64, mark: Mark) {
        let mut marks = lock(&self.0);
        debug_assert!(marks.back().is_none_or(|(last, _)| *last <= rows));
        marks.push_back((rows, mark));
    }

    /// The last mark within so many rows, and the rows beyond it. It forgets the earlier ones.
    pub fn at(&self, rows: u64) -> (Mark, u64) {
        let mut marks = lock(&self.0);
        while marks.get(1).is_some_and(|(next, _)| *next <= rows) {
            marks.pop_front();
        }
        (marks[0].1.clone(), rows - marks[0].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trail_gives_the_last_mark_that_the_join_has_passed() {
        let trail = Trail::starting_at("start");
        trail.mark(10, "first batch");
        trail.mark(25, "second batch");
        assert_eq!(trail.at(9), ("start", 9));
        assert_eq!(trail.at(10), ("first batch", 0));
        assert_eq!(trail.at(30), ("second batch", 5));
        assert_eq!(lock(&trail.0).len(), 1);
    }
}
