//! Opens Parquet files as one table, from their footers.
//!
//! The files' schemas are widened to one, by the same function as Arrow files use. No rows are read, except in the rare
//! columns that `columns` and `int96` must look into.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::file_format::parquet::{Int96Coercer, ParquetFormat};
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::datasource::physical_plan::parquet::{
    transform_binary_to_string, transform_schema_to_view,
};
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use futures::{StreamExt, TryStreamExt, stream};

use super::columns::{OwnFile, unreadable_columns, with_orders};
use super::file::ParquetFile;
use super::int96;
use super::source::{ParquetFiles, ParquetTable, parquet_format};
use crate::columnar::{CATEGORIES, lacks_its_order, with_fields};
use crate::error::causes;
use crate::exec::in_thread;
use crate::source::error::cannot_read;
use crate::source::input::Input;
use crate::source::schema::guess::Guess;
use crate::source::schema::widen::{widen, with_folder_columns};
use crate::source::store::listing::DataFile;
use crate::source::store::location::Location;
use crate::source::store::s3::error::{Right, explained};
use crate::source::table::SourceTable;
use crate::spec::Edition;

impl ParquetTable {
    pub(crate) async fn open_local(
        input: &Input,
        state: &SessionState,
        local: Vec<DataFile>,
    ) -> Result<Self> {
        let runtime = Arc::clone(state.runtime_env());
        let own = local.clone();
        let (url, files) = in_thread(move || ParquetFile::all_local(&own, &runtime)).await?;
        let table = Self::open(input, state, url, files).await?;
        Ok(Self { local, ..table })
    }

    /// # Errors
    ///
    /// If a footer cannot be read, or the files have no common schema. A column whose values would round in the common
    /// type is refused only by a scan that reads it.
    pub(crate) async fn open(
        input: &Input,
        session: &dyn Session,
        url: ObjectStoreUrl,
        files: Vec<ParquetFile>,
    ) -> Result<Self> {
        let edition = input.options.edition;
        let footers = footers(session, &url, &files).await?;
        let table_of = |range: Range<usize>, format: &ParquetFormat| {
            Self::of(
                &url,
                &files[range.clone()],
                &footers[range],
                format,
                edition,
            )
        };
        let all = 0..files.len();

        let int96_in = |unit: &str| parquet_format(session).with_coerce_int96(Some(unit.into()));
        let int96: HashSet<_> = footers
            .iter()
            .flat_map(|footer| int96::columns_in(footer.file_metadata()))
            .collect();
        let mut format = parquet_format(session);
        if !int96.is_empty() && format.coerce_int96().is_none() {
            let coarse = SourceTable::of(table_of(all.clone(), &int96_in("ms"))?);
            if !int96::fit_nanoseconds(&*coarse, &int96, session).await? {
                let finding = "its INT96 times reach beyond the years 1678 to 2261".to_owned();
                let guess = Guess::note("INT96", finding, "they are read to the microsecond");
                input.report.tell(&files[0].name, guess);
                format = int96_in("us");
            }
        }
        let mut table = table_of(all.clone(), &format)?;
        if edition == Edition::First {
            return Ok(table);
        }

        // Each file in its own types, and with so many of its row groups.
        let each_alone = |groups: usize| -> Result<Vec<_>> {
            let alone = |place: usize| {
                let table = SourceTable::of(
                    table_of(place..place + 1, &format)?.with_row_groups(0..groups),
                );
                Ok(OwnFile {
                    name: &files[place].name,
                    table,
                })
            };
            all.clone().map(alone).collect()
        };
        if files.len() > 1 {
            table.files.unreadable =
                unreadable_columns(&each_alone(usize::MAX)?, &table.schema, session).await?;
        }
        // Arrow's Rust writer keeps the flag, but numbers the values as they come.
        let keeps_order = |footer: &Arc<ParquetMetaData>| {
            let writer = footer.file_metadata().created_by().unwrap_or_default();
            !writer.starts_with("parquet-rs") && !writer.starts_with("datafusion")
        };
        let has_ordered = table
            .schema
            .fields()
            .iter()
            .any(|field| lacks_its_order(field));
        if has_ordered && footers.iter().all(keeps_order) {
            table.schema = Arc::new(with_orders(&each_alone(1)?, &table.schema, session).await?);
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
            let schema = schema_of(footer.file_metadata(), format, edition);
            Ok((
                file.name.as_str(),
                Arc::new(schema.map_err(|error| damaged(file, &error))?),
            ))
        });
        let own = widen(schemas.collect::<Result<Vec<_>>>()?)?;
        let schema = with_folder_columns(&own, files.iter().map(|file| &file.partitions[..]));
        let groups = || footers.iter().flat_map(|footer| footer.row_groups());
        let group_rows: Vec<_> = groups().map(|group| group.num_rows() as usize).collect();
        let files = ParquetFiles {
            store: url.to_string(),
            files: files.to_vec(),
            int96_unit: format.coerce_int96(),
            unreadable: BTreeMap::new(),
            own_columns: own.fields().len(),
            rows: group_rows.iter().sum(),
            row_bytes: groups().map(row_bytes).max().unwrap_or(0),
        };
        Ok(Self {
            group_rows,
            ..Self::new(files, Arc::new(schema))
        })
    }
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
        schema = with_fields(&schema, |mut field| {
            field.metadata_mut().retain(|note, _| note == CATEGORIES);
            field
        });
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
    causes(error).find_map(|cause| {
        let boxed = cause.downcast_ref::<Box<object_store::Error>>();
        cause.downcast_ref().or(boxed.map(Box::as_ref))
    })
}

async fn footers(
    session: &dyn Session,
    url: &ObjectStoreUrl,
    files: &[ParquetFile],
) -> Result<Vec<Arc<ParquetMetaData>>> {
    let runtime = session.runtime_env();
    let store = &runtime.object_store(url)?;
    let size_hint = parquet_format(session).metadata_size_hint();
    let footers = files.iter().map(|file| async move {
        let object = file.object()?;
        let reader = DFParquetMetadata::new(store.as_ref(), &object)
            .with_metadata_size_hint(size_hint)
            .with_file_metadata_cache(Some(runtime.cache_manager.get_file_metadata_cache()));
        reader
            .fetch_metadata()
            .await
            .map_err(|error| match store_failure(&error) {
                Some(failure) if Location::of(&file.name) == Location::S3 => {
                    explained(&file.name, Right::Get, failure)
                }
                _ => damaged(file, &error),
            })
    });
    stream::iter(Vec::from_iter(footers))
        .buffered(16)
        .try_collect()
        .await
}
