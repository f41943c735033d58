//! The `timejoin` command, for the script that the wheel installs.

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// Returns the exit status.
#[pyfunction]
pub fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = datafusion_timejoin::cli::main(words);
        // A Rust program does this as it ends, and Python would not.
        _ = std::io::stdout().flush();
        status
    })
}
