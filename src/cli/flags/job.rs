//! Fills in a [`Job`] from the flags of a join command or of `sql`.
//!
//! All that is decided here is about flags: which of two wins, and which table one is for. What the job then does is
//! the library's business.

use std::fs;
use std::io::{self, IsTerminal};

use clap::ArgMatches;
use datafusion::common::{Result, plan_err};

use super::flag::{Flag, FlagsFor, Input, for_any_input, is_set, table_names, text, texts, value};
use crate::cli::report::spelling::dashed;
use crate::job::{Job, JobInput, JoinQuery, Query, Script, ScriptTable, Shape, dates_in};
use crate::sink::Format;
use crate::source::{KAFKA_OPTIONS, READ_OPTIONS, ReadOptions, cannot_read};
use crate::spec::{JOIN_OPTIONS, JoinKind, JoinOption, JoinOptions, PerSide, Side, Takes};

/// `kind` is that of a join command. Without one it is `sql`.
pub(crate) fn job_of(matches: &ArgMatches, kind: Option<JoinKind>) -> Result<Job> {
    let query = match kind {
        Some(kind) => Query::Join(Box::new(join(matches, kind)?)),
        None => Query::Script(script(matches)?),
    };
    // The job itself takes what is not for one side or table.
    let all = &table_names(matches);
    let input = Input::Table { name: "", all };
    let mut job = Job::named(query, &FlagsFor { matches, input })?;
    let defined_in = ["file", "kafka-config-file", "holidays"]
        .into_iter()
        .flat_map(|flag| for_any_input(matches, flag));
    job.defined_in = defined_in.map(str::to_owned).collect();

    if job.outputs.location.is_none() && io::stdout().is_terminal() {
        let format = job
            .outputs
            .format
            .get_or_insert(Format::Table.name().to_owned());
        if let Some(
            Format::Parquet | Format::Arrow | Format::ArrowStream | Format::Avro | Format::Xlsx,
        ) = Format::named(format)
        {
            return plan_err!("this format is not for a terminal: give -o FILE");
        }
    }
    Ok(job)
}

fn join(matches: &ArgMatches, kind: JoinKind) -> Result<JoinQuery> {
    let input = |side: Side| -> Result<_> {
        let options = ReadOptions::named(&FlagsFor {
            matches,
            input: Input::Side(side),
        })?;
        Ok(JobInput::new(
            text(matches, &side.to_string()).unwrap_or_default(),
            options,
        ))
    };
    Ok(JoinQuery {
        kind,
        options: join_options(matches)?,
        inputs: PerSide::try_from_fn(input)?,
        shapes: PerSide::from_fn(|side| Shape::named(&FlagsFor::all(matches), side)),
    })
}

fn join_options(matches: &ArgMatches) -> Result<JoinOptions> {
    let mut options = JoinOptions::new();
    for JoinOption { info, is_sided, .. } in JOIN_OPTIONS {
        let for_one_side = Side::BOTH
            .iter()
            .filter(|_| *is_sided)
            .map(|side| side.option(info.name));
        for name in for_one_side.chain([info.name.to_owned()]) {
            let values = match info.takes {
                Takes::Nothing => Vec::from_iter(is_set(matches, &dashed(&name)).then_some("true")),
                _ if name == "interpolate" => {
                    let lists = texts(matches, &name).into_iter();
                    lists
                        .flat_map(|list| list.split(','))
                        .map(str::trim)
                        .collect()
                }
                _ => texts(matches, &dashed(&name)),
            };
            if !values.is_empty() {
                options = options.set(&name, values);
            }
        }
    }
    if options.has("holidays") {
        let dates = texts(matches, "holidays").into_iter().map(dates_in);
        options = options.holidays(dates.collect::<Result<Vec<_>>>()?.concat());
    }
    Ok(options)
}

fn script(matches: &ArgMatches) -> Result<Script> {
    let tables = assignments(matches, "table", "NAME=PATH")?;
    let times = assignments(matches, "event-time", "TABLE=COLUMN")?;
    let latenesses = assignments(matches, "lateness", "TABLE=LENGTH")?;
    let given_for = |all: &[(&str, &str)], table: &str| {
        let found = all.iter().find(|(name, _)| *name == table);
        found.map(|(_, value)| (*value).to_owned())
    };
    if let Some((table, _)) = latenesses
        .iter()
        .find(|(table, _)| given_for(&times, table).is_none())
    {
        return plan_err!("--lateness for {table} needs --event-time {table}=COLUMN");
    }
    let all = &table_names(matches);
    if let Some((table, _)) = times.iter().find(|(table, _)| !all.contains(table)) {
        return plan_err!("--event-time names {table}, which no --table gives");
    }
    // What follows the `=` of a flag that takes no value can only be a table.
    let of_inputs = READ_OPTIONS.iter().chain(KAFKA_OPTIONS).map(Flag::of);
    for Flag { name: flag, .. } in of_inputs.filter(|flag| flag.takes == Takes::Nothing) {
        if let Some(name) = texts(matches, flag)
            .iter()
            .find(|name| !name.is_empty() && !all.contains(name))
        {
            return plan_err!("--{flag} names {name}, which no --table gives");
        }
    }

    let reading = |name: &str| {
        ReadOptions::named(&FlagsFor {
            matches,
            input: Input::Table { name, all },
        })
    };
    let table = |(name, location): (&str, &str)| {
        Ok(ScriptTable {
            name: name.to_owned(),
            input: JobInput::new(location, reading(name)?),
            event_time: given_for(&times, name),
            lateness: given_for(&latenesses, name),
        })
    };
    Ok(Script {
        tables: tables.into_iter().map(table).collect::<Result<_>>()?,
        text: script_text(matches)?,
        reading: reading("")?.into(),
    })
}

/// The values of a flag that reads `NAME=VALUE`. `form` shows that in the error.
fn assignments<'a>(
    matches: &'a ArgMatches,
    flag: &str,
    form: &str,
) -> Result<Vec<(&'a str, &'a str)>> {
    let split = |given: &'a str| match given.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name, value)),
        _ => plan_err!("--{flag} reads {form}, not '{given}'"),
    };
    texts(matches, flag).into_iter().map(split).collect()
}

fn script_text(matches: &ArgMatches) -> Result<String> {
    let Some(path) = text(matches, "file") else {
        return Ok(value(matches, "QUERY").unwrap_or_default());
    };
    let read = match path {
        "-" => io::read_to_string(io::stdin()),
        path => fs::read_to_string(path),
    };
    let script = read.map_err(|error| cannot_read(path, error))?;
    Ok(script.trim_start_matches('\u{feff}').to_owned())
}
