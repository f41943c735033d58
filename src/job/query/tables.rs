//! Opens the tables of a script, and registers them under their names.
//!
//! A table is read with the roles that the script's joins give its columns, which `uses` finds in the text. Any event
//! time is declared on it here too.

use datafusion::common::{Result, TableReference, plan_err};

use super::uses::Uses;
use crate::job::definition::{JobInput, ScriptTable};
use crate::job::resume::Inputs;
use crate::job::run::Run;
use crate::plan::EventTime;
use crate::source::Location;
use crate::spec::Side;

/// The inputs that a script's tables are read from.
pub(crate) struct Tables<'a> {
    tables: &'a [ScriptTable],
    /// Each under the name of the first table that it is.
    inputs: Vec<(&'a str, JobInput)>,
    /// For each table, the place of its own among those.
    places: Vec<usize>,
}

impl<'a> Tables<'a> {
    pub fn new(run: &Run<'_>, tables: &'a [ScriptTable], uses: &Uses) -> Result<Self> {
        let (mut inputs, mut places): (Vec<(&str, JobInput)>, Vec<usize>) = Default::default();
        for table in tables {
            let mut input = table.input.clone();
            input.options.live = table.lateness.is_some() || uses.streams(&table.name);
            input.options.timezone = input.options.timezone.or(run.job.timezone.clone());
            input.options.idle_timeout = uses.idle_timeout;
            input.options.roles = uses.roles_of(table);

            // A pipe under two names is still read only once.
            let is_pipe = Location::of(&input.location) == Location::Pipe;
            let known = inputs
                .iter()
                .position(|(_, other)| is_pipe && other.location == input.location);
            places.push(known.unwrap_or(inputs.len()));
            match known.map(|place| &mut inputs[place].1.options) {
                Some(options) if let Some(shared) = options.shared_with(&input.options) => {
                    *options = shared
                }
                Some(_) => {
                    return plan_err!(
                        "one pipe is {} and another table, so give both the same reading flags",
                        table.name
                    );
                }
                None => inputs.push((&table.name, input)),
            }
        }
        Ok(Self {
            tables,
            inputs,
            places,
        })
    }

    pub fn start_bad_rows(&self, run: &Run<'_>) -> Result<()> {
        run.start_bad_rows(&Vec::from_iter(self.inputs.iter().map(|(_, input)| input)))
    }

    /// The name of the input that a table is read from.
    pub fn input_of(&self, table: &str) -> Option<&'a str> {
        let place = self.tables.iter().position(|own| own.name == table)?;
        Some(self.inputs[self.places[place]].0)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.inputs.iter().map(|(name, _)| *name)
    }

    /// Opens all at once, as one program may be writing several pipes.
    pub async fn register(&self, run: &Run<'_>, inputs: &Inputs) -> Result<()> {
        let opened = Vec::from_iter(
            self.inputs
                .iter()
                .map(|(name, input)| inputs.open(run, name, input)),
        );
        let opened = futures::future::try_join_all(opened).await?;
        for (table, &place) in self.tables.iter().zip(&self.places) {
            let name = TableReference::bare(&*table.name);
            if run.ctx.table_exist(name.clone())? {
                return plan_err!("`table` gives {} twice", table.name);
            }
            for side in Side::BOTH {
                run.count_bad_rows(side, &table.name, &opened[place]);
            }
            run.ctx
                .register_table(name.clone(), opened[place].table())?;
            if let Some(column) = &table.event_time {
                let latenesses = table.lateness.iter().map(String::as_str);
                let time = latenesses.fold(EventTime::new(column), EventTime::lateness);
                time.declare(&run.ctx, name).await?;
            }
        }
        Ok(())
    }
}
