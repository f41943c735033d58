//! Lines for standard error.

use std::io::Write;

use crate::sink::printable;

/// Data in the text cannot command the terminal, and a closed stream is no failure.
pub(crate) fn note(text: &str) {
    _ = writeln!(
        std::io::stderr(),
        "{}",
        text.lines().map(printable).collect::<Vec<_>>().join("\n")
    );
}
