//! Parquet files, local or remote, as a table.
//!
//! DataFusion's listing table would look for the files itself, and passes over those that lie in
//! subfolders or whose folders do not fit its partition columns. This one reads the files it is given.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef, TimeUnit};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Result, ScalarValue, Statistics};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::{Int96Coercer, ParquetFormat};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::datasource::physical_plan::parquet::{
    ParquetAccessPlan, transform_binary_to_string, transform_schema_to_view,
};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::codes::reading_wide_codes;
use super::columns::{OwnFile, unreadable_columns, with_orders};
use super::file::ParquetFile;
use super::int96;
use crate::columnar::{CATEGORIES, lacks_its_order};
use crate::exec::off_runtime;
use crate::source::schema::guess::{Guess, Guesses};
use crate::source::schema::widen::{merged_schema, partition_columns};
use crate::source::store::fingerprint::CHANGED;
use crate::source::store::listing::{DataFile, cannot_read};
use crate::source::store::s3::remote::{Right, explained, is_s3};
use crate::spec::Edition;

/// Large rows are read in smaller batches, of about this size.
const BATCH_BYTES: usize = 2 << 20;
const VIEW_BYTES: usize = 16;

/// All of a table but its schema, in a form that can be sent to a cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ParquetFiles {
    store: String,
    files: Vec<ParquetFile>,
    /// The schema's columns from here on come from the folders' names.
    own_columns: usize,
    rows: usize,
    /// The average in the row group where it is greatest.
    row_bytes: usize,
    /// The unit of INT96 times, as DataFusion's option `coerce_int96` names it.
    int96_unit: Option<String>,
    /// The columns that a scan must refuse, and why.
    unreadable: BTreeMap<usize, String>,
}

#[derive(Debug)]
pub(crate) struct ParquetTable {
    pub files: ParquetFiles,
    pub schema: SchemaRef,
    /// The files, if this process opened them on its own disk.
    pub(crate) local: Vec<DataFile>,
    /// For a table of one file: the row groups to read, if not all.
    pub(crate) access: Option<ParquetAccessPlan>,
}

/// Text that a dictionary holds is not copied when it is read as views, and so does not count.
fn row_bytes(group: &RowGroupMetaData) -> usize {
    let bytes: i64 = group
        .columns()
        .iter()
        .map(|column| column.uncompressed_size())
        .sum();
    usize::try_from(bytes / group.num_rows().max(1)).unwrap_or(0)
}

fn format(session: &dyn Session) -> ParquetFormat {
    ParquetFormat::new().with_options(session.default_table_options().parquet)
}

/// As the format would infer it, but that merges columns of one name, in quadratic time.
fn schema_of(footer: &FileMetaData, format: &ParquetFormat, edition: Edition) -> Result<Schema> {
    let mut schema = parquet_to_arrow_schema(footer.schema_descr(), footer.key_value_metadata())?;
    let int96_unit = match format
        .coerce_int96()
        .map(|unit| unit.to_lowercase())
        .as_deref()
    {
        Some("s") => Some(TimeUnit::Second),
        Some("ms") => Some(TimeUnit::Millisecond),
        Some("us") => Some(TimeUnit::Microsecond),
        _ => None,
    };
    let own_zone = format.options().global.coerce_int96_tz.as_deref();
    let zone =
        own_zone.or((edition > Edition::First && int96::is_from_spark(footer)).then_some("UTC"));
    if let Some(unit) = int96_unit.or(zone.map(|_| TimeUnit::Nanosecond)) {
        schema = Int96Coercer::new(footer.schema_descr(), &schema, &unit)
            .with_timezone(zone.map(Arc::from))
            .coerce()
            .unwrap_or(schema);
    }
    if format.skip_metadata() {
        let bare = |field: &Arc<Field>| {
            let mut field = field.as_ref().clone();
            field.metadata_mut().retain(|note, _| note == CATEGORIES);
            field
        };
        schema = Schema::new(schema.fields().iter().map(bare).collect::<Vec<_>>());
    }
    if format.binary_as_string() {
        schema = transform_binary_to_string(&schema);
    }
    Ok(if format.force_view_types() {
        transform_schema_to_view(&schema)
    } else {
        schema
    })
}

fn damaged(file: &ParquetFile, error: &DataFusionError) -> DataFusionError {
    cannot_read(
        &file.name,
        format!("it is cut off or damaged ({})", error.find_root().message()),
    )
}

fn store_failure(error: &DataFusionError) -> Option<&object_store::Error> {
    let first: &(dyn std::error::Error + 'static) = error;
    std::iter::successors(Some(first), |cause| cause.source()).find_map(|cause| {
        let boxed = cause.downcast_ref::<Box<object_store::Error>>();
        cause.downcast_ref().or(boxed.map(Box::as_ref))
    })
}

async fn footers(
    session: &dyn Session,
    url: &ObjectStoreUrl,
    files: &[ParquetFile],
) -> Result<Vec<Arc<ParquetMetaData>>> {
    let (size_hint, store) = (
        format(session).metadata_size_hint(),
        &session.runtime_env().object_store(url)?,
    );
    let footers = files.iter().map(|file| async move {
        let (object, cache) = (
            file.object()?,
            session
                .runtime_env()
                .cache_manager
                .get_file_metadata_cache(),
        );
        let reader = DFParquetMetadata::new(store.as_ref(), &object)
            .with_metadata_size_hint(size_hint)
            .with_file_metadata_cache(Some(cache));
        reader.fetch_metadata().await.map_err(|error| {
            match store_failure(&error).filter(|_| is_s3(&file.name)) {
                Some(failure) => explained(&file.name, Right::Get, failure),
                None => damaged(file, &error),
            }
        })
    });
    futures::stream::iter(footers.collect::<Vec<_>>())
        .buffered(16)
        .try_collect()
        .await
}

impl ParquetTable {
    pub fn new(files: ParquetFiles, schema: SchemaRef) -> Self {
        Self {
            files,
            schema,
            local: Vec::new(),
            access: None,
        }
    }

    pub(crate) async fn open(
        session: &dyn Session,
        url: ObjectStoreUrl,
        files: Vec<ParquetFile>,
        edition: Edition,
        guesses: &Guesses,
    ) -> Result<Self> {
        let footers = footers(session, &url, &files).await?;
        let with_int96_in = |unit: &str| format(session).with_coerce_int96(Some(unit.into()));
        let int96: HashSet<_> = footers
            .iter()
            .flat_map(|footer| int96::columns_in(footer.file_metadata()))
            .collect();
        let mut format = format(session);
        if !int96.is_empty() && format.coerce_int96().is_none() {
            let coarse = Self::of(&url, &files, &footers, &with_int96_in("ms"), edition)?;
            if !int96::fit_nanoseconds(&coarse, &int96, session).await? {
                let finding = "its INT96 times reach beyond the years 1678 to 2261".to_owned();
                guesses.tell(
                    &files[0].name,
                    Guess::note("INT96", finding, "they are read to the microsecond"),
                );
                format = with_int96_in("us");
            }
        }
        let mut table = Self::of(&url, &files, &footers, &format, edition)?;
        if edition == Edition::First {
            return Ok(table);
        }

        let alone = |place: usize, access| {
            let own = Self::of(
                &url,
                &files[place..=place],
                &footers[place..=place],
                &format,
                edition,
            )?;
            Ok(OwnFile {
                name: &files[place].name,
                table: Arc::new(Self { access, ..own }),
            })
        };
        if files.len() > 1 {
            let each: Vec<_> = (0..files.len())
                .map(|place| alone(place, None))
                .collect::<Result<_>>()?;
            table.files.unreadable = unreadable_columns(&each, &table.schema, session).await?;
        }
        // Arrow's Rust writer keeps the flag, but numbers the values as they come.
        let keeps_order = |footer: &Arc<ParquetMetaData>| {
            !footer.file_metadata().created_by().is_some_and(|writer| {
                writer.starts_with("parquet-rs") || writer.starts_with("datafusion")
            })
        };
        if table
            .schema
            .fields()
            .iter()
            .any(|field| lacks_its_order(field))
            && footers.iter().all(keeps_order)
        {
            let first_group = |place: usize| {
                let mut access = ParquetAccessPlan::new_all(footers[place].num_row_groups());
                (1..access.len()).for_each(|group| access.skip(group));
                alone(place, Some(access))
            };
            let first_groups: Vec<_> = (0..files.len()).map(first_group).collect::<Result<_>>()?;
            table.schema = Arc::new(with_orders(&first_groups, &table.schema, session).await?);
        }
        Ok(table)
    }

    fn of(
        url: &ObjectStoreUrl,
        files: &[ParquetFile],
        footers: &[Arc<ParquetMetaData>],
        format: &ParquetFormat,
        edition: Edition,
    ) -> Result<Self> {
        let schemas = files.iter().zip(footers).map(|(file, footer)| {
            let schema = schema_of(footer.file_metadata(), format, edition)
                .map_err(|error| damaged(file, &error))?;
            Ok((file.name.as_str(), Arc::new(schema)))
        });
        let groups = || footers.iter().flat_map(|footer| footer.row_groups());
        let own = merged_schema(schemas.collect::<Result<_>>()?)?;
        let partitions = partition_columns(files.iter().map(|file| &file.partitions[..]), &own);
        let partitions = partitions
            .into_iter()
            .map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
        let schema = Schema::new(
            own.fields()
                .iter()
                .cloned()
                .chain(partitions)
                .collect::<Vec<_>>(),
        );
        let files = ParquetFiles {
            store: url.to_string(),
            files: files.to_vec(),
            int96_unit: format.coerce_int96(),
            unreadable: BTreeMap::new(),
            own_columns: own.fields().len(),
            rows: groups().map(|group| group.num_rows() as usize).sum(),
            row_bytes: groups().map(row_bytes).max().unwrap_or(0),
        };
        Ok(Self::new(files, Arc::new(schema)))
    }

    /// For a table of one file: the table without the row groups that lie within its first `rows`, and
    /// how many of those rows it still has.
    pub(crate) async fn after_row_groups_within(
        &self,
        mut rows: usize,
        session: &dyn Session,
    ) -> Result<(Self, usize)> {
        let footer = footers(
            session,
            &ObjectStoreUrl::parse(&self.files.store)?,
            &self.files.files,
        )
        .await?
        .remove(0);
        let mut access = ParquetAccessPlan::new_all(footer.num_row_groups());
        for (place, group) in footer.row_groups().iter().enumerate() {
            let Some(rest) = rows.checked_sub(group.num_rows() as usize) else {
                break;
            };
            access.skip(place);
            rows = rest;
        }
        let table = Self::new(self.files.clone(), Arc::clone(&self.schema));
        Ok((
            Self {
                local: self.local.clone(),
                access: Some(access),
                ..table
            },
            rows,
        ))
    }

    /// Columns of NULLs or of few values take next to nothing in a file, but their full width in a batch.
    fn decoded_row_bytes(&self, projection: Option<&Vec<usize>>) -> usize {
        let fields = self.schema.fields();
        let width = |place: usize| {
            fields[place]
                .data_type()
                .primitive_width()
                .unwrap_or(VIEW_BYTES)
        };
        let widths: usize = match projection {
            Some(places) => places.iter().copied().map(width).sum(),
            None => (0..fields.len()).map(width).sum(),
        };
        widths.max(self.files.row_bytes).max(1)
    }

    /// No other process can count on a temporary copy.
    #[cfg(feature = "cluster")]
    pub fn is_temporary(&self) -> bool {
        self.local.iter().any(|file| file.copy.is_some())
    }

    /// The footers are remembered, and would be applied to whatever the files hold now.
    async fn check_unchanged(&self) -> Result<()> {
        let files: Vec<_> = self
            .local
            .iter()
            .cloned()
            .zip(self.files.files.iter().cloned())
            .collect();
        let has_changed = |(file, then): &&(DataFile, ParquetFile)| !then.is_unchanged(file);
        off_runtime(move || {
            files
                .iter()
                .find(has_changed)
                .map_or(Ok(()), |(file, _)| Err(cannot_read(&file.name, CHANGED)))
        })
        .await
    }
}

#[async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.check_unchanged().await?;
        let is_read =
            |(place, _): &(&usize, &String)| projection.is_none_or(|read| read.contains(place));
        if let Some((_, reason)) = self.files.unreadable.iter().find(is_read) {
            return Err(DataFusionError::Execution(reason.clone()));
        }
        let (own, from_folders) = self.schema.fields().split_at(self.files.own_columns);
        let partitioned = |file: &ParquetFile| {
            let value = |field: &Arc<Field>| match file
                .partitions
                .iter()
                .find(|(name, value)| name == field.name() && !value.is_empty())
            {
                Some((_, value)) => ScalarValue::try_from_string(value.clone(), field.data_type()),
                None => ScalarValue::try_new_null(field.data_type()),
            };
            let mut partitioned = PartitionedFile::from(file.object()?);
            partitioned.partition_values = from_folders.iter().map(value).collect::<Result<_>>()?;
            Ok(self
                .access
                .iter()
                .cloned()
                .fold(partitioned, PartitionedFile::with_extension))
        };
        let files = FileGroup::new(
            self.files
                .files
                .iter()
                .map(partitioned)
                .collect::<Result<_>>()?,
        );
        let columns = TableSchema::builder(Arc::new(Schema::new(own.to_vec())))
            .with_table_partition_cols(from_folders.to_vec());
        let format = format(session).with_coerce_int96(self.files.int96_unit.clone());
        let config = FileScanConfigBuilder::new(
            ObjectStoreUrl::parse(&self.files.store)?,
            format.file_source(columns.build()),
        )
        .with_file_groups(files.split_files(session.config().target_partitions()))
        .with_statistics(
            Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(self.files.rows)),
        )
        .with_batch_size(Some(
            BATCH_BYTES
                .div_ceil(self.decoded_row_bytes(projection))
                .min(session.config().batch_size()),
        ))
        .with_projection_indices(projection.cloned())?
        .with_limit(limit);
        let scan = format.create_physical_plan(session, config.build()).await?;
        Ok(reading_wide_codes(&scan).unwrap_or(scan))
    }
}
