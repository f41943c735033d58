//! From a location to a table. This is the one dispatcher over the kinds of store.
//!
//! A plain run and a run under a checkpoint take the same way. They differ only in the [`Start`] that they give.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;

use super::adapt::reversed::Reversed;
use super::adapt::typed_times::with_time_options;
use super::error::{Change, ReadError, cannot_read};
use super::growing::open_growing;
use super::position::Turn;
use super::store::listing::root_of;

use super::format::open::open_files;
use super::format::open::open_parquet;
use super::format::parquet::file::ParquetFile;
use super::format::parquet::source::ParquetTable;
use super::input::Input;
use super::opened::OpenedTable;
use super::options::read_options::ReadOptions;
use super::overlap::{OutputPlace, check_outputs};
use super::pipe::open::{Pipe, open_pipe};
use super::position::{Position, Start};
use super::schema::guess::Guess;
use super::schema::parse::zone::Zone;

use super::store::known_file::KnownFile;
use super::store::listing::{DataFile, list};
use super::store::location::Location;
use super::store::s3::remote::Remote;
use super::table::{Source, SourceTable};
use crate::exec::in_thread;
use crate::plan::WithReserve;

/// Opens a file, a folder, a glob, a named pipe, `-` for standard input, an `s3://` location or a
/// `kafka://` topic as a table.
///
/// Files may be Parquet, Arrow IPC, Avro, JSON Lines, delimited text or `.xlsx`, plain or compressed with
/// gzip or zstd. Text is read through once here, so that its types rest on every row.
///
/// What had to be guessed goes to the `log` crate. [`OpenedTable`] also gives it as data.
///
/// # Errors
///
/// If the location has no readable file, its files cannot be one table, or an option has a wrong value. For text,
/// also if a row cannot be split into cells. The message names the place, and the option that settles it.
///
/// # Example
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

impl OpenedTable {
    /// Opens a location as [`open_table`] does.
    ///
    /// # Errors
    ///
    /// As for [`open_table`].
    pub async fn open(ctx: &SessionContext, location: &str, options: &ReadOptions) -> Result<Self> {
        Self::open_at(ctx, location, options, Start::default()).await
    }

    /// # Errors
    ///
    /// Also if the input is not what the position was taken from, and with [`ReadError::TooEarly`] if an input that
    /// grows has too few rows yet to fix its types.
    pub(crate) async fn open_at(
        ctx: &SessionContext,
        location: &str,
        options: &ReadOptions,
        start: Start,
    ) -> Result<Self> {
        let state = ctx.state();
        let input = Input::new(location, options, start, &state);
        let kind = Location::of(location);
        check(&input, kind)?;

        let mut whole = None;
        let source = match kind {
            Location::Files if input.grows() => Box::pin(open_growing(&input, &state)).await?,
            Location::Files => {
                let own = Arc::clone(&input);
                let files;
                (files, whole) = in_thread(move || list_at_start(&own)).await?;
                open_files(&input, files, &state).await?
            }
            Location::Pipe => match open_pipe(&input, state.config().batch_size()).await? {
                Pipe::Live(source) => source,
                Pipe::Copied(file) => open_files(&input, vec![file], &state).await?,
            },
            Location::S3 => open_objects(&input, &state).await?,
            #[cfg(feature = "kafka")]
            Location::Topic(address) => super::kafka::source::open(&input, address).await?,
            #[cfg(not(feature = "kafka"))]
            Location::Topic(_) => {
                return plan_err!("this build cannot read Kafka: build it with the feature kafka");
            }
            Location::Unknown(scheme) => {
                return plan_err!(
                    "{scheme}:// is not supported: give a path, an s3:// location or a kafka:// topic"
                );
            }
        };
        Ok(Self {
            table: adapted(&input, &source)?,
            report: input.report.clone(),
            source,
            whole,
        })
    }

    /// The same input for the next plan of its job. A whole one is kept as it is, and a pipe goes on from where it is.
    pub(crate) async fn open_again(
        &self,
        ctx: &SessionContext,
        location: &str,
        options: &ReadOptions,
        start: Start,
    ) -> Result<Self> {
        if !self.source.goes_on() {
            return Ok(self.clone());
        }
        let Some(source) = Arc::clone(&self.source)
            .continued(options, start.types.as_ref())
            .transpose()?
        else {
            return Self::open_at(ctx, location, options, start).await;
        };
        let table = adapted(&Input::new(location, options, start, &ctx.state()), &source)?;
        Ok(Self {
            table,
            source,
            ..self.clone()
        })
    }
}

/// Refuses what cannot work, before any waiting for input.
fn check(input: &Input, kind: Location) -> Result<()> {
    let Input {
        location, options, ..
    } = input;
    if let Some(other) = options
        .cdc
        .as_ref()
        .filter(|form| !form.eq_ignore_ascii_case("debezium"))
    {
        return plan_err!("`cdc` is '{other}', but must be debezium");
    }
    match kind {
        Location::S3 if input.start.turn == Turn::Following && options.live => {
            return plan_err!(
                "`follow` cannot wait for more in {location}: it follows local files"
            );
        }
        Location::Files if options.newest_first && input.grows() => {
            return plan_err!(
                "`newest_first` is for an input that is whole: with `checkpoint` or `follow`, give it no `sorted` or `lateness`"
            );
        }
        _ if !input.is_saved() => {}
        Location::Pipe => {
            let name = input.name();
            return plan_err!(
                "{name} is a pipe, which cannot be resumed: with `checkpoint`, write it to a file"
            );
        }

        Location::Topic(_) if !options.live => {
            return plan_err!("with `checkpoint`, a topic needs `sorted` or `lateness`");
        }
        Location::S3 | Location::Unknown(_) => {
            return plan_err!(
                "`checkpoint` cannot resume {location}: it reads local files, and Kafka with the feature kafka"
            );
        }
        Location::Files | Location::Topic(_) => {}
    }
    let goes_by_order = Zone::of(options)?.is_some_and(|zone| zone.goes_by_order());
    if options.newest_first && (goes_by_order || matches!(kind, Location::Topic(_))) {
        return plan_err!("`newest_first` clashes with a topic, and with `clock_change` in-order");
    }
    match &options.bad_rows {
        Some(file) => check_outputs(&[location], &[OutputPlace::new("`bad_rows`", file)]),
        None => Ok(()),
    }
}

/// The input's files. For a checkpoint's whole input, also its position, which is the checksum of all of them.
fn list_at_start(input: &Input) -> Result<(Vec<DataFile>, Option<Position>)> {
    let listed = list(&input.location)?;
    if !input.is_saved() {
        return Ok((listed, None));
    }
    let root = root_of(&input.location);
    let known = |file: &DataFile| {
        KnownFile::by_all_bytes(&file.name_within(&root), &file.path)
            .map_err(|error| cannot_read(&file.name, error))
    };
    let files = listed.iter().map(known).collect::<Result<_>>()?;
    let position = Position::Whole { files };
    match &input.start.position {
        Some(earlier) if *earlier != position => {
            Err(ReadError::NotAsBefore(input.location.clone(), Change::WholeInput).into())
        }
        _ => Ok((listed, Some(position))),
    }
}

/// Parquet is read where it lies, in ranges. Any other format is downloaded first, since text is read twice.
async fn open_objects(input: &Arc<Input>, state: &SessionState) -> Result<Arc<dyn Source>> {
    let remote = Remote::new(&input.location, state.runtime_env())?;
    let objects = remote.list().await?;
    if remote.starts_as_parquet(&objects[0]).await? {
        let files = objects.into_iter().map(ParquetFile::from).collect();
        let open = |files| ParquetTable::open(input, state, remote.bucket.clone(), files);
        return open_parquet(
            input,
            files,
            |file| (file.name.clone(), file.partitions.clone()),
            open,
        )
        .await;
    }
    let mut copies = Vec::new();
    for object in objects {
        copies.push(remote.download(object).await?);
    }
    open_files(input, copies, state).await
}

/// The source as a table, under the options that apply once the rows are read.
fn adapted(input: &Input, source: &Arc<dyn Source>) -> Result<Arc<dyn TableProvider>> {
    let mut table: Arc<dyn TableProvider> = Arc::new(SourceTable(Arc::clone(source)));
    if input.options.newest_first {
        let name = input.name().to_owned();
        table = SourceTable::of(Reversed { name, table });
    }
    if source.read_schema().is_some() {
        return WithReserve::over(table);
    }
    if input.options.schema.is_some() {
        let finding = "it has types of its own, and keeps them".to_owned();
        let guess = Guess::warning("schema", finding, "`schema` is only for text");
        input.report.tell(input.name(), guess);
    }
    with_time_options(input.name(), table, &input.options)
}
