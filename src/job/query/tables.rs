//! Opens the tables of a script, and registers them under their names.
//!
//! A table is read with the roles that the script's joins give its columns, which `uses` finds in the text. Any event
//! time is declared on it here too.

use datafusion::common::{Result, TableReference, plan_err};

use super::uses::Uses;
use crate::job::definition::{JobInput, ScriptTable};
use crate::job::run::Run;
use crate::plan::EventTime;
use crate::source::{Location, Start};
use crate::spec::Side;

pub(crate) async fn register_tables(
    run: &Run<'_>,
    tables: &[ScriptTable],
    uses: &Uses,
) -> Result<()> {
    // The inputs to open, and for each table the place of its own among them.
    let (mut inputs, mut places): (Vec<JobInput>, Vec<usize>) = Default::default();
    for table in tables {
        let mut input = table.input.clone();
        input.options.live = table.lateness.is_some() || uses.streams(&table.name);
        input.options.idle_timeout = uses.idle_timeout;
        input.options.roles = uses.roles_of(table);

        // A pipe under two names is still read only once.
        let is_pipe = Location::of(&input.location) == Location::Pipe;
        let known = inputs
            .iter()
            .position(|other| is_pipe && other.location == input.location);
        places.push(known.unwrap_or(inputs.len()));
        match known.map(|place| &mut inputs[place].options) {
            Some(options) if let Some(shared) = options.shared_with(&input.options) => {
                *options = shared
            }
            Some(_) => {
                return plan_err!(
                    "one pipe is {} and another table, so give both the same reading flags",
                    table.name
                );
            }
            None => inputs.push(input),
        }
    }
    run.start_bad_rows(&Vec::from_iter(&inputs))?;
    let opened = inputs.iter().map(|input| run.open(input, Start::default()));
    let opened = futures::future::try_join_all(opened).await?;

    for (table, place) in tables.iter().zip(places) {
        let name = TableReference::bare(&*table.name);
        if run.ctx.table_exist(name.clone())? {
            return plan_err!("`table` gives {} twice", table.name);
        }
        for side in Side::BOTH {
            run.inputs.count_bad_rows(side, &table.name, &opened[place]);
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
