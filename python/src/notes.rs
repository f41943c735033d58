//! What a user may not expect of a join goes to the package's logger, as a file's notes do.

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
