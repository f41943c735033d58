//! The footers of the files in a Parquet scan.
//!
//! They are read before the scan runs, to check a file's claim to be sorted and to find its row groups. It goes through
//! the scan's own readers, so a footer that is cached is not fetched again.

use std::sync::Arc;

use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileScanConfig, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;

#[derive(Debug, Clone)]
pub(super) struct ParquetScan {
    pub config: FileScanConfig,
    /// Those of DataFusion's Parquet format cache the footers.
    readers: Option<Arc<dyn ParquetFileReaderFactory>>,
}

impl ParquetScan {
    pub fn of(plan: &dyn ExecutionPlan) -> Option<Self> {
        let (config, source) = plan
            .downcast_ref::<DataSourceExec>()?
            .downcast_to_file_source::<ParquetSource>()?;
        Some(Self {
            config: config.clone(),
            readers: source.parquet_file_reader_factory().cloned(),
        })
    }

    /// `None` if only the scan itself can read it, as with encryption. It also reports any damage.
    pub async fn footer(&self, file: &PartitionedFile) -> Option<Arc<ParquetMetaData>> {
        let reader = self.readers.as_ref()?.create_reader(
            0,
            file.clone(),
            file.metadata_size_hint,
            &ExecutionPlanMetricsSet::new(),
        );
        reader.ok()?.get_metadata(None).await.ok()
    }
}
