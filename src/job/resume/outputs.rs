//! A job's outputs, which stay open from one plan to the next.
//!
//! They are opened where the last save has left them, and all are checked before any is changed. When a new plan has
//! other columns, an output that names its columns in every row or file takes them. One with a header keeps that.

use std::collections::BTreeSet;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

use super::epoch::{Epoch, Sinks};
use crate::definition::is_hidden;
use crate::error::lock;
use crate::job::checkpoint::bad_rows::bad_rows_schema;
use crate::job::checkpoint::coordinator::BadRowsSinks;
use crate::job::checkpoint::format::Checkpoint;
use crate::job::checkpoint::store::Store;
use crate::job::header::{HeaderColumn, UnderHeader, source_name};
use crate::job::late::LateColumns;
use crate::job::observer::Level;
use crate::sink::{Destination, Escaping, Format, Saves, Sink, SinkState, Written, is_folder};
use crate::spec::{Edition, Side};

/// The columns of the outputs under one plan.
struct Columns {
    schema: SchemaRef,
    keys: Vec<usize>,
    header: Option<UnderHeader>,
    late: LateColumns,
}

pub(super) struct Outputs {
    pub sink: Box<dyn Sink>,
    header: Option<UnderHeader>,
    bad_rows: BadRowsSinks,
    /// The columns that have been said to be left out.
    told: BTreeSet<String>,
}

/// In a folder, each file has a header of its own.
fn has_one_header(format: Format, location: Option<&str>, store: &Store) -> bool {
    format.is_untyped() && !(store.is_saved && location.is_some_and(is_folder))
}

impl Outputs {
    /// A new job saves checkpoint 0 here, which fixes its options, its types and its headers.
    pub async fn open(epoch: &Epoch<'_>, store: &Store) -> Result<Self> {
        let (run, job) = (&epoch.run, epoch.run.job);
        let earlier = store.of_last(Checkpoint::clone);
        let mut checkpoint = earlier
            .clone()
            .map_or_else(|| epoch.first_checkpoint(store), Ok)?;
        if has_one_header(run.format, job.outputs.location.as_deref(), store)
            && checkpoint.header.is_none()
        {
            checkpoint.header = Some(epoch.columns()?);
        }
        let late = run.late.as_ref();
        if late.is_some_and(|late| has_one_header(late.format, Some(&late.location), store))
            && checkpoint.late_header.is_none()
        {
            let inputs = epoch.join()?.plans().map(|input| input.schema());
            checkpoint.late_header = Some(LateColumns::of(&epoch.plan).header(&inputs));
        }
        let mut told = BTreeSet::new();
        let columns = columns_of(epoch, &checkpoint, &mut told)?;

        let number = checkpoint.number;
        let destination = |earlier: Option<&SinkState>| {
            let mut to = run.destination(&epoch.plan);
            if store.edition() == Edition::First && job.outputs.escaping != Escaping::EverySign {
                to.style.formulas = run.formulas.escaping(Escaping::Nothing);
            }
            let (earlier, accepts_gap) = (earlier.cloned(), job.resuming.accepts_gap);
            Destination {
                saves: store.is_saved.then_some(Saves {
                    number,
                    earlier,
                    accepts_gap,
                }),
                ..to
            }
        };
        let state = |sink: &dyn Sink, format: Format| SinkState {
            format: format.name().to_owned(),
            written: sink.written(),
        };
        let to = destination(earlier.as_ref().map(|earlier| &earlier.output));
        let to = Destination {
            location: job.outputs.location.clone(),
            schema: columns.schema,
            keys: columns.keys,
            ..to
        };
        let mut sink = run.open_sink(to).await?;
        checkpoint.output = state(&*sink, run.format);
        if let Some(late) = late {
            run.open_late(late, columns.late, destination(checkpoint.late.as_ref()))
                .await?;
            checkpoint.late = late.with_sink(|sink| Ok(state(sink, late.format)))?;
        }
        let bad_rows = BadRowsSinks::default();
        // A topic that is left out gets no more markers, so it could not be asked about a later save.
        checkpoint.bad_rows.retain(|location, state| {
            !matches!(state.written, Written::Topic(_))
                || job.files_for_bad_rows().contains(&**location)
        });
        for location in job
            .files_for_bad_rows()
            .into_iter()
            .filter(|_| store.is_saved)
        {
            let mut to = destination(checkpoint.bad_rows.get(location));
            (to.option, to.location) = ("`bad_rows`", Some(location.to_owned()));
            (to.schema, to.style.format) = (bad_rows_schema(), Format::Jsonl);
            let sink = run.open_sink(to).await?;
            checkpoint
                .bad_rows
                .insert(location.to_owned(), state(&*sink, Format::Jsonl));
            lock(&bad_rows).insert(location.to_owned(), sink);
        }

        let written = |checkpoint: &Checkpoint| {
            let states = [&checkpoint.output]
                .into_iter()
                .chain(&checkpoint.late)
                .chain(checkpoint.bad_rows.values());
            Vec::from_iter(states.map(|state| state.written.clone()))
        };
        let is_new = earlier.is_none_or(|earlier| written(&earlier) != written(&checkpoint));
        store.begin_with(checkpoint, is_new)?;
        sink.begin()?;
        lock(&bad_rows)
            .values_mut()
            .try_for_each(|sink| sink.begin())?;
        Ok(Self {
            sink,
            header: columns.header,
            bad_rows,
            told,
        })
    }

    /// For the rows of the next plan.
    pub async fn change_columns(&mut self, epoch: &Epoch<'_>, store: &Store) -> Result<()> {
        if let Some(columns) = store
            .of_last(|last| columns_of(epoch, last, &mut self.told))
            .transpose()?
        {
            self.sink.change_columns(&columns.schema, &columns.keys);
            self.header = columns.header;
            if let Some(late) = &epoch.run.late {
                late.change_columns(columns.late);
            }
        }
        epoch
            .run
            .interrupt
            .unless_raised(self.sink.announce_columns())
            .await
    }

    pub fn sinks(&mut self) -> Sinks<'_> {
        Sinks {
            output: &mut *self.sink,
            header: self.header.as_ref(),
            bad_rows: &self.bad_rows,
        }
    }
}

/// It warns of the columns that a header leaves out, unless they are in `told`.
fn columns_of(
    epoch: &Epoch<'_>,
    checkpoint: &Checkpoint,
    told: &mut BTreeSet<String>,
) -> Result<Columns> {
    let (run, now, schema) = (&epoch.run, epoch.columns()?, epoch.plan.schema());
    let mut warn = |option: &str, names: Vec<&str>| {
        let new = Vec::from_iter(
            names
                .into_iter()
                .filter(|name| told.insert(format!("{option} {name}"))),
        );
        if !new.is_empty() {
            let warning = format!(
                "{option} has its header already, so what is new is left out of it: '{}'. JSON Lines, a folder and a \
                 topic can take new columns",
                new.join("', '")
            );
            run.observer.tell(Level::Warning, &warning);
        }
    };
    let header = checkpoint
        .header
        .as_ref()
        .map(|header| UnderHeader::new(header, &now, &schema));
    header
        .iter()
        .for_each(|header| warn("`output`", header.left_out(&now)));
    if let Some(header) = checkpoint
        .late_header
        .as_ref()
        .filter(|_| run.late.is_some())
    {
        let sources = BTreeSet::from_iter(
            header
                .iter()
                .flat_map(|column: &HeaderColumn| &column.sources),
        );
        for side in Side::BOTH {
            let input = epoch.join()?.plans()[side].schema();
            let names = input.fields().iter().map(|field| field.name().as_str());
            warn(
                "`late`",
                names
                    .filter(|name| !is_hidden(name) && !sources.contains(&source_name(side, name)))
                    .collect(),
            );
        }
    }
    Ok(Columns {
        schema: header
            .as_ref()
            .map_or(schema, |header| header.schema.clone()),
        // Some joins become time joins only as they are optimized.
        keys: match run.target().is_topic() {
            true => run.message_keys(&run.ctx.state().optimize(&epoch.query)?),
            false => Vec::new(),
        },
        late: checkpoint
            .late_header
            .as_deref()
            .map_or_else(|| LateColumns::of(&epoch.plan), LateColumns::under),
        header,
    })
}
