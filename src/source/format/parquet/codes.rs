//! Reads a Parquet file's dictionary columns with wide codes, whatever its footer asks for.
//!
//! A writer notes the codes of its first batch, and may put the values of many dictionaries in one
//! row group. The reader would then overflow those codes, and panic.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{
    ARROW_SCHEMA_META_KEY, encode_arrow_schema, parquet_to_arrow_schema,
};
use datafusion::parquet::errors::Result as ParquetResult;
use datafusion::parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataBuilder,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::columnar::{retyped, with_wide_codes};

/// `None` if the plan is no scan of Parquet.
pub(crate) fn reading_wide_codes(scan: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
    let (config, source) = scan
        .downcast_ref::<DataSourceExec>()?
        .downcast_to_file_source::<ParquetSource>()?;
    let readers = Arc::new(WideCodes(Arc::clone(source.parquet_file_reader_factory()?)));
    let source = Arc::new(source.clone().with_parquet_file_reader_factory(readers));
    Some(DataSourceExec::from_data_source(
        FileScanConfigBuilder::from(config.clone())
            .with_source(source)
            .build(),
    ))
}

#[derive(Debug)]
struct WideCodes<T>(T);

impl ParquetFileReaderFactory for WideCodes<Arc<dyn ParquetFileReaderFactory>> {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        footer_size: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(WideCodes(self.0.create_reader(
            partition,
            file,
            footer_size,
            metrics,
        )?)))
    }
}

impl AsyncFileReader for WideCodes<Box<dyn AsyncFileReader + Send>> {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.0.get_bytes(range)
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        self.0.get_byte_ranges(ranges)
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        self.0
            .get_metadata(options)
            .map(|footer| widened(footer?))
            .boxed()
    }
}

fn widened(footer: Arc<ParquetMetaData>) -> ParquetResult<Arc<ParquetMetaData>> {
    let file = footer.file_metadata();
    let noted = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata())?;
    let wide = retyped(&noted, with_wide_codes);
    if wide.fields() == noted.fields() {
        return Ok(footer);
    }

    let note = KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&wide));
    let file = FileMetaData::new(
        file.version(),
        file.num_rows(),
        file.created_by().map(str::to_owned),
        Some(vec![note]),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(Arc::new(
        ParquetMetaDataBuilder::new(file)
            .set_row_groups(footer.row_groups().to_vec())
            .build(),
    ))
}
