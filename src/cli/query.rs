//! `timejoin sql`.

use std::collections::HashSet;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{
    DataFusionError, Result, TableReference, exec_datafusion_err, plan_datafusion_err, plan_err,
};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, TableFactor, VisitorMut,
    visit_relations,
};

use super::copy;
use super::flags::{ForSide, text, texts};
use super::read_flags::read_options;
use super::run::Run;
use crate::exec::TimeJoinExec;
use crate::io::{ReadOptions, is_stream};
use crate::plan::EventTime;
use crate::spec::{Amount, Side};
use crate::sql::{SqlText, join_kind};

const STATEMENT: &str = "statement ";

pub(super) async fn run(run: &Run<'_>) -> Result<()> {
    let statements = SqlText::split(&run.ctx.state(), &script(run)?)?;
    if statements.is_empty() {
        return plan_err!("there is no SQL statement to run");
    }
    let named = |number: usize| {
        let (line, is_alone) = (statements[number].line(), statements.len() == 1);
        move |error: DataFusionError| {
            if is_alone {
                error
            } else {
                error.context(format!("{STATEMENT}{}, from line {line}", number + 1))
            }
        }
    };

    let mut uses = Uses::default();
    for (number, statement) in statements.iter().enumerate() {
        SqlText::visit(&mut statement.parse(&run.ctx.state()).map_err(named(number))?, &mut uses);
    }
    register_tables(run, &uses).await?;

    for (number, statement) in statements.iter().enumerate() {
        let output = text(run.matches, "output").filter(|_| number + 1 == statements.len());
        run_statement(run, statement.clone(), output).await.map_err(named(number))?;
    }
    run.commit(None).await
}

/// Which statement of a script the error is from.
pub(super) fn statement_of(error: &DataFusionError) -> Option<&str> {
    match error {
        DataFusionError::Context(place, _) if place.starts_with(STATEMENT) => Some(place),
        _ => None,
    }
}

async fn run_statement(run: &Run<'_>, statement: SqlText, output: Option<&str>) -> Result<()> {
    let plan = statement.plan(run.ctx.state()).await?;
    let has_rows = !matches!(
        plan,
        LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Copy(_) | LogicalPlan::Statement(_)
    );
    if output.is_some() && !has_rows {
        return plan_err!("-o takes the rows of the last statement, which is no query");
    }
    let plan = match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => with_rows_collected(run, table).await?,
        LogicalPlan::Copy(copy) => {
            let warning =
                run.interrupt.unless_signalled(copy::folder_warning(&copy, &run.ctx.state())).await?;
            warning.iter().for_each(|warning| run.warn(warning));
            let copy = run.interrupt.unless_signalled(copy::corrected(copy, run.ctx.state())).await?;
            return run.collect(copy).await.map(drop);
        }
        other => other,
    };
    let result = run.interrupt.unless_signalled(run.ctx.execute_logical_plan(plan)).await?;
    if has_rows {
        run.write(result, output).await?;
    } else if !matches!(result.logical_plan(), LogicalPlan::EmptyRelation(_)) {
        run.collect(result).await?;
    }
    Ok(())
}

/// DataFusion would run the table's query by itself, and its joins would go unreported.
async fn with_rows_collected(run: &Run<'_>, mut table: CreateMemoryTable) -> Result<LogicalPlan> {
    let stays_as_it_is = table.if_not_exists && run.ctx.table_exist(table.name.clone())?;
    let query = DataFrame::new(run.ctx.state(), table.input.as_ref().clone());
    let plan = query.clone().create_physical_plan().await?;
    if !stays_as_it_is && TimeJoinExec::find(&plan).is_some() {
        let schema = plan.schema();
        // A scan of a pipe that is planned but never run would keep all of the pipe's rows.
        drop(plan);
        let rows = MemTable::try_new(schema, vec![run.collect(query).await?])?;
        table.input =
            Arc::new(LogicalPlanBuilder::scan("rows", provider_as_source(Arc::new(rows)), None)?.build()?);
    }
    Ok(LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)))
}

fn script(run: &Run) -> Result<String> {
    let Some(path) = text(run.matches, "file") else {
        return Ok(text(run.matches, "QUERY").unwrap_or_default().to_owned());
    };
    let mut script = String::new();
    let read = if path == "-" {
        std::io::stdin().read_to_string(&mut script)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_string(&mut script))
    };
    read.map_err(|error| exec_datafusion_err!("cannot read {path}: {error}"))?;
    Ok(script.trim_start_matches('\u{feff}').to_owned())
}

fn assignments<'a>(run: &Run<'a>, flag: &str, form: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let split =
        |given: &'a str| given.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    texts(run.matches, flag)
        .into_iter()
        .map(|given| split(given).ok_or_else(|| plan_datafusion_err!("--{flag} reads {form}, not '{given}'")))
        .collect()
}

async fn register_tables(run: &Run<'_>, uses: &Uses) -> Result<()> {
    let tables = assignments(run, "table", "NAME=PATH")?;
    let (times, latenesses) =
        (assignments(run, "event-time", "TABLE=COLUMN")?, assignments(run, "lateness", "TABLE=LENGTH")?);
    let lateness_of =
        |table: &str| latenesses.iter().find(|(name, _)| *name == table).map(|(_, length)| *length);
    if let Some((table, _)) =
        latenesses.iter().find(|(table, _)| !times.iter().any(|(name, _)| name == table))
    {
        return plan_err!("--lateness for {table} needs --event-time {table}=COLUMN");
    }
    if let Some((table, _)) = times.iter().find(|(table, _)| !tables.iter().any(|(name, _)| name == table)) {
        return plan_err!("--event-time names {table}, which no --table gives");
    }
    // A pipe under two names is still read only once.
    let mut locations: Vec<&str> = Vec::new();
    let places: Vec<usize> = tables
        .iter()
        .map(|(_, location)| {
            locations.iter().position(|other| other == location && is_stream(location)).unwrap_or_else(|| {
                locations.push(location);
                locations.len() - 1
            })
        })
        .collect();
    let options =
        ReadOptions { idle_timeout: uses.idle_timeout, ..read_options(ForSide(run.matches, None))? };
    let open = |(place, location): (usize, &'_ &str)| {
        let mut names =
            tables.iter().zip(&places).filter(|(_, own)| **own == place).map(|((name, _), _)| name);
        let live = names.all(|name| lateness_of(name).is_some() || uses.streams(name));
        let (location, options) = (location.to_string(), options.clone().live(live));
        async move { run.open(&location, &options).await }
    };
    let opened = futures::future::try_join_all(locations.iter().enumerate().map(open)).await?;
    for ((name, _), place) in tables.iter().zip(places) {
        if run.ctx.table_exist(TableReference::bare(*name))? {
            return plan_err!("--table gives {name} twice");
        }
        run.ctx.register_table(TableReference::bare(*name), opened[place].table.clone())?;
    }
    for (table, column) in times {
        let event_time = lateness_of(table).into_iter().fold(EventTime::new(column), EventTime::lateness);
        event_time.declare(&run.ctx, TableReference::bare(table)).await?;
    }
    Ok(())
}

/// What the script's time joins ask of their inputs. That decides, before any table exists, whether
/// a pipe is read as it arrives or to its end.
#[derive(Default)]
struct Uses {
    some_input_streams: bool,
    /// The tables that an input without such an option names, in lower case.
    read_whole: HashSet<String>,
    /// The longest.
    idle_timeout: Option<Duration>,
}

impl Uses {
    fn streams(&self, table: &str) -> bool {
        self.some_input_streams && !self.read_whole.contains(&table.to_lowercase())
    }

    fn see_call(&mut self, name: &ObjectName, args: &[FunctionArg]) {
        if join_kind(name).is_none() {
            return;
        }
        for arg in args {
            let text = arg.to_string().to_lowercase().replace("interval", "").replace('\'', "");
            let length = text.strip_prefix("idle_timeout => ").and_then(|length| Amount::parse(length).ok());
            self.idle_timeout = self.idle_timeout.max(length.and_then(Amount::duration));
        }
        // `sorted => false` and `order => 'time'` ask for nothing.
        let asks = |arg: &FunctionArg, side: Side| {
            let text = arg.to_string().to_lowercase();
            let (name, value) = text.split_once(" => ").unwrap_or_default();
            let name = name.strip_prefix(&side.option("")).unwrap_or(name);
            ["sorted", "lateness", "order", "arrival"].contains(&name)
                && !(value == "false" || (name == "order" && value == "'time'"))
        };
        for (side, input) in Side::BOTH.into_iter().zip(args) {
            if args.iter().any(|arg| asks(arg, side)) {
                self.some_input_streams = true;
            } else if let FunctionArg::Unnamed(FunctionArgExpr::Expr(input)) = input {
                self.read_whole.insert(input.to_string().trim_matches('"').to_lowercase());
                let _: ControlFlow<()> = visit_relations(input, |table| {
                    self.read_whole.insert(table.to_string().trim_matches('"').to_lowercase());
                    ControlFlow::Continue(())
                });
            }
        }
    }
}

impl VisitorMut for Uses {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(args), .. } = factor {
            self.see_call(name, &args.args);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(call) = expr
            && let FunctionArguments::List(list) = &call.args
        {
            self.see_call(&call.name, &list.args);
        }
        ControlFlow::Continue(())
    }
}
