//! Finds the cells of text that is separated by runs of spaces and tabs, which `csv-core` cannot split.
//!
//! Logs are written this way. A time such as `2026-03-27 13:05` has a space in it, and is still kept as one cell.

use crate::source::schema::parse::times;

/// The length of the cell at the start of `line`, if it is not in quotes.
pub(crate) fn word_len(line: &[u8], newline: u8, joins_times: bool) -> usize {
    let end_of = |from: usize| {
        from + line[from..]
            .iter()
            .take_while(|byte| ![b' ', b'\t', newline].contains(byte))
            .count()
    };
    let mut end = end_of(0);
    while line.get(end) == Some(&b' ') {
        let further = end_of(end + 1);
        let (cell, word) = (&line[..end], line[end + 1..further].trim_ascii_end());
        let is_log_stamp = matches!(
            (cell, word),
            ([b'[', b'0'..=b'9', ..], [b'+' | b'-', .., b']'])
        );
        // `GET` after a time is no zone.
        let is_time = || {
            !word.is_empty()
                && times::read(&line[..end + 1 + word.len()])
                    .is_some_and(|time| !time.has_abbreviation())
        };
        if !(is_log_stamp || (joins_times && is_time())) {
            break;
        }
        end = further;
    }
    end
}

/// The length of the cell that the quote at the start of `line` opens, with any text that clings to it.
pub(crate) fn quoted_len(line: &[u8], newline: u8) -> usize {
    let mut quotes = memchr::memchr_iter(line[0], line).skip(1).step_by(2);
    let after = quotes
        .find(|at| line.get(at + 1) != Some(&line[0]))
        .map_or(line.len(), |at| at + 1);
    after + word_len(&line[after..], newline, false)
}
