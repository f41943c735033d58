//! What the reader decided without being told, as data that every front end shows.
//!
//! A guess is a note where the data proves it, and a warning where another reading is possible. Either names the option
//! that settles the matter.

use std::fmt;

use crate::spec::{in_backticks, with_options};

/// Something about a file that the reader decided by itself, and the option that overrides it.
///
/// It prints as one line, such as ``bank.csv: the text is read as windows-1252; `encoding` names another``.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guess {
    pub(super) file: String,
    /// What it is about. Files of one table that agree on this share a guess.
    pub(super) topic: String,
    pub(super) finding: String,
    /// Names options in backticks, and holds no text from the file.
    advice: &'static str,
    /// The finding names options too. Any text from the file in it is in single quotes.
    finding_has_options: bool,
    is_warning: bool,
    pub(super) more_files: usize,
}

impl Guess {
    pub(crate) fn note(topic: impl Into<String>, finding: String, advice: &'static str) -> Self {
        Self {
            file: String::new(),
            topic: topic.into(),
            finding,
            advice,
            finding_has_options: false,
            is_warning: false,
            more_files: 0,
        }
    }

    pub(crate) fn warning(topic: impl Into<String>, finding: String, advice: &'static str) -> Self {
        Self {
            is_warning: true,
            ..Self::note(topic, finding, advice)
        }
    }

    pub(crate) fn warning_with_options(
        topic: String,
        finding: String,
        advice: &'static str,
    ) -> Self {
        Self {
            finding_has_options: true,
            ..Self::warning(topic, finding, advice)
        }
    }

    /// The file or table that it is about.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Whether another reading is possible. If not, the data proves the guess, and it is a mere note.
    pub fn is_warning(&self) -> bool {
        self.is_warning
    }

    /// The line, with each option as `spell` writes it.
    pub(crate) fn spelled(&self, spell: impl Fn(&str) -> String) -> String {
        let others = if self.more_files > 0 {
            format!(" (and {} more)", self.more_files)
        } else {
            "".into()
        };
        let finding = match self.finding_has_options {
            true => &with_options(&self.finding, &spell),
            false => &self.finding,
        };
        format!(
            "{}{others}: {finding}; {}",
            self.file,
            with_options(self.advice, spell)
        )
    }

    /// With the word for its level before it.
    pub(crate) fn as_line(&self, spell: fn(&str) -> String) -> String {
        let level = if self.is_warning() { "warning" } else { "note" };
        format!("{level}: {}", self.spelled(spell))
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(in_backticks))
    }
}
