//! Batches in and out through the Arrow PyCapsule interface, without a copy.

use std::ffi::CStr;
use std::sync::Arc;

use datafusion_timejoin::binding::{taken_in_chunks, without_notes};
use datafusion_timejoin::datafusion::arrow::array::{
    AsArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader,
};
use datafusion_timejoin::datafusion::arrow::compute::concat_batches;
use datafusion_timejoin::datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion_timejoin::datafusion::arrow::error::ArrowError;
use datafusion_timejoin::datafusion::arrow::ffi_stream::{
    ArrowArrayStreamReader, FFI_ArrowArrayStream,
};
use datafusion_timejoin::datafusion::common::Result;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::raise;

const CAPSULE: &CStr = c"arrow_array_stream";

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Batches {
    /// Rows for the caller, from at least one batch. The reader's notes on a column are not for other programs.
    pub fn of(batches: Vec<RecordBatch>) -> Result<Self> {
        let schema = Arc::new(without_notes(batches[0].schema_ref()));
        let batches = batches.into_iter().filter(|batch| batch.num_rows() > 0);
        Ok(Self {
            batches: batches
                .map(|batch| under(&schema, batch))
                .collect::<Result<_>>()?,
            schema,
        })
    }

    /// Reads anything with `__arrow_c_stream__` to its end.
    pub fn read(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = source.py();
        let failed =
            |error: ArrowError| PyValueError::new_err(format!("cannot read an input: {error}"));
        let capsule = source
            .call_method0("__arrow_c_stream__")?
            .cast_into::<PyCapsule>()?;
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
        Ok(Self {
            schema: reader.schema(),
            batches,
        })
    }
}

/// The same columns under a schema that may differ in its notes.
pub fn under(schema: &SchemaRef, batch: RecordBatch) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        batch.into_parts().1,
        &options,
    )?)
}

#[pymethods]
impl Batches {
    #[new]
    fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::read(source)
    }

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

/// The one column of `values` at the positions in the one column of `positions`, for types and sizes that pyarrow
/// cannot take.
#[pyfunction]
pub fn take_column(values: &Bound<'_, PyAny>, positions: &Bound<'_, PyAny>) -> PyResult<Batches> {
    let py = values.py();
    let (values, positions) = (Batches::read(values)?, Batches::read(positions)?);
    let taken = || -> Result<_> {
        let positions = concat_batches(&positions.schema, &positions.batches)?;
        let field = values.schema.field(0).clone().with_nullable(true);
        let schema = Arc::new(Schema::new(vec![field]));
        let batches = taken_in_chunks(
            &schema,
            &values.batches,
            Some(positions.column(0).as_primitive()),
        )?;
        Ok(Batches { schema, batches })
    };
    py.detach(taken).map_err(|error| raise(py, &error))
}
