//! A file of dates, as the command and Python take it for `holidays`.
//!
//! The join only ever gets the dates, so a cluster and a checkpoint need no file. In the file, each line has one
//! date, and whatever stands beside it, such as the holiday's name, is passed over.

use std::path::Path;

use datafusion::common::{Result, exec_err};

use crate::columnar::holiday_in;
use crate::source::cannot_read;

/// Whether a value is a list of dates, be they right or wrong, and so names no file.
fn is_list(given: &str) -> bool {
    !given.contains(char::is_alphabetic) && !Path::new(given).exists()
}

/// The dates in one value: a list of them, or the name of a file.
///
/// # Errors
///
/// If the file cannot be read, or a line of it has no date.
pub fn dates_in(given: &str) -> Result<Vec<String>> {
    if is_list(given) {
        return Ok(vec![given.to_owned()]);
    }
    let bytes = std::fs::read(given).map_err(|error| cannot_read(given, error))?;
    // Only the dates are read, so the encoding of any names does not matter.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n");

    let (mut dates, mut may_be_header) = (Vec::new(), true);
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        let (line, _comment) = line.split_once('#').unwrap_or((line, ""));
        let cells = line.split([',', ';', '\t', '|', ' ', '"', '\'']);
        let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
        if cells.is_empty() {
            continue;
        }
        let is_header =
            std::mem::take(&mut may_be_header) && !line.contains(|own: char| own.is_ascii_digit());
        // Eight digits would pass for a date, and may be anything.
        let is_date = |cell: &&str| cell.contains('-') && holiday_in(cell).is_some();
        match Vec::from_iter(cells.into_iter().filter(is_date))[..] {
            [] if is_header => {}
            [date] => dates.push(date.to_owned()),
            ref others => {
                let shown: String = line.chars().take(60).collect();
                let has = if others.is_empty() {
                    "no date"
                } else {
                    "several dates"
                };
                return exec_err!(
                    "`holidays` {given}, line {number}: '{}' has {has}; write one on each line, as 2026-12-25",
                    shown.escape_debug()
                );
            }
        }
    }
    // An empty file is more likely a failed export than a calendar without holidays.
    if dates.is_empty() {
        return exec_err!(
            "`holidays` {given} has no dates; write one on each line, as 2026-12-25, or leave it out"
        );
    }
    Ok(dates)
}
