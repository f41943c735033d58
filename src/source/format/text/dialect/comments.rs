//! Which lines are comments.
//!
//! The user can name the mark, or say that there is none. Otherwise a line that starts with `#` may be a comment or a
//! row, and the reader tells the user when it has dropped one among the rows.

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Comments {
    None,
    Given(String),
    /// A line that starts with `# `, or with `#` if it is not as wide as the table. `#12` may be a key.
    Guessed,
}

impl Comments {
    pub fn of(option: Option<&str>) -> Self {
        match option {
            None => Self::Guessed,
            Some("none" | "") => Self::None,
            Some(prefix) => Self::Given(prefix.to_owned()),
        }
    }

    /// Whether the line at the start of `text` is a comment whatever its cells are.
    #[inline]
    pub fn marks(&self, text: &[u8]) -> bool {
        match self {
            Self::None => false,
            Self::Given(prefix) => text.starts_with(prefix.as_bytes()),
            Self::Guessed => matches!(text, [b'#', b' ' | b'#' | b'\r' | b'\n', ..]),
        }
    }

    /// Every comment starts with this.
    pub fn first_byte(&self) -> Option<u8> {
        match self {
            Self::None => None,
            Self::Given(prefix) => prefix.bytes().next(),
            Self::Guessed => Some(b'#'),
        }
    }

    pub fn without_mark<'a>(&self, comment: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Given(prefix) => &comment[prefix.len()..],
            _ => &comment[comment.iter().take_while(|byte| **byte == b'#').count()..],
        }
    }
}
