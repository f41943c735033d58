//! Parquet files as a source, scanned by DataFusion.
//!
//! DataFusion's listing table would look for the files itself, and passes over those that lie in subfolders or whose
//! folders do not fit its partition columns. This one reads the files it is given.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Result, ScalarValue, Statistics};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use super::codes::reading_wide_codes;
use super::file::ParquetFile;
use crate::exec::off_runtime;
use crate::source::error::cannot_read;
use crate::source::schema::record::CELL_BYTES;
use crate::source::schema::widen::folder_value;
use crate::source::store::fingerprint::CHANGED;
use crate::source::store::listing::DataFile;
use crate::source::table::{Scan, Source};

/// Large rows are read in smaller batches, of about this size.
const BATCH_BYTES: usize = 2 << 20;

/// All of a table but its schema, in a form that can be sent to a cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ParquetFiles {
    pub(super) store: String,
    pub(super) files: Vec<ParquetFile>,
    /// The schema's columns from here on come from the folders' names.
    pub(super) own_columns: usize,
    pub(super) rows: usize,
    /// The average size of a row, in the row group where that is greatest.
    pub(super) row_bytes: usize,
    /// The unit of INT96 times, as DataFusion's option `coerce_int96` names it.
    pub(super) int96_unit: Option<String>,
    /// The columns that a scan must refuse, and why.
    pub(super) unreadable: BTreeMap<usize, String>,
}

#[derive(Debug, Clone)]
pub(crate) struct ParquetTable {
    pub files: ParquetFiles,
    pub(super) schema: SchemaRef,
    /// The files, if this process opened them on its own disk.
    pub(super) local: Vec<DataFile>,
    /// The rows of each row group, if this process read the footers.
    pub(super) group_rows: Vec<usize>,
    /// For a table of one file: the row groups to read, if not all.
    pub(super) access: Option<ParquetAccessPlan>,
}

pub(crate) fn parquet_format(session: &dyn Session) -> ParquetFormat {
    ParquetFormat::new().with_options(session.default_table_options().parquet)
}

impl ParquetTable {
    pub fn new(files: ParquetFiles, schema: SchemaRef) -> Self {
        Self {
            files,
            schema,
            local: Vec::new(),
            group_rows: Vec::new(),
            access: None,
        }
    }

    /// A table of one file, with only these of its row groups.
    pub(super) fn with_row_groups(self, kept: Range<usize>) -> Self {
        debug_assert_eq!(self.files.files.len(), 1);
        let mut access = ParquetAccessPlan::new_all(self.group_rows.len());
        (0..access.len())
            .filter(|group| !kept.contains(group))
            .for_each(|group| access.skip(group));
        Self {
            access: Some(access),
            ..self
        }
    }

    /// A table of one file, without the row groups that lie within its first `rows`. It lowers `rows` by theirs.
    pub(crate) fn without_row_groups_within(&self, rows: &mut usize) -> Self {
        let mut first = 0;
        while let Some(rest) = self
            .group_rows
            .get(first)
            .and_then(|group| rows.checked_sub(*group))
        {
            (*rows, first) = (rest, first + 1);
        }
        self.clone().with_row_groups(first..usize::MAX)
    }

    /// No other process can count on a temporary copy.
    #[cfg(feature = "cluster")]
    pub fn is_temporary(&self) -> bool {
        self.local.iter().any(|file| file.copy.is_some())
    }

    /// The footers are remembered, and would be applied to whatever the files hold now.
    fn check_unchanged(&self) -> Result<()> {
        let mut files = self.local.iter().zip(&self.files.files);
        match files.find(|(file, then)| !then.is_unchanged(file)) {
            Some((file, _)) => Err(cannot_read(&file.name, CHANGED)),
            None => Ok(()),
        }
    }

    /// Columns of NULLs or of few values take next to nothing in a file, but their full width in a batch.
    fn decoded_row_bytes(&self, read: &Schema) -> usize {
        let width = |field: &FieldRef| field.data_type().primitive_width().unwrap_or(CELL_BYTES);
        let widths: usize = read.fields().iter().map(width).sum();
        widths.max(self.files.row_bytes).max(1)
    }

    fn partitioned(
        &self,
        file: &ParquetFile,
        from_folders: &[FieldRef],
    ) -> Result<PartitionedFile> {
        let value = |field: &FieldRef| match folder_value(&file.partitions, field.name()) {
            Some(value) => ScalarValue::try_from_string(value.to_owned(), field.data_type()),
            None => ScalarValue::try_new_null(field.data_type()),
        };
        let mut partitioned = PartitionedFile::from(file.object()?);
        partitioned.partition_values = from_folders.iter().map(value).collect::<Result<_>>()?;
        Ok(match &self.access {
            Some(access) => partitioned.with_extension(access.clone()),
            None => partitioned,
        })
    }
}

#[async_trait]
impl Source for ParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn description(&self) -> String {
        "Parquet".to_owned()
    }

    async fn scan(self: Arc<Self>, scan: Scan<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let own = Arc::clone(&self);
        off_runtime(move || own.check_unchanged()).await?;
        let table = &self.files;
        if let Some(reason) = scan
            .columns
            .iter()
            .find_map(|place| table.unreadable.get(place))
        {
            return Err(DataFusionError::Execution(reason.clone()));
        }

        let (own, from_folders) = self.schema.fields().split_at(table.own_columns);
        let files = table
            .files
            .iter()
            .map(|file| self.partitioned(file, from_folders));
        let files = FileGroup::new(files.collect::<Result<_>>()?);
        let columns = TableSchema::builder(Arc::new(Schema::new(own.to_vec())))
            .with_table_partition_cols(from_folders.to_vec());
        let format = parquet_format(scan.session).with_coerce_int96(table.int96_unit.clone());
        let source = format.file_source(columns.build());
        let settings = scan.session.config();
        let batch_size = BATCH_BYTES.div_ceil(self.decoded_row_bytes(&scan.schema));
        let statistics =
            Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(table.rows));
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::parse(&table.store)?, source)
            .with_file_groups(files.split_files(settings.target_partitions()))
            .with_statistics(statistics)
            .with_batch_size(Some(batch_size.min(settings.batch_size())))
            .with_projection_indices(Some(scan.columns))?
            .with_limit(scan.limit);
        let plan = format
            .create_physical_plan(scan.session, config.build())
            .await?;
        Ok(reading_wide_codes(&plan).unwrap_or(plan))
    }
}
