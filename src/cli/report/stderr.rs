//! Lines for standard error.
//!
//! A message may quote a cell of the user's data, so control characters are escaped before it reaches the terminal. If
//! the stream is closed, the line is dropped, and the run goes on.

use std::io::Write;

use crate::sink::printable;

pub(crate) fn note(text: &str) {
    _ = writeln!(
        std::io::stderr(),
        "{}",
        text.lines().map(printable).collect::<Vec<_>>().join("\n")
    );
}
