//! The crate's errors as ordinary Python exceptions, and back.

use datafusion_timejoin::binding::{is_unreadable, is_without_files, message_of};
use datafusion_timejoin::datafusion::error::DataFusionError;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(timejoin._errors, NoFileMatches);

/// An exception on its way through a query, to be raised again as it was.
pub fn carry(error: PyErr) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub fn raise(py: Python<'_>, error: &DataFusionError) -> PyErr {
    let root = error.find_root();
    let message = message_of(error);
    match root {
        DataFusionError::External(inner) if let Some(original) = inner.downcast_ref::<PyErr>() => {
            original.clone_ref(py)
        }
        DataFusionError::ResourcesExhausted(_) => PyMemoryError::new_err(message),
        DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => {
            PyOSError::new_err(message)
        }
        _ if is_without_files(error) => NoFileMatches::new_err(message),
        _ if is_unreadable(error) => PyOSError::new_err(message),
        DataFusionError::Internal(_) | DataFusionError::ExecutionJoin(_) => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}
