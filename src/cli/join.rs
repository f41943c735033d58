//! The four join commands.

use std::ops::ControlFlow;
use std::sync::Arc;

use clap::ArgMatches;
use datafusion::common::{DataFusionError, Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{self, Ident, visit_expressions_mut};
use futures::TryStreamExt;

use super::flags::{FlagsFor, Input, is_set, sided, text, texts};
use super::read_flags::read_options;
use super::run::Job;
use super::spelling::dashed;
use super::stderr::note;
use crate::columnar::names_of;
use crate::definition::{HIDDEN, InputNames, JoinDefinition, TypedJoin, find_column};
use crate::engine::Diagnosis;
use crate::io::{DateAndTime, OpenedTable, ReadOptions, is_stream, name_of};
use crate::plan::{LateHandling, time_join, with_readings};
use crate::spec::{JOIN_OPTIONS, JoinKind, JoinOption, JoinOptions, JoinSpec, PerSide, Side, Takes};
use crate::sql::parse_expression;

/// One side's SQL expressions.
#[derive(Default)]
struct Shaping {
    conditions: Vec<ast::Expr>,
    /// Each with the hidden column that will hold it.
    computed: Vec<(String, ast::Expr)>,
    /// The names that they mention.
    mentioned: Vec<String>,
    date_and_time: Option<DateAndTime>,
}

pub(super) async fn run(kind: JoinKind, run: &Job<'_>) -> Result<()> {
    let mut options = join_options(run.matches);
    let shapings = PerSide::try_from_fn(|side| shaping(run.matches, side, &run.ctx.state(), &mut options))?;
    let spec = options.validate(kind).map_err(DataFusionError::Plan)?;
    if let Some(side) = Side::BOTH.into_iter().find(|side| spec.sides[*side].time.is_none()) {
        return plan_err!(
            "the time column of {side} is missing: name it with --time; `timejoin inspect FILE` lists the columns"
        );
    }
    // The summary accounts for every row of both files.
    run.ctx.state_ref().write().config_mut().options_mut().set("timejoin.push_filters", "false")?;
    if text(run.matches, "cluster").is_none() {
        // Partitions would write their rows in an order that depends on timing.
        run.ctx.state_ref().write().config_mut().options_mut().set("timejoin.partitioning", "single")?;
    }
    let locations = PerSide::new("A", "B").map(|side| text(run.matches, side).unwrap_or_default());
    let reads = PerSide::try_from_fn(|side| reading(run, side, &options, &spec, &shapings[side]))?;
    let opened = open_both(run, locations, &reads).await?;

    let state = run.ctx.state();
    let inputs = PerSide::try_from_fn(|side| {
        shaped(&state, table_name(run, locations[side]), &opened[side], &shapings[side])
    })?;
    let plan = time_join(inputs.clone(), kind, options.clone(), LateHandling::of(state.config()))?;
    let counts = run.write(DataFrame::new(state.clone(), plan), text(run.matches, "output")).await?;
    run.commit(None).await?;
    if counts.is_some_and(|counts| counts.pairs == 0) && !is_set(run.matches, "quiet") {
        // The result stands whether or not a cause is found.
        if let Ok(Some(cause)) =
            run.interrupt.unless_signalled(likely_cause(&state, inputs, kind, options)).await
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
        let mut batches = DataFrame::new(state.clone(), input).execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            diagnosis.see(side, &batch)?;
        }
    }
    Ok(diagnosis.likely_cause("--timezone"))
}

fn join_options(matches: &ArgMatches) -> JoinOptions {
    let mut options = JoinOptions::new();
    for JoinOption { info, is_sided, .. } in JOIN_OPTIONS {
        let for_one_side = Side::BOTH.iter().filter(|_| *is_sided).map(|side| side.option(info.name));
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

/// Parses a side's expressions, and points the options at the columns that will hold them.
fn shaping(
    matches: &ArgMatches,
    side: Side,
    state: &SessionState,
    options: &mut JoinOptions,
) -> Result<Shaping> {
    let mut shaping = Shaping::default();
    let mut parse = |flag: &str, sql: &str| {
        let (parsed, start) = (parse_expression(state, sql), sql.chars().take(200).collect::<String>());
        let mut expr = parsed
            .map_err(|error| plan_datafusion_err!("--{flag} '{start}' is no SQL expression: {error}"))?;
        for_each_name(&mut expr, |name| shaping.mentioned.push(name.value.clone()));
        Ok::<_, DataFusionError>(expr)
    };
    let conditions = [texts(matches, "where"), texts(matches, &sided(side, "where"))].concat();
    shaping.conditions = conditions.into_iter().map(|sql| parse("where", sql)).collect::<Result<_>>()?;
    for role in ["key", "time"] {
        let flag = format!("{role}-expr");
        // What is given for the side wins over what is given for both, column or expression.
        let has_own = |flag: &str| !texts(matches, &sided(side, flag)).is_empty();
        let given = |name: &str| {
            texts(matches, &if has_own(role) || has_own(&flag) { sided(side, name) } else { name.to_owned() })
        };
        let mut columns: Vec<String> = given(role).into_iter().map(str::to_owned).collect();
        for sql in given(&flag) {
            columns.push(format!("{HIDDEN}{role}{}", columns.len()));
            shaping.computed.extend(columns.last().cloned().zip(Some(parse(&flag, sql)?)));
        }
        let has_expression = !given(&flag).is_empty();
        match &columns[..] {
            [_, _, ..] if role == "time" && has_expression => {
                return plan_err!("--time and --time-expr clash: give one of them for each side");
            }
            [date, time] if role == "time" => {
                shaping.date_and_time = Some(DateAndTime { date: date.clone(), time: time.clone() });
            }
            [_, _, ..] if role == "time" => {
                return plan_err!("--time names one column, or a date and a time of day");
            }
            _ => {}
        }
        if let Some(both) = &shaping.date_and_time {
            *options = options.clone().set(&side.option(role), [both.column()]);
        } else if has_expression {
            *options = options.clone().set(&side.option(role), columns);
        }
    }
    Ok(shaping)
}

fn for_each_name(expr: &mut ast::Expr, mut visit: impl FnMut(&mut Ident)) {
    let _: ControlFlow<()> = visit_expressions_mut(expr, |expr| {
        match expr {
            ast::Expr::Identifier(name) => visit(name),
            ast::Expr::CompoundIdentifier(names) => names.iter_mut().take(1).for_each(&mut visit),
            _ => {}
        }
        ControlFlow::Continue(())
    });
}

fn reading(
    run: &Job,
    side: Side,
    options: &JoinOptions,
    spec: &JoinSpec,
    shaping: &Shaping,
) -> Result<ReadOptions> {
    let own = &spec.sides[side];
    let mut read =
        read_options(FlagsFor { matches: run.matches, input: Input::Side(side) })?.for_join(options, side);
    read.compared.extend_from_slice(&shaping.mentioned);
    let computed_with = read.compared.iter().chain(&spec.valid_to).chain(&spec.deleted).cloned().collect();
    for both in shaping.date_and_time.iter().cloned() {
        read.compared.extend([both.date.clone(), both.time.clone()]);
        read.roles.dates_and_times.push(both);
    }
    Ok(ReadOptions {
        live: own.sorted || own.lateness.is_some() || !spec.is_in_time_order(),
        computed_with: run.format.is_untyped().then_some(computed_with),
        idle_timeout: spec.idle_timeout,
        ..read
    })
}

/// Both at once, as one program may be writing both pipes.
async fn open_both(
    run: &Job<'_>,
    locations: PerSide<&str>,
    reads: &PerSide<ReadOptions>,
) -> Result<PerSide<OpenedTable>> {
    if locations.a == locations.b {
        if let Some(read) = reads.a.shared_with(&reads.b) {
            let opened = run.open(locations.a, &read).await?;
            return Ok(PerSide::both(opened));
        }
        if is_stream(locations.a) {
            return plan_err!(
                "one pipe is both sides, so it can be read in only one way: give the reading flags for both"
            );
        }
    }
    let (a, b) = tokio::try_join!(run.open(locations.a, &reads.a), run.open(locations.b, &reads.b))?;
    Ok(PerSide::new(a, b))
}

fn table_name(run: &Job, location: &str) -> TableReference {
    TableReference::bare(match location {
        // A scheduler would take `a.parquet` for the table `parquet` of the schema `a`.
        bare if bare != "-" && !bare.contains('/') && text(run.matches, "cluster").is_some() => {
            format!("./{bare}")
        }
        other => name_of(other).to_owned(),
    })
}

fn shaped(
    state: &SessionState,
    name: TableReference,
    opened: &OpenedTable,
    shaping: &Shaping,
) -> Result<LogicalPlan> {
    let mut plan = LogicalPlanBuilder::scan(name, provider_as_source(Arc::clone(&opened.table)), None)?;
    let schema = Arc::clone(plan.schema());
    let names = names_of(schema.fields());
    let planned = |expr: &ast::Expr| {
        let mut expr = expr.clone();
        for_each_name(&mut expr, |name| {
            if let (Ok(column), None) = (find_column(&names, &name.value, "", ""), name.quote_style) {
                *name = Ident::with_quote('"', names[column]);
            }
        });
        state.create_logical_expr_from_sql_expr(ast::ExprWithAlias { expr, alias: None }, &schema)
    };
    for condition in &shaping.conditions {
        plan = plan.filter(planned(condition)?)?;
    }
    if shaping.computed.is_empty() {
        return plan.build();
    }
    let computed = shaping.computed.iter().map(|(name, expr)| Ok(planned(expr)?.alias(name)));
    plan.project(
        schema
            .columns()
            .into_iter()
            .map(|column| Ok(Expr::Column(column)))
            .chain(computed)
            .collect::<Result<Vec<_>>>()?,
    )?
    .build()
}
