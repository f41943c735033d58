//! The types of the options for reading, and how each is read from text.
//!
//! The command and Python give every option as text. [`FromText`] parses it, and says what is allowed, for the message
//! if that fails.

use std::hash::Hash;

use crate::spec::Takes;

/// What becomes of a local time that a clock change skips or repeats.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Default, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub enum ClockChange {
    /// It is an error.
    #[default]
    Error,
    /// It is the earlier of the two instants that it could mean.
    Earlier,
    /// It is the later of the two.
    Later,
    /// In a repeated hour, rows are in summer time until the clock steps back. It is an error if it never does.
    InOrder,
}

/// What becomes of a cell in a join's time column that is no time, such as `Pending` or `Total`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum BadTimes {
    /// It is an error.
    #[default]
    Error,
    /// Its row is [`Invalid`](crate::Status::Invalid). The column is then text, as it was typed.
    Invalid,
}

pub(crate) trait FromText: Sized {
    const TAKES: Takes;
    /// Completes "it must be".
    const ALLOWED: &str;

    fn from_text(text: &str) -> Option<Self>;
}

impl FromText for bool {
    const TAKES: Takes = Takes::Nothing;
    const ALLOWED: &str = "true or false";

    fn from_text(text: &str) -> Option<Self> {
        text.to_lowercase().parse().ok()
    }
}

impl FromText for char {
    const TAKES: Takes = Takes::One("CHAR");
    const ALLOWED: &str = "one character";

    fn from_text(text: &str) -> Option<Self> {
        match text {
            "tab" | "\\t" => Some('\t'),
            "space" => Some(' '),
            _ => text.parse().ok(),
        }
    }
}

impl FromText for usize {
    const TAKES: Takes = Takes::One("N");
    const ALLOWED: &str = "a number of lines";

    fn from_text(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl FromText for ClockChange {
    const TAKES: Takes = Takes::One("WORD");
    const ALLOWED: &str = "error, earlier, later or in-order";

    fn from_text(text: &str) -> Option<Self> {
        match text {
            "error" => Some(Self::Error),
            "earlier" => Some(Self::Earlier),
            "later" => Some(Self::Later),
            "in-order" | "in_order" => Some(Self::InOrder),
            _ => None,
        }
    }
}

impl FromText for BadTimes {
    const TAKES: Takes = Takes::One("WORD");
    const ALLOWED: &str = "error or invalid";

    fn from_text(text: &str) -> Option<Self> {
        match text {
            "error" => Some(Self::Error),
            "invalid" => Some(Self::Invalid),
            _ => None,
        }
    }
}

/// One column's step to a wider type, which a job can refuse.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TypeChange {
    pub column: String,
    /// What it then holds, in words. `None` if the column is new.
    pub to: Option<String>,
}
