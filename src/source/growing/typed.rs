//! Parquet, Arrow and Avro files among those of a growing input.
//!
//! Such a file does not grow, but it may be half written, and it may have other columns than those before it. Each is
//! opened by itself when its turn comes, and its rows are brought to the table's schema.

use std::io;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::execution::SessionState;

use super::listing::Found;
use crate::columnar::with_fields;
use crate::source::error::ReadError;
use crate::source::format::avro::file::Blocks;
use crate::source::format::detect::InputFormat;
use crate::source::format::open::open_files;
use crate::source::format::parquet::source::ParquetTable;
use crate::source::format::sequence::Part;
use crate::source::input::Input;
use crate::source::position::Sample;
use crate::source::schema::saved_types::SavedTypes;
use crate::source::schema::widen::widen;
use crate::source::store::held_file::HeldFile;
use crate::source::table::{InRowOrder, SourceTable};

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// Whether the file has the end that its format asks for. A stream may do without, once nobody writes to it.
pub(super) fn is_complete(
    format: InputFormat,
    held: &HeldFile,
    is_at_rest: bool,
) -> io::Result<bool> {
    match format {
        _ if held.is_compressed => held.plain_size().map(|_| !held.breaks_off()),
        InputFormat::Parquet => Ok(held.size > 8 && held.ends_with(b"PAR1")?),
        InputFormat::ArrowFile => Ok(held.size > 12 && held.ends_with(b"ARROW1")?),
        InputFormat::ArrowStream => Ok(is_at_rest || held.ends_with(&END_OF_STREAM)?),
        InputFormat::Avro => match Blocks::open("", held.stored(0..held.size), false) {
            Ok(blocks) => held.ends_with(blocks.marker()),
            Err(_) => Ok(false),
        },
        InputFormat::Text | InputFormat::Workbook => Ok(true),
    }
}

pub(super) async fn open_part(
    input: &Arc<Input>,
    state: &SessionState,
    found: &Found,
) -> Result<Part> {
    let source = open_files(input, vec![found.file.clone()], state).await?;
    Ok(Part {
        name: found.file.name.clone(),
        folders: found.file.partitions.clone(),
        source,
    })
}

/// The narrowest schema for these, each with its file's name. Any column may be missing in a later file.
pub(super) fn common_schema<'a>(
    files: impl IntoIterator<Item = (&'a str, SchemaRef)>,
) -> Result<SchemaRef> {
    Ok(Arc::new(with_fields(&widen(files)?, |field| {
        field.with_nullable(true)
    })))
}

/// The schema in a sample of format 1. `None` if it is a sample of text.
pub(super) fn schema_in(sample: &Sample) -> Result<Option<SchemaRef>> {
    let is_arrow = sample.bytes.starts_with(&END_OF_STREAM[..4]);
    Ok(is_arrow
        .then(|| StreamReader::try_new(&sample.bytes[..], None))
        .transpose()?
        .map(|stream| stream.schema()))
}

/// The types that the table needs for this file too. `None` if it has them.
///
/// # Errors
///
/// If there are none, or the job has refused them.
pub(super) fn wider_types(
    input: &Input,
    table: &SchemaRef,
    part: &Part,
) -> Result<Option<SavedTypes>> {
    let (own, refused) = (part.source.schema(), &input.options.refused);
    let wider = SavedTypes::Arrow(common_schema([
        (input.name(), Arc::clone(table)),
        (&part.name, Arc::clone(&own)),
    ])?);
    let earlier = SavedTypes::Arrow(Arc::clone(table));
    // A new column that is refused is just left out.
    if let Some(change) = wider
        .changes_from(&earlier)
        .into_iter()
        .find(|change| change.to.is_some() && refused.contains(change))
    {
        let own = own.field_with_name(&change.column)?.data_type().clone();
        return Err(ReadError::TypeRefused {
            file: part.name.clone(),
            column: change.column,
            own,
        }
        .into());
    }
    let wider = wider.without(refused, &earlier);
    Ok((!wider.changes_from(&earlier).is_empty()).then_some(wider))
}

/// The columns of the file that `schema` has. It starts as near to so many rows as it can, and lowers them by the rest.
pub(super) async fn reading_of(
    part: &Part,
    state: &SessionState,
    schema: &SchemaRef,
    skipped: &mut usize,
) -> Result<InRowOrder> {
    let mut table: Arc<dyn TableProvider> = Arc::new(SourceTable(Arc::clone(&part.source)));
    if let Some(parquet) = SourceTable::behind::<ParquetTable>(&*table) {
        table = SourceTable::of(parquet.without_row_groups_within(skipped));
    }
    InRowOrder::of(&*table, state, &part.columns_in(schema)).await
}
