//! A row of text as its readers hand it on.

pub(crate) const MOST_COLUMNS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Text of unknown type. Empty, it is NULL.
    Plain,
    /// `""`: empty text in a column that is declared as text, and NULL in any other.
    EmptyText,
    JsonString,
    JsonNested,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Cell {
    pub start: usize,
    pub end: usize,
    pub form: Form,
}

impl Cell {
    pub const NULL: Self = Self {
        start: 0,
        end: 0,
        form: Form::Plain,
    };

    pub fn is_null(self) -> bool {
        self.start == self.end && matches!(self.form, Form::Plain | Form::EmptyText)
    }
}

pub(crate) struct Record<'a> {
    pub text: &'a [u8],
    /// One for each name.
    pub cells: &'a [Cell],
    /// Within an input, names are only ever added.
    pub names: &'a [String],
    pub line: usize,
}

pub(crate) enum Next<'a> {
    Row(Record<'a>),
    /// A row that cannot be split into the table's cells, and a message that says where and why. The next follows it.
    Bad(String),
    /// The next row is not all in the buffer, and reading more may have to wait.
    NeedsMore,
    End,
}

/// A cell or a row as a message shows it: short, and without control characters.
pub(crate) fn excerpt(text: &[u8]) -> String {
    let shown = String::from_utf8_lossy(&text[..text.len().min(80)]);
    let shown: String = shown
        .trim()
        .chars()
        .map(|c| {
            if c.is_control() {
                c.escape_debug().to_string()
            } else {
                c.into()
            }
        })
        .collect();
    if text.len() > 80 {
        shown + "…"
    } else {
        shown
    }
}

pub(crate) fn bad_cell(place: &str, column: &str, cell: &[u8], problem: &str) -> String {
    format!(
        "{place}, column '{}': '{}' {problem}",
        excerpt(column.as_bytes()),
        excerpt(cell)
    )
}
