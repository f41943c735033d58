//! A job that is one time join of two inputs.
//!
//! The join's options say what part each column has, so they are checked first, and the inputs are opened for just
//! those parts. Under a checkpoint, everything is checked against it before anything is changed.

use std::sync::Arc;

use datafusion::common::{Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::first_edition::FirstEditionJob;
use super::shaping::Shaping;
use crate::definition::{InputNames, JoinDefinition, TypedJoin};
use crate::engine::Diagnosis;
use crate::error::find;
use crate::expression::{Functions, ValueRules};
use crate::frames::notes_on;
use crate::job::checkpoint::coordinator::Resume;
use crate::job::checkpoint::store::Store;
use crate::job::definition::{Job, JobInput, JoinQuery};
use crate::job::observer::Level;
use crate::job::run::Run;
use crate::plan::{LateHandling, TimeJoinConfig, time_join, with_readings};
use crate::source::{Location, OpenedTable, ReadError, ReadOptions, Start, name_of};
use crate::spec::{Edition, JoinKind, JoinOptions, PerSide, Side};

pub(crate) async fn run_join(run: &Run<'_>, join: &JoinQuery) -> Result<()> {
    let (state, kind) = (run.ctx.state(), join.kind);
    let mut options = join.options.clone();
    let shapings = PerSide::try_from_fn(|side| {
        Shaping::parse(&join.shapes[side], side, &state, &mut options)
    })?;
    let spec = options.validate(kind)?;
    if let Some(side) = Side::BOTH
        .into_iter()
        .find(|side| spec.sides[*side].time.is_none())
    {
        return plan_err!(
            "the time column of {side} is missing: name it with `time`; `timejoin inspect FILE` lists the columns"
        );
    }

    let store = Store::open(run.job, &spec)?;
    if let Some(finished) = store.as_ref().filter(|store| store.is_finished()) {
        finished.complete_last_save(&run.job.outputs)?;
        let outcome = format!(
            "the job in {} is finished, so nothing is read or written",
            finished.options.folder
        );
        run.observer.tell(Level::Outcome, &outcome);
        return Ok(());
    }
    let edition = store.as_ref().map(Store::edition).unwrap_or_default();
    let inputs = PerSide::from_fn(|side| {
        let mut input = join.inputs[side].clone();
        input.options = ReadOptions {
            live: spec.streams(side) || !spec.is_in_time_order(),
            passes_text_through: run.format.is_untyped(),
            idle_timeout: spec.idle_timeout,
            edition,
            ..input.options.for_join(&options, side)
        };
        shapings[side].add_roles(&mut input.options.roles);
        input
    });
    run.start_bad_rows(&[&inputs.a, &inputs.b])?;
    let shared = inputs
        .a
        .options
        .shared_with(&inputs.b.options)
        .filter(|_| inputs.a.location == inputs.b.location);
    let one_source = shared.is_some();
    let opened = match open_both(run, &inputs, shared, store.as_ref()).await {
        Err(ref error) if let Some(early @ ReadError::TooEarly { .. }) = find(error) => {
            run.observer
                .tell(Level::Outcome, &format!("the job has not begun: {early}"));
            return Ok(());
        }
        opened => opened?,
    };

    let rules = match edition {
        Edition::First => ValueRules {
            timezone: None,
            edition,
        },
        Edition::Second => TimeJoinConfig::of(state.config_options()).value_rules(),
    };
    let plans = PerSide::try_from_fn(|side| {
        let name = table_name(run.job, &inputs[side].location);
        run.inputs.count_bad_rows(side, name.table(), &opened[side]);
        shapings[side].applied(&state, name, &opened[side], &rules)
    })?;
    if let Some(store) = store.as_ref().filter(|_| edition == Edition::First) {
        let (then, now) = store.fixed_options();
        let job = FirstEditionJob {
            then,
            now,
            state: &state,
            tables: &opened,
            inputs: &plans,
            kind,
        };
        options = job.options_that_keep_its_meaning(options)?;
    }
    let late = LateHandling::of(state.config());
    let plan = time_join(
        plans.clone(),
        kind,
        options.clone(),
        late,
        Functions::Of(&state),
        rules,
    )?;
    notes_on(&plan)
        .iter()
        .for_each(|note| run.observer.tell(Level::Note, note));

    let locations = inputs.map(|input| input.location);
    let resume = store.map(|store| Resume {
        store,
        kind,
        locations,
        inputs: opened,
        one_source,
    });
    let counts = run
        .write(DataFrame::new(state.clone(), plan), run.target(), resume)
        .await?;
    // The result stands whether or not a cause is found.
    if run.job.explains_no_match
        && counts.is_some_and(|counts| counts.pairs == 0)
        && let Ok(Some(cause)) = run
            .interrupt
            .unless_raised(likely_cause(&state, plans, kind, options))
            .await
    {
        run.observer
            .tell(Level::Outcome, &format!("no row matched: {cause}"));
    }
    Ok(())
}

/// `shared` are the options of one reading that can serve both sides, if there is one.
async fn open_both(
    run: &Run<'_>,
    inputs: &PerSide<JobInput>,
    shared: Option<ReadOptions>,
    store: Option<&Store>,
) -> Result<PerSide<OpenedTable>> {
    let PerSide { a, b } = inputs;
    let (a, b) = match (store, shared) {
        // Each side has a position of its own, even in one file.
        (Some(store), _) => {
            let a = run.open(a, store.start_of(Side::A)?).await?;
            (a, run.open(b, store.start_of(Side::B)?).await?)
        }
        (None, Some(options)) => {
            let both = JobInput {
                options,
                ..a.clone()
            };
            return Ok(PerSide::both(run.open(&both, Start::default()).await?));
        }
        _ if a.location == b.location && Location::of(&a.location) == Location::Pipe => {
            return plan_err!(
                "one pipe is both sides, so it can be read in only one way: give the reading flags for both"
            );
        }
        // Both at once, as one program may be writing both pipes.
        _ => tokio::try_join!(run.open(a, Start::default()), run.open(b, Start::default()))?,
    };
    Ok(PerSide::new(a, b))
}

fn table_name(job: &Job, location: &str) -> TableReference {
    // A scheduler would take `a.parquet` for the table `parquet` of the schema `a`.
    let is_bare = location != "-" && !location.contains('/');
    match job.resources.cluster {
        Some(_) if is_bare => TableReference::bare(format!("./{location}")),
        _ => TableReference::bare(name_of(location)),
    }
}

/// Why a join has made no pair, from one more reading of its inputs.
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
    Ok(diagnosis.likely_cause("`timezone`"))
}
