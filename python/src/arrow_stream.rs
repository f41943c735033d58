//! Batches in and out through the Arrow PyCapsule interface, without a copy.

use std::ffi::CStr;
use std::sync::Arc;

use datafusion_timejoin::datafusion::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use datafusion_timejoin::datafusion::arrow::datatypes::SchemaRef;
use datafusion_timejoin::datafusion::arrow::error::ArrowError;
use datafusion_timejoin::datafusion::arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use datafusion_timejoin::datafusion::common::Result;
use datafusion_timejoin::datafusion::physical_plan::collect;
use datafusion_timejoin::datafusion::prelude::DataFrame;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const CAPSULE: &CStr = c"arrow_array_stream";

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Batches {
    pub fn of(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }

    pub async fn collect(rows: DataFrame) -> Result<Self> {
        let (context, plan) = (Arc::new(rows.task_ctx()), rows.create_physical_plan().await?);
        Ok(Self { schema: plan.schema(), batches: collect(plan, context).await? })
    }

    /// Reads anything with `__arrow_c_stream__` to its end.
    pub fn read(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = source.py();
        let failed = |error: ArrowError| PyValueError::new_err(format!("cannot read an input: {error}"));
        let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let pointer = capsule.pointer_checked(Some(CAPSULE))?;
        // SAFETY: by the interface, a capsule of this name holds a valid stream. `from_raw` moves it out
        // and leaves a released one, which the capsule's destructor passes over. There is no safe way in.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let mut reader = ArrowArrayStreamReader::try_new(stream).map_err(failed)?;
        let mut batches = Vec::new();
        while let Some(batch) = py.detach(|| reader.next()) {
            py.check_signals()?;
            batches.push(batch.map_err(failed)?);
        }
        Ok(Self { schema: reader.schema(), batches })
    }
}

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own schema.
        drop(requested_schema);
        let Self { schema, batches } = self.clone();
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE)
    }
}
