//! From a location to a table.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::prelude::SessionContext;

use super::blocking_table::BlockingTable;
use super::bytes::{self, Format, format_of, spool};
use super::ipc::IpcTable;
use super::listing::{DataFile, list};
use super::live::{LiveTable, Tally};
use super::options::ReadOptions;
use super::parquet::{ParquetFile, ParquetTable};
use super::pipe::Pipe;
use super::s3::{Remote, is_s3};
use super::text::TextTable;
use super::zone::Zone;

/// Opens a file, a folder, a glob, a named pipe, `-` for standard input, an `s3://` location or a
/// `kafka://` topic as a table.
///
/// Files may be Parquet, Arrow IPC, JSON Lines or delimited text, plain or compressed with gzip or
/// zstd. Text is read through once here, so that its types rest on every row.
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::*;
/// use datafusion_timejoin::{ReadOptions, open_table};
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// let flights = open_table(&ctx, "data/flights/jfk.csv", &ReadOptions::new()).await?;
/// assert_eq!(ctx.read_table(flights)?.count().await?, 4213);
/// # Ok(()) }
/// ```
pub async fn open_table(
    ctx: &SessionContext,
    location: &str,
    options: &ReadOptions,
) -> Result<Arc<dyn TableProvider>> {
    Ok(Opened::new(&ctx.state(), location, options).await?.table)
}

/// Whether the location can be read only once, as it arrives.
pub(crate) fn is_stream(location: &str) -> bool {
    location == "-" || std::fs::metadata(location).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

#[derive(Clone)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct Opened {
    pub table: Arc<dyn TableProvider>,
    /// How it is read, in a few words.
    pub description: String,
    /// The files of a table of text, whose types can be decided again.
    text_files: Option<Vec<DataFile>>,
    /// Messages set aside because they could not be read.
    pub skipped: Option<Arc<std::sync::atomic::AtomicUsize>>,
    /// For a live pipe.
    pub tally: Option<Arc<Tally>>,
}

/// Runs blocking work in a thread that nothing waits for at exit.
pub(super) async fn in_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    result.await.map_err(|_| exec_datafusion_err!("the thread that opens an input has failed"))?
}

enum Local {
    Ready(Opened),
    Typed(Opened),
    Parquet(Vec<DataFile>),
}

impl Opened {
    pub(super) fn of(table: impl TableProvider + 'static, description: impl Into<String>) -> Self {
        Self {
            table: Arc::new(table),
            description: description.into(),
            text_files: None,
            skipped: None,
            tally: None,
        }
    }

    pub async fn new(state: &SessionState, location: &str, options: &ReadOptions) -> Result<Self> {
        let (name, own, batch_size) = (location.to_owned(), options.clone(), state.config().batch_size());
        let zone = Zone::of(options)?;
        let local = match location.split_once("://") {
            #[cfg(feature = "kafka")]
            Some(("kafka", address)) => return super::kafka::open(address, options).await,
            #[cfg(not(feature = "kafka"))]
            Some(("kafka", _)) => {
                return plan_err!("this build cannot read Kafka: build it with --features kafka");
            }
            _ if is_s3(location) => remote(state, location, options).await?,
            Some((scheme, _)) if !std::path::Path::new(location).exists() => {
                return plan_err!(
                    "{scheme}:// is not supported: give a path, an s3:// location or a kafka:// topic"
                );
            }
            _ if is_stream(location) => stream(location, options, batch_size).await?,
            _ => in_thread(move || files(&name, list(&name)?, &own)).await?,
        };
        let mut opened = match local {
            Local::Ready(opened) => return Ok(opened),
            Local::Typed(opened) => opened,
            Local::Parquet(files) => {
                let listed = files.iter().map(ParquetFile::local).collect::<Result<_>>()?;
                let table = ParquetTable::open(state, ObjectStoreUrl::local_filesystem(), listed).await?;
                Self::of(ParquetTable { local: files, ..table }, "Parquet")
            }
        };
        if let Some(zone) = zone {
            opened.table = zone.place_all(location, opened.table)?;
        }
        Ok(opened)
    }

    /// The same text files under other options, without needing a pipe to run again.
    #[cfg(feature = "cli")]
    pub async fn reread(&self, location: &str, options: ReadOptions) -> Result<Option<Self>> {
        let (Some(files), name) = (self.text_files.clone(), location.to_owned()) else { return Ok(None) };
        in_thread(move || text(&name, files, &options)).await.map(Some)
    }
}

async fn remote(state: &SessionState, location: &str, options: &ReadOptions) -> Result<Local> {
    let remote = Remote::new(location, state.runtime_env())?;
    let objects = remote.list().await?;
    if remote.starts_as_parquet(&objects[0].2).await? {
        let files = objects.into_iter().map(|(name, partitions, object)| {
            let modified_micros = object.last_modified.timestamp_micros();
            ParquetFile { name, path: object.location.into(), size: object.size, modified_micros, partitions }
        });
        return Ok(Local::Typed(Opened::of(
            ParquetTable::open(state, remote.bucket, files.collect()).await?,
            "Parquet",
        )));
    }
    let mut copies = Vec::new();
    for (name, partitions, object) in objects {
        copies.push(remote.download(name, partitions, &object).await?);
    }
    let (name, options) = (location.to_owned(), options.clone());
    in_thread(move || files(&name, copies, &options)).await
}

async fn stream(location: &str, options: &ReadOptions, batch_size: usize) -> Result<Local> {
    let live = |schema, arrivals, description| {
        let table = LiveTable::new(schema, arrivals);
        Opened { tally: Some(table.tally()), ..Opened::of(table, description) }
    };
    match Pipe::open(location, options, batch_size).await? {
        Pipe::Text(schema, arrivals) => Ok(Local::Ready(live(schema, arrivals, "live text"))),
        Pipe::Arrow(schema, arrivals) => Ok(Local::Typed(live(schema, arrivals, "live Arrow IPC"))),
        Pipe::Whole(copy) => {
            let options = options.clone();
            in_thread(move || files(&copy.name.clone(), vec![copy], &options)).await
        }
    }
}

fn files(name: &str, listed: Vec<DataFile>, options: &ReadOptions) -> Result<Local> {
    let mut found: Vec<(DataFile, Format)> = Vec::new();
    for file in listed {
        let (plain, was_compressed) = bytes::open(&file)?;
        let (format, plain) = format_of(&file.name, plain, options)?;
        let family = |format| if format == Format::ArrowFile { Format::ArrowStream } else { format };
        if let Some((first, _)) = found.first().filter(|(_, other)| family(*other) != family(format)) {
            return exec_err!(
                "{} and {} are of different formats, and cannot be one table: pick the files with a glob",
                first.name,
                file.name
            );
        }
        let needs_seeking = was_compressed && matches!(format, Format::Parquet | Format::ArrowFile);
        found.push((if needs_seeking { spool(&file.name, file.partitions, plain)? } else { file }, format));
    }
    Ok(match found[0].1 {
        Format::Parquet => Local::Parquet(found.into_iter().map(|(file, _)| file).collect()),
        Format::Text => Local::Ready(text(name, found.into_iter().map(|(file, _)| file).collect(), options)?),
        _ => Local::Typed(Opened::of(BlockingTable(Arc::new(IpcTable::open(found)?)), "Arrow IPC")),
    })
}

fn text(name: &str, files: Vec<DataFile>, options: &ReadOptions) -> Result<Opened> {
    let table = TextTable::open(name, files.clone(), options)?;
    let description = table.description.clone();
    Ok(Opened { text_files: Some(files), ..Opened::of(BlockingTable(Arc::new(table)), description) })
}
