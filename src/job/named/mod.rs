//! A job from options that are given by name: the flags of the command, or the keywords of Python.
//!
//! The options of the joins and of reading have tables of their own. Here are the rest: the SQL that shapes an input,
//! and what a job writes, saves and may use.

mod holidays;

use std::ops::RangeInclusive;
use std::time::Duration;

use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::definition::{Job, Limits, Outputs, Query, Resuming, Shape, Terms};
use crate::sink::Escaping;
use crate::source::kafka_settings;
use crate::spec::{Amount, NamedOptions, Side, parse_size};

pub use holidays::dates_in;

const THREADS: RangeInclusive<usize> = 1..=1024;
const BATCH_ROWS: RangeInclusive<usize> = 1..=1 << 24;

impl Job {
    /// # Errors
    ///
    /// If a value is wrong, or two options clash.
    pub(crate) fn named(query: Query, given: &impl NamedOptions) -> Result<Self> {
        let job = Self {
            outputs: Outputs::named(given)?,
            resuming: Resuming {
                checkpoint: given.owned("checkpoint"),
                every: given.text("checkpoint_every").map(interval).transpose()?,
                finishes: given.is_on("finish"),
                follows: given.is_on("follow"),
                accepts_gap: given.is_on("accept_gap"),
            },
            resources: Limits::named(given)?,
            timezone: given.owned("timezone"),
            metrics: given.owned("metrics"),
            counts_gaps: given.is_on("stats"),
            explains_no_match: !given.is_on("quiet"),
            is_quiet: given.is_on("quiet"),
            ..Self::new(query)
        };
        let has_reversed_input = job.inputs().iter().any(|input| input.options.newest_first);
        if has_reversed_input && job.resources.cluster.is_some() {
            return plan_err!(
                "`newest_first` clashes with `cluster`, which reads each file in its own order"
            );
        }
        Ok(job)
    }
}

impl Outputs {
    fn named(given: &impl NamedOptions) -> Result<Self> {
        let escaping = match ["keep_formulas", "escape_formulas"].map(|name| given.is_on(name)) {
            [true, true] => return plan_err!("`keep_formulas` and `escape_formulas` clash"),
            [true, false] => Escaping::Nothing,
            [false, true] => Escaping::EverySign,
            [false, false] => Escaping::WhatWouldRun,
        };
        Ok(Self {
            location: given.owned("output").filter(|path| path != "-"),
            keeps_rows: false,
            format: given.owned("format"),
            late: given.owned("late"),
            force: given.is_on("force"),
            escaping,
            kafka: kafka_settings(given)?,
        })
    }
}

impl Limits {
    pub fn named(given: &impl NamedOptions) -> Result<Self> {
        let size = |text| {
            parse_size(text)
                .map_err(|advice| plan_datafusion_err!("`memory_limit` is '{text}': {advice}"))
        };
        Ok(Self {
            threads: count(given, "threads", THREADS)?,
            batch_size: count(given, "batch_size", BATCH_ROWS)?,
            memory_limit: given.text("memory_limit").map(size).transpose()?,
            cluster: given.owned("cluster"),
        })
    }
}

impl Shape {
    pub fn named(given: &impl NamedOptions, side: Side) -> Self {
        let texts = |name: &str| Vec::from_iter(given.texts(name).into_iter().map(str::to_owned));
        // What is given for the side wins over what is given for both, be it a column or an expression.
        let terms = |role: &str| {
            let names = [role.to_owned(), format!("{role}_expr")];
            let own = names.each_ref().map(|name| texts(&side.option(name)));
            let [columns, expressions] = match own.iter().all(Vec::is_empty) {
                true => names.map(|name| texts(&name)),
                false => own,
            };
            Terms {
                columns,
                expressions,
            }
        };
        Self {
            conditions: [texts("where"), texts(&side.option("where"))].concat(),
            key: terms("key"),
            time: terms("time"),
            end: terms("end"),
        }
    }
}

fn count(
    given: &impl NamedOptions,
    name: &str,
    allowed: RangeInclusive<usize>,
) -> Result<Option<usize>> {
    let parsed = |text: &str| match text.parse() {
        Ok(count) if allowed.contains(&count) => Ok(count),
        _ => plan_err!(
            "`{name}` is '{text}', but must be a whole number from {} to {}",
            allowed.start(),
            allowed.end()
        ),
    };
    given.text(name).map(parsed).transpose()
}

fn interval(text: &str) -> Result<Duration> {
    match Amount::parse(text).ok().and_then(Amount::duration) {
        Some(duration) if !duration.is_zero() => Ok(duration),
        _ => plan_err!("`checkpoint_every` is '{text}': give a duration above zero, such as 10s"),
    }
}
