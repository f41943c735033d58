//! The native half of the Python package. `timejoin/` holds what users call.

mod arrow_stream;
mod errors;
mod feed;
mod joiner;
mod location;
mod query;
mod row_order;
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
    module.add_class::<query::Running>()?;
    module.add_function(wrap_pyfunction!(query::join, module)?)?;
    module.add_function(wrap_pyfunction!(query::start, module)?)?;
    module.add_function(wrap_pyfunction!(query::sql, module)?)
}
