//! From a location to a table.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;

use super::adapt::reversed::Reversed;
use super::adapt::typed_times::with_time_options;
use super::blocking_table::BlockingTable;
use super::format::ipc::source::IpcTable;
use super::format::parquet::file::ParquetFile;
use super::format::parquet::source::ParquetTable;
use super::format::text::files::TextTable;
use super::format::text::live_types::LiveTypes;
use super::format::workbook;
use super::in_thread::in_thread;
use super::opened::OpenedTable;
use super::options::read_options::ReadOptions;
use super::overlap::{Output, check_outputs};
use super::pipe::open::{Pipe, name_of};
use super::pipe::shared::LiveTable;
use super::schema::guess::{Guess, Guesses};
use super::schema::parse::zone::Zone;
use super::store::bytes::{self, Format, format_of, spool};
use super::store::listing::{DataFile, list};
use super::store::s3::remote::{Remote, is_s3};
use super::table::StreamTable;
use crate::plan::WithReserve;

/// Opens a file, a folder, a glob, a named pipe, `-` for standard input, an `s3://` location or a
/// `kafka://` topic as a table.
///
/// Files may be Parquet, Arrow IPC, JSON Lines, delimited text or `.xlsx`, plain or compressed with
/// gzip or zstd. Text is read through once here, so that its types rest on every row.
///
/// What had to be guessed goes to the `log` crate. [`OpenedTable`] also gives it as data.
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
    Ok(OpenedTable::open(ctx, location, options).await?.table)
}

/// Whether the location can be read only once, as it arrives.
pub(crate) fn is_stream(location: &str) -> bool {
    location == "-"
        || std::fs::metadata(location).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

enum Found {
    Ready(OpenedTable),
    /// Its times are still to be placed in a zone.
    Typed(OpenedTable),
    Parquet(Vec<DataFile>),
}

/// One location on its way to a table.
#[derive(Clone)]
struct Opening {
    location: String,
    options: ReadOptions,
    guesses: Guesses,
}

impl OpenedTable {
    /// Opens a location as [`open_table`] does.
    pub async fn open(ctx: &SessionContext, location: &str, options: &ReadOptions) -> Result<Self> {
        let opening = Opening {
            location: location.to_owned(),
            options: options.clone(),
            guesses: Guesses::default(),
        };
        let guesses = opening.guesses.clone();
        Ok(Self {
            guesses,
            ..opening.open(&ctx.state()).await?
        })
    }
}

impl Opening {
    async fn open(self, state: &SessionState) -> Result<OpenedTable> {
        let location = self.location.as_str();
        // A wrong zone is refused before any waiting for input.
        let goes_by_order = Zone::of(&self.options)?.is_some_and(|zone| zone.goes_by_order());
        if self.options.newest_first && (goes_by_order || location.starts_with("kafka://")) {
            return plan_err!(
                "`newest_first` clashes with a topic, and with `clock_change` in-order"
            );
        }
        if let Some(file) = &self.options.bad_rows {
            check_outputs(&[location], &[Output::new("`bad_rows`", file)])?;
        }
        let found = match location.split_once("://") {
            #[cfg(feature = "kafka")]
            Some(("kafka", address)) => Found::Ready(
                super::kafka::source::open(address, &self.options, &self.guesses, None)
                    .await?
                    .0,
            ),
            #[cfg(not(feature = "kafka"))]
            Some(("kafka", _)) => {
                return plan_err!("this build cannot read Kafka: build it with the feature kafka");
            }
            _ if is_s3(location) => self.remote(state).await?,
            Some((scheme, _)) if !std::path::Path::new(location).exists() => {
                return plan_err!(
                    "{scheme}:// is not supported: give a path, an s3:// location or a kafka:// topic"
                );
            }
            _ if is_stream(location) => self.stream(state.config().batch_size()).await?,
            _ => {
                self.in_thread(|opening| opening.files(list(&opening.location)?))
                    .await?
            }
        };
        let mut opened = match found {
            Found::Ready(opened) => {
                return Ok(OpenedTable {
                    table: WithReserve::over(self.in_its_order(opened.table))?,
                    ..opened
                });
            }
            Found::Typed(opened) => opened,
            Found::Parquet(files) => self.parquet(state, files).await?,
        };
        if self.options.schema.is_some() {
            let finding = "it has types of its own, and keeps them".to_owned();
            self.guesses.tell(
                name_of(location),
                Guess::warning("schema", finding, "`schema` is only for text"),
            );
        }
        let table = self.in_its_order(opened.table);
        opened.table = with_time_options(name_of(location), table, &self.options)?;
        Ok(opened)
    }

    fn in_its_order(&self, table: Arc<dyn TableProvider>) -> Arc<dyn TableProvider> {
        let name = name_of(&self.location).to_owned();
        match self.options.newest_first {
            true => Arc::new(StreamTable(Reversed { name, table })),
            false => table,
        }
    }

    async fn parquet(&self, state: &SessionState, files: Vec<DataFile>) -> Result<OpenedTable> {
        let (local, runtime) = (files.clone(), Arc::clone(state.runtime_env()));
        let (url, listed) = in_thread(move || ParquetFile::all_local(&local, &runtime)).await?;
        let table =
            ParquetTable::open(state, url, listed, self.options.edition, &self.guesses).await?;
        Ok(OpenedTable::of(
            ParquetTable {
                local: files,
                ..table
            },
            "Parquet",
        ))
    }

    async fn in_thread(
        &self,
        work: impl FnOnce(Self) -> Result<Found> + Send + 'static,
    ) -> Result<Found> {
        let opening = self.clone();
        in_thread(move || work(opening)).await
    }

    async fn remote(&self, state: &SessionState) -> Result<Found> {
        let remote = Remote::new(&self.location, state.runtime_env())?;
        let objects = remote.list().await?;
        if remote.starts_as_parquet(&objects[0].2).await? {
            let files = objects.into_iter().map(|(name, partitions, object)| {
                let modified_micros = object.last_modified.timestamp_micros();
                ParquetFile {
                    name,
                    path: object.location.into(),
                    size: object.size,
                    modified_micros,
                    partitions,
                }
            });
            let table = ParquetTable::open(
                state,
                remote.bucket,
                files.collect(),
                self.options.edition,
                &self.guesses,
            )
            .await?;
            return Ok(Found::Typed(OpenedTable::of(table, "Parquet")));
        }
        let mut copies = Vec::new();
        for (name, partitions, object) in objects {
            copies.push(remote.download(name, partitions, &object).await?);
        }
        self.in_thread(|opening| opening.files(copies)).await
    }

    async fn stream(&self, batch_size: usize) -> Result<Found> {
        let live = |schema, arrivals, description| {
            let table = LiveTable::new(schema, arrivals);
            OpenedTable {
                tally: Some(table.tally()),
                ..OpenedTable::of(StreamTable(table), description)
            }
        };
        let types = Arc::new(LiveTypes::new(
            name_of(&self.location),
            &self.options,
            &self.guesses,
        )?);
        match Pipe::open(&self.location, &types, batch_size).await? {
            Pipe::Text(schema, arrivals) => Ok(Found::Ready(OpenedTable {
                basis: Some(types.basis()),
                ..live(schema, arrivals, "live text")
            })),
            Pipe::Arrow(schema, arrivals) => {
                Ok(Found::Typed(live(schema, arrivals, "live Arrow IPC")))
            }
            Pipe::Whole(copy) => self.in_thread(|opening| opening.files(vec![copy])).await,
        }
    }

    fn files(&self, listed: Vec<DataFile>) -> Result<Found> {
        let found = with_formats(listed, &self.options)?;
        let files = || found.iter().map(|(file, _)| file.clone()).collect();
        Ok(match found[0].1 {
            Format::Parquet => Found::Parquet(files()),
            Format::Text => Found::Ready(self.text(files(), &self.options)?),
            Format::Workbook => {
                let sheets = found
                    .iter()
                    .map(|(file, _)| workbook::as_text(file, &self.options, &self.guesses));
                let opened = self.text(
                    sheets.collect::<Result<_>>()?,
                    &workbook::text_options(&self.options),
                )?;
                Found::Ready(OpenedTable {
                    description: "a sheet of a workbook".into(),
                    ..opened
                })
            }
            Format::ArrowFile | Format::ArrowStream => Found::Typed(OpenedTable::of(
                StreamTable(BlockingTable(Arc::new(IpcTable::open(found)?))),
                "Arrow IPC",
            )),
        })
    }

    fn text(&self, files: Vec<DataFile>, options: &ReadOptions) -> Result<OpenedTable> {
        let table = TextTable::open(name_of(&self.location), files, options, &self.guesses)?;
        let (description, basis) = (table.description.clone(), Some(table.basis.clone()));
        Ok(OpenedTable {
            basis,
            ..OpenedTable::of(StreamTable(BlockingTable(Arc::new(table))), description)
        })
    }
}

/// One Parquet or Arrow file as it is stored. `None` for a file of another format.
pub(crate) async fn open_typed_file(
    state: &SessionState,
    file: &DataFile,
    options: &ReadOptions,
    guesses: &Guesses,
) -> Result<Option<Arc<dyn TableProvider>>> {
    let opening = Opening {
        location: file.name.clone(),
        options: options.clone(),
        guesses: guesses.clone(),
    };
    Ok(match opening.files(vec![file.clone()])? {
        Found::Ready(_) => None,
        Found::Typed(opened) => Some(opened.table),
        Found::Parquet(files) => Some(opening.parquet(state, files).await?.table),
    })
}

/// Fails unless the files can be one table.
fn with_formats(listed: Vec<DataFile>, options: &ReadOptions) -> Result<Vec<(DataFile, Format)>> {
    let mut found: Vec<(DataFile, Format)> = Vec::new();
    for file in listed {
        let (plain, was_compressed) = bytes::open(&file)?;
        let (format, plain) = format_of(&file.name, plain, options)?;
        let family = |format| {
            if format == Format::ArrowFile {
                Format::ArrowStream
            } else {
                format
            }
        };
        if let Some((first, _)) = found
            .first()
            .filter(|(_, other)| family(*other) != family(format))
        {
            return exec_err!(
                "{} and {} are of different formats, and cannot be one table: pick the files with a glob",
                first.name,
                file.name
            );
        }
        let needs_seeking = was_compressed
            && matches!(
                format,
                Format::Parquet | Format::ArrowFile | Format::Workbook
            );
        found.push((
            if needs_seeking {
                spool(&file.name, file.partitions, plain)?
            } else {
                file
            },
            format,
        ));
    }
    Ok(found)
}
