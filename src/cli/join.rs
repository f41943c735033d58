//! The join commands.

use std::sync::Arc;

use clap::ArgMatches;
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::first_edition::FirstEditionJob;
use super::flags::{FlagsFor, Input, is_set, text, texts};
use super::job::Job;
use super::read_flags::read_options;
use super::resumed::{Reading, Resumed};
use super::shaping::{Shaping, shaped, shaping};
use super::spelling::{as_flag, dashed};
use super::stderr::note;
use crate::definition::{InputNames, JoinDefinition, TypedJoin};
use crate::engine::Diagnosis;
use crate::expression::{Functions, ValueRules};
use crate::plan::{LateHandling, TimeJoinConfig, notes_on, time_join, with_readings};
use crate::source::{Location, OpenedTable, ReadOptions, name_of};
use crate::spec::{
    Edition, JOIN_OPTIONS, JoinKind, JoinOption, JoinOptions, JoinSpec, PerSide, Side, Takes,
    with_options,
};

pub(super) async fn run(kind: JoinKind, job: &Job<'_>) -> Result<()> {
    let mut options = join_options(job.matches);
    let shapings =
        PerSide::try_from_fn(|side| shaping(job.matches, side, &job.ctx.state(), &mut options))?;
    let spec = options.validate(kind)?;
    if let Some(side) = Side::BOTH
        .into_iter()
        .find(|side| spec.sides[*side].time.is_none())
    {
        return plan_err!(
            "the time column of {side} is missing: name it with --time; `timejoin inspect FILE` lists the columns"
        );
    }
    // The summary accounts for every row of both files.
    job.ctx
        .state_ref()
        .write()
        .config_mut()
        .options_mut()
        .set("timejoin.push_filters", "false")?;
    if text(job.matches, "cluster").is_none() {
        // Partitions would write their rows in an order that depends on timing.
        job.ctx
            .state_ref()
            .write()
            .config_mut()
            .options_mut()
            .set("timejoin.partitioning", "single")?;
    }
    let locations = PerSide::new("A", "B").map(|side| text(job.matches, side).unwrap_or_default());
    let reads = PerSide::try_from_fn(|side| reading(job, side, &options, &spec, &shapings[side]))?;
    job.start_bad_rows(locations.iter().copied().zip(reads.iter()))?;
    let mut resumed = None;
    if let Some(folder) = text(job.matches, "checkpoint") {
        let readings = PerSide::from_fn(|side| Reading {
            location: locations[side],
            options: &reads[side],
        });
        resumed = Resumed::open(job, folder, &spec, readings).await?;
        if resumed.is_none() {
            return Ok(());
        }
    }
    let opened = match &resumed {
        Some(resumed) => resumed.tables(),
        None => open_both(job, locations, &reads).await?,
    };

    let state = job.ctx.state();
    let mut rules = TimeJoinConfig::of(state.config_options()).value_rules();
    let first_options = resumed.as_ref().and_then(Resumed::options_of_first_edition);
    if first_options.is_some() {
        rules = ValueRules {
            timezone: None,
            edition: Edition::First,
        };
    }
    let inputs = PerSide::try_from_fn(|side| {
        let name = table_name(job, locations[side]);
        job.inputs.count_bad_rows(side, name.table(), &opened[side]);
        shaped(&state, name, &opened[side], &shapings[side], &rules)
    })?;
    if let Some(then) = first_options {
        let job = FirstEditionJob {
            then,
            matches: job.matches,
            state: &state,
            tables: &opened,
            inputs: &inputs,
            kind,
        };
        options = job.options_that_keep_its_meaning(options)?;
    }
    let plan = time_join(
        inputs.clone(),
        kind,
        options.clone(),
        LateHandling::of(state.config()),
        Functions::Of(&state),
        rules,
    )?;
    for text in notes_on(&plan) {
        job.teller.note(&with_options(text, as_flag));
    }
    if let Some(resumed) = resumed {
        return resumed.run(DataFrame::new(state, plan)).await;
    }
    let counts = job
        .write(
            DataFrame::new(state.clone(), plan),
            text(job.matches, "output"),
        )
        .await?;
    job.commit(None).await?;
    if counts.is_some_and(|counts| counts.pairs == 0) && !is_set(job.matches, "quiet") {
        // The result stands whether or not a cause is found.
        if let Ok(Some(cause)) = job
            .interrupt
            .unless_signalled(likely_cause(&state, inputs, kind, options))
            .await
        {
            note(&format!("no row matched: {cause}"));
        }
    }
    Ok(())
}

async fn likely_cause(
    state: &SessionState,
    inputs: PerSide<LogicalPlan>,
    kind: JoinKind,
    options: JoinOptions,
) -> Result<Option<String>> {
    let (inputs, options) = with_readings(inputs, kind, options)?;
    let schemas = inputs.each_ref().map(|input| input.schema().as_arrow());
    let definition = JoinDefinition::without_output(kind, options, &schemas.map(InputNames::of))?;
    let mut diagnosis = Diagnosis::new(Arc::new(TypedJoin::new(&definition, schemas)?));
    for (side, input) in Side::BOTH.into_iter().zip(<[_; 2]>::from(inputs)) {
        let mut batches = DataFrame::new(state.clone(), input)
            .execute_stream()
            .await?;
        while let Some(batch) = batches.try_next().await? {
            diagnosis.see(side, &batch)?;
        }
    }
    Ok(diagnosis.likely_cause("--timezone"))
}

fn join_options(matches: &ArgMatches) -> JoinOptions {
    let mut options = JoinOptions::new();
    for JoinOption { info, is_sided, .. } in JOIN_OPTIONS {
        let for_one_side = Side::BOTH
            .iter()
            .filter(|_| *is_sided)
            .map(|side| side.option(info.name));
        for name in for_one_side.chain([info.name.to_owned()]) {
            let values = match info.takes {
                Takes::Nothing => Vec::from_iter(is_set(matches, &dashed(&name)).then_some("true")),
                _ => texts(matches, &dashed(&name)),
            };
            if !values.is_empty() {
                options = options.set(&name, values);
            }
        }
    }
    options
}

fn reading(
    job: &Job,
    side: Side,
    options: &JoinOptions,
    spec: &JoinSpec,
    shaping: &Shaping,
) -> Result<ReadOptions> {
    let mut read = read_options(FlagsFor {
        matches: job.matches,
        input: Input::Side(side),
    })?
    .for_join(options, side);
    read.roles.compared.extend_from_slice(&shaping.mentioned);
    read.roles
        .dates_and_times
        .extend(shaping.date_and_time.clone());
    Ok(ReadOptions {
        live: spec.streams(side) || !spec.is_in_time_order(),
        passes_text_through: job.format.is_untyped(),
        idle_timeout: spec.idle_timeout,
        ..read
    })
}

/// Both at once, as one program may be writing both pipes.
async fn open_both(
    job: &Job<'_>,
    locations: PerSide<&str>,
    reads: &PerSide<ReadOptions>,
) -> Result<PerSide<OpenedTable>> {
    if locations.a == locations.b {
        if let Some(read) = reads.a.shared_with(&reads.b) {
            let opened = job.open(locations.a, &read).await?;
            return Ok(PerSide::both(opened));
        }
        if Location::of(locations.a) == Location::Pipe {
            return plan_err!(
                "one pipe is both sides, so it can be read in only one way: give the reading flags for both"
            );
        }
    }
    let (a, b) = tokio::try_join!(
        job.open(locations.a, &reads.a),
        job.open(locations.b, &reads.b)
    )?;
    Ok(PerSide::new(a, b))
}

fn table_name(job: &Job, location: &str) -> TableReference {
    TableReference::bare(match location {
        // A scheduler would take `a.parquet` for the table `parquet` of the schema `a`.
        bare if bare != "-" && !bare.contains('/') && text(job.matches, "cluster").is_some() => {
            format!("./{bare}")
        }
        other => name_of(other).to_owned(),
    })
}
