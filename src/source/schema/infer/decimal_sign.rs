//! The decimal sign of a table: columns that fit both follow those that fit only one.
//!
//! `1.500` is one and a half, or fifteen hundred. If another column has `12,50`, that settles it. Where nothing does,
//! the sign that is usual for the delimiter is taken, with a warning.

use super::as_numbers::{Fits, Marked};
use crate::source::schema::guess::Guess;
use crate::source::schema::problem::excerpt;

const TOPIC: &str = "decimal sign";
const SAY_WHICH: &str = "name the decimal sign with `decimal`";

pub(crate) struct DecimalSign<'a> {
    /// A column that fits only the point, and one that proves the comma.
    point: Option<&'a str>,
    comma: Option<&'a str>,
    /// The sign that files with this delimiter mostly have.
    usual: Option<u8>,
}

impl<'a> DecimalSign<'a> {
    pub fn of(
        columns: impl Iterator<Item = (&'a str, Marked<'a>)> + Clone,
        delimiter: Option<u8>,
    ) -> Self {
        let proof = |proves: fn(Marked) -> bool| {
            columns
                .clone()
                .find(|(_, numbers)| proves(*numbers))
                .map(|(name, _)| name)
        };
        Self {
            point: proof(|numbers| numbers.fits == Fits::Point),
            comma: proof(|numbers| numbers.fits == Fits::Comma && numbers.has_comma),
            usual: match delimiter {
                Some(b',') => Some(b'.'),
                Some(b';') => Some(b','),
                _ => None,
            },
        }
    }

    fn proved(&self) -> Option<u8> {
        self.point.map(|_| b'.').xor(self.comma.map(|_| b','))
    }

    /// `None` if the column is better left as text.
    pub fn mark_for(&self, numbers: Option<Marked>) -> Option<u8> {
        match numbers {
            Some(Marked {
                fits: Fits::Point, ..
            }) => Some(b'.'),
            Some(Marked {
                fits: Fits::Comma, ..
            }) => Some(b','),
            Some(Marked {
                has_comma: true, ..
            }) => self.proved().or((self.usual != Some(b'.')).then_some(b',')),
            Some(_) => self.proved().or(Some(b'.')),
            None => Some(b'.'),
        }
    }

    /// For a column that is declared to hold numbers, but has shown no sign.
    pub fn default_mark(&self) -> u8 {
        self.proved().unwrap_or(b'.')
    }

    /// About a column that is read as numbers.
    pub fn guess(&self, column: &str, numbers: Marked) -> Option<Guess> {
        let mark = self.mark_for(Some(numbers))?;
        let sign = if mark == b',' { "comma" } else { "point" };
        let finding = format!(
            "numbers like '{}' in column '{}' are read with a decimal {sign}",
            numbers.example,
            excerpt(column.as_bytes())
        );
        let is_plain_reading = mark == b'.' && !numbers.has_comma;
        let doubt = match (numbers.fits, self.point, self.proved()) {
            (Fits::Point, ..) => return None,
            (Fits::Comma, Some(other), _) => {
                format!("though column '{}' has points", excerpt(other.as_bytes()))
            }
            (Fits::Both, _, Some(_)) if is_plain_reading => return None,
            (Fits::Both, _, None)
                if is_plain_reading && self.usual != Some(b',') && self.comma.is_none() =>
            {
                return None;
            }
            (_, _, None) => "which no cell proves".to_owned(),
            (Fits::Both, ..) if self.usual.is_some_and(|usual| usual != mark) => {
                "as other columns are".to_owned()
            }
            _ => return Some(Guess::note(TOPIC, finding, "`decimal` says so outright")),
        };
        Some(Guess::warning(
            TOPIC,
            format!("{finding}, {doubt}"),
            SAY_WHICH,
        ))
    }
}
