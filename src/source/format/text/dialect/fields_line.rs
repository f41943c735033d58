//! The `#Fields:` line of W3C logs, and the `#fields` line of Zeek's.
//!
//! Such a line looks like a comment, but it is the header. It may come again further down, which is an error only if it
//! then names other fields.

use super::sample::{Head, MOST_IDLE_LINES, Place};

/// The names, if the line gives any. They need not be separated as the rows are.
pub(crate) fn names_in(line: &[u8]) -> Option<Vec<String>> {
    let rest = line.strip_prefix(b"#Fields:").or(line
        .strip_prefix(b"#fields")
        .filter(|rest| rest.first().is_some_and(|byte| b": \t".contains(byte))))?;
    let text = String::from_utf8_lossy(rest.strip_prefix(b":").unwrap_or(rest).trim_ascii());
    let names: Vec<&str> = match ['\t', ',', ';', '|']
        .into_iter()
        .find(|separator| text.contains(*separator))
    {
        Some(separator) => text.split(separator).map(str::trim).collect(),
        None => text.split_whitespace().collect(),
    };
    (!names.is_empty()).then(|| names.into_iter().map(str::to_owned).collect())
}

pub(crate) struct FieldsLine {
    pub names: Vec<String>,
    pub line: usize,
    pub end: Place,
}

impl FieldsLine {
    /// Looks among the `#` lines at the start.
    pub fn find(head: Head, newline: u8) -> Option<Self> {
        let mut at = head.start;
        while at.line - head.start.line <= MOST_IDLE_LINES {
            let (line, end) = head.line_at(at, newline);
            let is_whole = !line.is_empty() && (head.ended || line.ends_with(&[newline]));
            if !is_whole || !matches!(line.trim_ascii(), [] | [b'#', ..]) {
                break;
            }
            if let Some(names) = names_in(line) {
                return Some(Self {
                    names,
                    line: at.line,
                    end,
                });
            }
            at = end;
        }
        None
    }
}
