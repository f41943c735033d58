//! `timejoin sql`.

use std::io::Read;
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_err};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;

use super::flags::{is_set, text};
use super::job::Job;
use super::uses::Uses;
use super::{places, tables};
use crate::exec::TimeJoinExec;
use crate::plan::notes_on;
use crate::sink::copy::CopyStatement;
use crate::source::{check_outputs, files_read_by};
use crate::sql::SqlText;

const STATEMENT: &str = "statement ";

pub(super) async fn run(job: &Job<'_>) -> Result<()> {
    let statements = SqlText::split(&job.ctx.state(), &script(job)?)?;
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
        SqlText::visit(
            &mut statement.parse(&job.ctx.state()).map_err(named(number))?,
            &mut uses,
        );
    }
    tables::register(job, &uses).await?;

    for (number, statement) in statements.iter().enumerate() {
        let output = text(job.matches, "output").filter(|_| number + 1 == statements.len());
        run_statement(job, statement.clone(), output)
            .await
            .map_err(named(number))?;
    }
    job.commit(None).await
}

/// Which statement of a script the error is from.
pub(super) fn statement_of(error: &DataFusionError) -> Option<&str> {
    match error {
        DataFusionError::Context(place, _) if place.starts_with(STATEMENT) => Some(place),
        _ => None,
    }
}

async fn run_statement(job: &Job<'_>, statement: SqlText, output: Option<&str>) -> Result<()> {
    let plan = statement.plan(job.ctx.state()).await?;
    notes_on(&plan)
        .iter()
        .for_each(|text| job.teller.note(text));
    let has_rows = !matches!(
        plan,
        LogicalPlan::Ddl(_)
            | LogicalPlan::Dml(_)
            | LogicalPlan::Copy(_)
            | LogicalPlan::Statement(_)
    );
    if output.is_some() && !has_rows {
        return plan_err!("-o takes the rows of the last statement, which is no query");
    }
    let mut outputs = places::outputs(job.matches, job.format);
    if let LogicalPlan::Copy(copy) = &plan {
        outputs.push(CopyStatement(copy.clone()).output(is_set(job.matches, "force")));
    }
    let external = files_read_by(&plan)?;
    if matches!(plan, LogicalPlan::Copy(_)) || !external.is_empty() {
        let inputs = places::inputs(job.matches)
            .into_iter()
            .chain(external.iter().map(String::as_str));
        check_outputs(&Vec::from_iter(inputs), &outputs)?;
    }
    let plan = match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
            with_rows_collected(job, table).await?
        }
        LogicalPlan::Copy(copy) => return run_copy(job, CopyStatement(copy)).await,
        other => other,
    };
    let result = job
        .interrupt
        .unless_signalled(job.ctx.execute_logical_plan(plan))
        .await?;
    if has_rows {
        job.write(result, output).await?;
    } else if !matches!(result.logical_plan(), LogicalPlan::EmptyRelation(_)) {
        job.collect(result).await?;
    }
    Ok(())
}

async fn run_copy(job: &Job<'_>, copy: CopyStatement) -> Result<()> {
    if let Some(format) = copy.plain_format() {
        let rows = DataFrame::new(job.ctx.state(), copy.0.input.as_ref().clone());
        return job.copy(format, rows, &copy.0.output_url).await;
    }
    let corrected = copy.corrected(job.ctx.state(), &job.formulas, is_set(job.matches, "force"));
    job.collect(job.interrupt.unless_signalled(corrected).await?)
        .await
        .map(drop)
}

/// DataFusion would run the table's query by itself, and its joins would go unreported.
async fn with_rows_collected(job: &Job<'_>, mut table: CreateMemoryTable) -> Result<LogicalPlan> {
    let stays_as_it_is = table.if_not_exists && job.ctx.table_exist(table.name.clone())?;
    let query = DataFrame::new(job.ctx.state(), table.input.as_ref().clone());
    let plan = query.clone().create_physical_plan().await?;
    if !stays_as_it_is && TimeJoinExec::find(&plan).is_some() {
        let schema = plan.schema();
        // A scan of a pipe that is planned but never run would keep all of the pipe's rows.
        drop(plan);
        let rows = MemTable::try_new(schema, vec![job.collect(query).await?])?;
        table.input = Arc::new(
            LogicalPlanBuilder::scan("rows", provider_as_source(Arc::new(rows)), None)?.build()?,
        );
    }
    Ok(LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)))
}

fn script(job: &Job) -> Result<String> {
    let Some(path) = text(job.matches, "file") else {
        return Ok(text(job.matches, "QUERY").unwrap_or_default().to_owned());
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
