//! The tables that the flags of `timejoin sql` give.

use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};

use super::flags::{Flag, FlagsFor, Input, texts};
use super::job::Job;
use super::read_flags::{read_options, reading_and_kafka};
use super::uses::Uses;
use crate::plan::EventTime;
use crate::source::{Location, ReadOptions};
use crate::spec::{Side, Takes};

fn assignments<'a>(job: &Job<'a>, flag: &str, form: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let split = |given: &'a str| {
        given
            .split_once('=')
            .filter(|(name, value)| !name.is_empty() && !value.is_empty())
    };
    texts(job.matches, flag)
        .into_iter()
        .map(|given| {
            split(given).ok_or_else(|| plan_datafusion_err!("--{flag} reads {form}, not '{given}'"))
        })
        .collect()
}

pub(super) async fn register(job: &Job<'_>, uses: &Uses) -> Result<()> {
    let tables = assignments(job, "table", "NAME=PATH")?;
    let (times, latenesses) = (
        assignments(job, "event-time", "TABLE=COLUMN")?,
        assignments(job, "lateness", "TABLE=LENGTH")?,
    );
    let lateness_of = |table: &str| {
        latenesses
            .iter()
            .find(|(name, _)| *name == table)
            .map(|(_, length)| *length)
    };
    if let Some((table, _)) = latenesses
        .iter()
        .find(|(table, _)| !times.iter().any(|(name, _)| name == table))
    {
        return plan_err!("--lateness for {table} needs --event-time {table}=COLUMN");
    }
    if let Some((table, _)) = times
        .iter()
        .find(|(table, _)| !tables.iter().any(|(name, _)| name == table))
    {
        return plan_err!("--event-time names {table}, which no --table gives");
    }
    let names: Vec<&str> = tables.iter().map(|(name, _)| *name).collect();
    check_switches(job, &names)?;

    // A pipe under two names is still read only once.
    let (mut readings, mut places): (Vec<(&str, ReadOptions)>, Vec<usize>) = Default::default();
    for (name, location) in &tables {
        let mut options = ReadOptions {
            live: lateness_of(name).is_some() || uses.streams(name),
            idle_timeout: uses.idle_timeout,
            roles: uses.roles.clone(),
            ..read_options(FlagsFor {
                matches: job.matches,
                input: Input::Table { name, all: &names },
            })?
        };
        options.roles.times.extend(
            times
                .iter()
                .filter(|(table, _)| table == name)
                .map(|(_, time)| time.to_string()),
        );
        let known = readings
            .iter()
            .position(|(other, _)| other == location && (Location::of(location) == Location::Pipe));
        places.push(known.unwrap_or(readings.len()));
        match known.map(|place| &mut readings[place].1) {
            Some(shared) => {
                *shared = shared.shared_with(&options).ok_or_else(|| {
                    plan_datafusion_err!(
                        "one pipe is {name} and another table, so give both the same reading flags"
                    )
                })?;
            }
            None => readings.push((location, options)),
        }
    }
    job.start_bad_rows(
        readings
            .iter()
            .map(|(location, options)| (*location, options)),
    )?;
    let opened = futures::future::try_join_all(
        readings
            .iter()
            .map(|(location, options)| job.open(location, options)),
    )
    .await?;
    for ((name, _), place) in tables.iter().zip(places) {
        if job.ctx.table_exist(TableReference::bare(*name))? {
            return plan_err!("--table gives {name} twice");
        }
        Side::BOTH
            .into_iter()
            .for_each(|side| job.inputs.count_bad_rows(side, name, &opened[place]));
        job.ctx
            .register_table(TableReference::bare(*name), opened[place].table())?;
    }
    for (table, column) in times {
        let event_time = lateness_of(table)
            .into_iter()
            .fold(EventTime::new(column), EventTime::lateness);
        event_time
            .declare(&job.ctx, TableReference::bare(table))
            .await?;
    }
    Ok(())
}

/// What follows the `=` of a flag that takes no value can only be a table.
fn check_switches(job: &Job, tables: &[&str]) -> Result<()> {
    for Flag { name: flag, .. } in reading_and_kafka().filter(|flag| flag.takes == Takes::Nothing) {
        if let Some(name) = texts(job.matches, flag)
            .iter()
            .find(|name| !name.is_empty() && !tables.contains(name))
        {
            return plan_err!("--{flag} names {name}, which no --table gives");
        }
    }
    Ok(())
}
