//! The native half of the Python package. `timejoin/` holds what users call.

mod arrow_stream;
mod errors;
mod feed;
mod input;
mod job;
mod joiner;
mod location;
mod notes;
mod options;
mod positions;
mod sql;
mod stream;
mod waiting;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _timejoin(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<arrow_stream::Batches>()?;
    module.add_class::<feed::Feed>()?;
    module.add_class::<joiner::Joiner>()?;
    module.add_class::<location::Location>()?;
    module.add_class::<options::Entry>()?;
    module.add_class::<positions::FrameJoin>()?;
    module.add_class::<positions::Joined>()?;
    module.add_class::<stream::Running>()?;
    module.add_function(wrap_pyfunction!(arrow_stream::take_column, module)?)?;
    module.add_function(wrap_pyfunction!(job::run, module)?)?;
    module.add_function(wrap_pyfunction!(options::options_for_reading, module)?)?;
    module.add_function(wrap_pyfunction!(options::options_of_joins, module)?)?;
    module.add_function(wrap_pyfunction!(options::parse_size, module)?)?;
    module.add_function(wrap_pyfunction!(sql::sql, module)?)
}
