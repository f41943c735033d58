//! The native half of the Python package. `timejoin/` holds what users call.
//!
//! It only converts between Python and the crate's `binding` module, and waits for that module's work.

mod arrow_stream;
mod call;
mod command;
mod errors;
mod feed;
mod input;
mod job;
mod joiner;
mod listener;
mod options;
mod positions;
mod provider;
mod stream;
mod waiting;

use datafusion_timejoin::cli::Allocator;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[pymodule]
fn _timejoin(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DATAFUSION_MAJOR", datafusion_ffi::version())?;
    module.add_class::<arrow_stream::Batches>()?;
    module.add_class::<call::Call>()?;
    module.add_class::<call::Names>()?;
    module.add_class::<feed::Feed>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<joiner::Joiner>()?;
    module.add_class::<listener::Listener>()?;
    module.add_class::<listener::Report>()?;
    module.add_class::<options::Entry>()?;
    module.add_class::<positions::Joined>()?;
    module.add_class::<stream::Running>()?;
    module.add_function(wrap_pyfunction!(arrow_stream::take_column, module)?)?;
    module.add_function(wrap_pyfunction!(command::command, module)?)?;
    module.add_function(wrap_pyfunction!(job::inspect, module)?)?;
    module.add_function(wrap_pyfunction!(job::sql_job, module)?)?;
    module.add_function(wrap_pyfunction!(job::tables_read_by, module)?)?;
    module.add_function(wrap_pyfunction!(options::holidays_in, module)?)?;
    module.add_function(wrap_pyfunction!(options::options_for_reading, module)?)?;
    module.add_function(wrap_pyfunction!(options::options_of_joins, module)?)?;
    module.add_function(wrap_pyfunction!(provider::table_provider, module)?)
}
