//! From a table's files to its source. This is the one dispatcher over the formats.
//!
//! Each file's format is told from its first bytes, unless an option names it. A new format is its own module, a line
//! in `detect`, and a line here.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;

use super::avro::file::open_avro;
use super::detect::{InputFormat, format_of};
use super::ipc::source::open_ipc;
use super::parquet::source::ParquetTable;
use super::sequence::Part;
use super::sequence::Sequence;
use super::text::files::TextFiles;
use super::workbook::open_workbooks;
use crate::exec::in_thread;
use crate::source::error::ReadError;
use crate::source::input::Input;
use crate::source::options::read_options::ReadOptions;
use crate::source::store::bytes::{plain_bytes, spool};
use crate::source::store::listing::DataFile;
use crate::source::table::Source;

/// `listed` are all of the input's files in order, and there is at least one.
///
/// # Errors
///
/// If they cannot be one table.
pub(crate) async fn open_files(
    input: &Arc<Input>,
    listed: Vec<DataFile>,
    state: &SessionState,
) -> Result<Arc<dyn Source>> {
    let own = Arc::clone(input);
    let (files, formats) = in_thread(move || with_formats(listed, &own.options)).await?;
    match formats[0] {
        InputFormat::Text => blocking(input, |input| TextFiles::whole(input, files)).await,
        InputFormat::Workbook => blocking(input, |input| open_workbooks(input, files)).await,
        InputFormat::ArrowFile | InputFormat::ArrowStream | InputFormat::Avro => {
            let are_changes = input.options.cdc.is_some();
            let open = move || match formats[0] {
                InputFormat::Avro => open_avro(files, are_changes),
                _ => open_ipc(files, formats),
            };
            let mut sequence = in_thread(open).await?;
            sequence.sort(input).await?;
            Ok(Arc::new(sequence))
        }
        InputFormat::Parquet => {
            let open = |files| ParquetTable::open_local(input, state, files);
            open_parquet(
                input,
                files,
                |file| (file.name.clone(), file.partitions.clone()),
                open,
            )
            .await
        }
    }
}

/// DataFusion's scan keeps files in the order of their paths. So where their first times stand in another, they are
/// read one by one. `place` gives a file's name and its folders, and `open` a table of some files.
pub(crate) async fn open_parquet<File: Clone, Opening: Future<Output = Result<ParquetTable>>>(
    input: &Input,
    files: Vec<File>,
    place: impl Fn(&File) -> (String, Vec<(String, String)>),
    open: impl Fn(Vec<File>) -> Opening,
) -> Result<Arc<dyn Source>> {
    let table = open(files.clone()).await?;
    if input.first_times.is_none() || files.len() == 1 {
        return Ok(Arc::new(table));
    }
    let mut parts = Vec::new();
    for file in files {
        let (name, folders) = place(&file);
        parts.push(Part {
            name,
            folders,
            source: Arc::new(open(vec![file]).await?),
        });
    }
    let mut sequence = Sequence::new(parts, table.schema().as_ref().clone());
    Ok(match sequence.sort(input).await? {
        true => Arc::new(sequence),
        false => Arc::new(table),
    })
}

/// Runs an opener that reads files, which may take long.
async fn blocking<S: Source>(
    input: &Arc<Input>,
    open: impl FnOnce(&Input) -> Result<S> + Send + 'static,
) -> Result<Arc<dyn Source>> {
    let input = Arc::clone(input);
    Ok(Arc::new(in_thread(move || open(&input)).await?))
}

/// The files and their formats. A compressed file of a format that is read from its end is unpacked first.
fn with_formats(
    listed: Vec<DataFile>,
    options: &ReadOptions,
) -> Result<(Vec<DataFile>, Vec<InputFormat>)> {
    let (mut files, mut formats): (Vec<DataFile>, Vec<InputFormat>) = Default::default();
    for file in listed {
        let (plain, was_compressed) = plain_bytes(&file)?;
        let (format, plain) = format_of(&file.name, plain, options)?;
        if formats
            .first()
            .is_some_and(|first| !first.goes_with(format))
        {
            return Err(ReadError::MixedFormats(files[0].name.clone(), file.name).into());
        }
        formats.push(format);
        files.push(match was_compressed && format.needs_seeking() {
            true => spool(&file.name, file.partitions, plain)?,
            false => file,
        });
    }
    Ok((files, formats))
}
