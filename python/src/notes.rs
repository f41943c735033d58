//! What a user may not expect of a join goes to the package's logger, as a file's notes do, or is a warning.

use datafusion_timejoin::JoinCounts;
use pyo3::prelude::*;

pub fn tell<'a>(py: Python<'_>, notes: impl IntoIterator<Item = &'a str>) -> PyResult<()> {
    for note in notes {
        let logger = py
            .import("logging")?
            .call_method1("getLogger", ("timejoin",))?;
        logger.call_method1("info", (note,))?;
    }
    Ok(())
}

/// For a join that has ended.
pub fn warn_of_doubt(py: Python<'_>, counts: JoinCounts) -> PyResult<()> {
    for (side, strays) in [("A", counts.a.strays), ("B", counts.b.strays)] {
        if strays > 0 {
            let warning = format!(
                "{side} has stray rows, {strays} in all, far ahead of the rows around them. They join at their \
                 times, and make no other row late; `max_jump` says how far is too far"
            );
            py.import("timejoin._warnings")?
                .call_method1("warn", (warning,))?;
        }
    }
    if counts.b_runs_backwards {
        let warning = "B runs backwards in time, and has equal times for a key, of which the last row counts as the \
                       newest. If it has its newest row first, reverse the frame, or for a path give `newest_first`";
        py.import("timejoin._warnings")?
            .call_method1("warn", (warning,))?;
    }
    Ok(())
}
