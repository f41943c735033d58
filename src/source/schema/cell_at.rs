//! Where in the input that is being read a column's cells are.

use super::record::{Form, Record};

#[derive(Debug, Clone)]
pub(crate) enum Source {
    Absent,
    Cell(usize),
    /// From the name of a folder.
    Constant(String),
}

impl Source {
    #[inline]
    pub fn cell<'a>(&'a self, record: &Record<'a>) -> (&'a [u8], Form) {
        match self {
            Self::Cell(at) => (
                &record.text[record.cells[*at].start..record.cells[*at].end],
                record.cells[*at].form,
            ),
            Self::Constant(text) => (text.as_bytes(), Form::Plain),
            Self::Absent => (&[], Form::Plain),
        }
    }
}
