//! A job that is one time join of two inputs.
//!
//! The join's options say what part each column has, so they are checked first, and the inputs are opened for just those
//! parts. A run may plan it more than once, each time for the types that the inputs have by then.

use std::sync::Arc;
use std::sync::Mutex;

use datafusion::common::{Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, UNNAMED_TABLE};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::first_edition::FirstEditionJob;
use super::shaping::Shaping;
use crate::definition::{InputNames, JoinDefinition, TypedJoin};
use crate::engine::Diagnosis;
use crate::error::lock;
use crate::expression::{Functions, ValueRules};
use crate::job::checkpoint::meaning::Meaning;
use crate::job::checkpoint::migration::OldFlags;
use crate::job::checkpoint::store::Store;
use crate::job::definition::{Job, JobInput, JoinQuery};
use crate::job::observer::Level;
use crate::job::resume::{Inputs, Planned, Resumable, run_resumable};
use crate::job::run::Run;
use crate::plan::{LateHandling, TimeJoinConfig, notes_on, prepared_inputs, time_join};
use crate::source::{Location, OpenedTable, ReadOptions, name_of};
use crate::spec::JoinSpec;
use crate::spec::{Edition, JoinKind, JoinOptions, PerSide, Side};

pub(crate) async fn run_join(run: &Run<'_>, join: &JoinQuery) -> Result<()> {
    let (state, query) = (run.ctx.state(), ShapedJoin::new(run, join)?);
    if run.job.resuming.files_grow() && !query.spec.is_in_time_order() {
        let option = if run.job.saves() {
            "checkpoint"
        } else {
            "follow"
        };
        return plan_err!(
            "`{option}` needs time order, and clashes with `order` stream and `arrival`"
        );
    }
    run.start_bad_rows(&Vec::from_iter(
        Side::BOTH
            .map(|side| query.input(run, side, None, Edition::default()))
            .iter()
            .flatten(),
    ))?;
    let counts = run_resumable(run, &query, Meaning::of_join(join)).await?;

    // The result stands whether or not a cause is found.
    let plans = lock(&query.last_inputs).take();
    if let Some(plans) = plans
        .filter(|_| run.job.explains_no_match && counts.is_some_and(|counts| counts.pairs == 0))
        && let Ok(Some(cause)) = run
            .interrupt
            .unless_raised(likely_cause(&state, plans, join.kind, query.options))
            .await
    {
        run.observer
            .tell(Level::Outcome, &format!("no row matched: {cause}"));
    }
    Ok(())
}

pub(super) struct ShapedJoin<'a> {
    join: &'a JoinQuery,
    /// They name the columns that the shapings add.
    pub options: JoinOptions,
    shapings: PerSide<Shaping>,
    spec: JoinSpec,
    /// The inputs of the last plan.
    last_inputs: Mutex<Option<PerSide<LogicalPlan>>>,
}

impl<'a> ShapedJoin<'a> {
    /// Checks the options, and opens nothing.
    pub fn new(run: &Run<'_>, join: &'a JoinQuery) -> Result<Self> {
        let (state, mut options) = (run.ctx.state(), join.options.clone());
        let shapings = PerSide::try_from_fn(|side| {
            Shaping::parse(&join.shapes[side], side, &state, &mut options)
        })?;
        let spec = options.validate(join.kind)?;
        if let Some(side) = Side::BOTH.into_iter().find(|side| {
            spec.sides[*side].time.is_none() && join.inputs[*side].options.cdc.is_none()
        }) {
            return plan_err!(
                "the time column of {side} is missing: name it with `time`; `timejoin inspect FILE` lists the columns"
            );
        }
        Ok(Self {
            join,
            options,
            shapings,
            spec,
            last_inputs: Mutex::default(),
        })
    }

    /// The plans that give each side's rows to the join.
    pub fn shaped(
        &self,
        run: &Run<'_>,
        opened: &PerSide<OpenedTable>,
        rules: &ValueRules,
    ) -> Result<PerSide<LogicalPlan>> {
        PerSide::try_from_fn(|side| {
            let name = table_name(run.job, &self.join.inputs[side].location);
            run.count_bad_rows(side, name.table(), &opened[side]);
            self.shapings[side].applied(&run.ctx.state(), name, &opened[side], rules)
        })
    }

    /// A side's input, with what its reader must know of the join.
    pub fn input(
        &self,
        run: &Run<'_>,
        side: Side,
        old: Option<&OldFlags>,
        edition: Edition,
    ) -> Result<JobInput> {
        let input = &self.join.inputs[side];
        let options = &input.options;
        let given = old.map_or_else(
            || Ok(options.clone()),
            |old| old.read_options(side, options),
        )?;
        let mut options = ReadOptions {
            live: self.spec.streams(side) || !self.spec.is_in_time_order(),
            passes_text_through: run.format.is_untyped(),
            idle_timeout: self.spec.idle_timeout,
            timezone: given
                .timezone
                .clone()
                .or(run.job.timezone.clone().filter(|_| old.is_none())),
            edition,
            ..given.for_join(&self.options, side)
        };
        self.shapings[side].add_roles(&mut options.roles);
        Ok(JobInput {
            options,
            ..input.clone()
        })
    }
}

impl Resumable for ShapedJoin<'_> {
    async fn plan(&self, run: &Run<'_>, inputs: &Inputs, store: &Store) -> Result<Planned> {
        let (state, kind, edition) = (run.ctx.state(), self.join.kind, store.edition());
        let old_flags = store.flags_to_migrate();
        let old = old_flags.as_ref().map(OldFlags);
        let PerSide { a, b } =
            PerSide::try_from_fn(|side| self.input(run, side, old.as_ref(), edition))?;
        let shared = read_once(run, &a, &b)?;
        let one_source = shared.is_some();
        let (table_of_b, opened) = match shared {
            Some(options) => {
                let first = inputs.open(run, "A", &JobInput { options, ..a }).await?;
                let (table, second) = inputs.open_twice(run, "A", "B").await?;
                (table, PerSide::new(first, second))
            }
            // Both at once, as one program may be writing both pipes.
            None => {
                let (a, b) =
                    tokio::try_join!(inputs.open(run, "A", &a), inputs.open(run, "B", &b))?;
                ("B".to_owned(), PerSide::new(a, b))
            }
        };

        let rules = match edition {
            Edition::First => ValueRules {
                timezone: None,
                edition,
            },
            Edition::Second => TimeJoinConfig::of(state.config_options()).value_rules(),
        };
        let plans = self.shaped(run, &opened, &rules)?;
        let mut options = old.map_or_else(
            || self.options.clone(),
            |old| old.join_options(self.options.clone()),
        );
        if let Some(then) = store
            .of_last(|last| last.options.clone())
            .filter(|_| edition == Edition::First)
        {
            let job = FirstEditionJob {
                then: &then,
                now: &store.meaning.options,
                state: &state,
                tables: &opened,
                inputs: &plans,
                kind,
            };
            options = job.options_that_keep_its_meaning(options)?;
        }
        let query = time_join(
            plans.clone(),
            kind,
            options,
            LateHandling::of(state.config()),
            Functions::Of(&state),
            rules,
        )?;
        notes_on(&query)
            .iter()
            .for_each(|note| run.observer.tell(Level::Note, note));
        *lock(&self.last_inputs) = Some(plans);
        Ok(Planned {
            query,
            tables: Ok(PerSide::new("A".to_owned(), table_of_b)),
            one_source,
        })
    }
}

/// How to read an input that is both sides, if one reading serves both.
pub(super) fn read_once(run: &Run<'_>, a: &JobInput, b: &JobInput) -> Result<Option<ReadOptions>> {
    match a.options.shared_with(&b.options) {
        _ if a.location != b.location || a.table.is_some() => Ok(None),
        None if Location::of(&a.location) == Location::Pipe && !run.job.saves() => {
            plan_err!(
                "one pipe is both sides, so it can be read in only one way: give the reading flags for both"
            )
        }
        shared => Ok(shared),
    }
}

fn table_name(job: &Job, location: &str) -> TableReference {
    // A scheduler would take `a.parquet` for the table `parquet` of the schema `a`.
    let is_bare = location != "-" && !location.contains('/');
    match job.resources.cluster {
        _ if location.is_empty() => TableReference::bare(UNNAMED_TABLE),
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
    let (inputs, options) = prepared_inputs(inputs, kind, options)?;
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
