//! From a table's files to its source. This is the one dispatcher over the formats.
//!
//! Each file's format is told from its first bytes, unless an option names it. A new format is its own module, a line
//! in `detect`, and a line here.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;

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
use crate::source::options::values::ClockChange;
use crate::source::store::bytes::{plain_bytes, spool};
use crate::source::store::growing::{GrowingFile, GrowingFiles};
use crate::source::store::listing::DataFile;
use crate::source::table::Source;

/// `listed` are all of the input's files in order, and there is at least one.
///
/// # Errors
///
/// If they cannot be one table, or cannot grow as the input is said to.
pub(crate) async fn open_files(
    input: &Arc<Input>,
    listed: Vec<DataFile>,
    state: &SessionState,
) -> Result<Arc<dyn Source>> {
    if !input.grows() {
        return open_whole(input, listed, state).await;
    }
    // Old files may be many, so only the last that is not empty is looked at.
    let is_filled = |file: &&DataFile| file.size().is_ok_and(|size| size > 0);
    let last = listed.iter().rfind(is_filled).unwrap_or(&listed[0]);
    let (format, _) = format_of(&last.name, plain_bytes(last)?.0, &input.options)?;
    let location = &input.location;
    if format == InputFormat::Workbook {
        return plan_err!(
            "{location} is a workbook, which cannot grow: with `checkpoint`, give it no `sorted` or `lateness`"
        );
    }
    let is_text = format == InputFormat::Text;
    if !is_text
        && input.options.clock_change == ClockChange::InOrder
        && input.options.timezone.is_some()
    {
        return plan_err!(
            "with `checkpoint`, `clock_change` in-order is only for text, or for an input that is whole"
        );
    }

    let files = GrowingFiles::new(location, listed, &input.start, is_text)?;
    if is_text {
        return blocking(input, |input| TextFiles::growing(input, files)).await;
    }
    let mut parts = Vec::new();
    for GrowingFile { file, .. } in &files.unread {
        let source = open_whole(input, vec![file.clone()], state).await?;
        if source.read_schema().is_some() {
            return Err(ReadError::StrayFormat(file.name.clone()).into());
        }
        parts.push(Part {
            name: file.name.clone(),
            folders: file.partitions.clone(),
            source,
        });
    }
    Ok(Arc::new(Sequence::growing(
        parts,
        files,
        input.start.sample.clone(),
    )?))
}

async fn open_whole(
    input: &Arc<Input>,
    listed: Vec<DataFile>,
    state: &SessionState,
) -> Result<Arc<dyn Source>> {
    let own = Arc::clone(input);
    let (files, formats) = in_thread(move || with_formats(listed, &own.options)).await?;
    match formats[0] {
        InputFormat::Text => blocking(input, |input| TextFiles::whole(input, files)).await,
        InputFormat::Workbook => blocking(input, |input| open_workbooks(input, files)).await,
        InputFormat::ArrowFile | InputFormat::ArrowStream => {
            let mut sequence = in_thread(|| open_ipc(files, formats)).await?;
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
    place: fn(&File) -> (String, Vec<(String, String)>),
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
    let mut sequence = Sequence::whole(parts, table.schema().as_ref().clone());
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
