//! A job that is a script of SQL statements.
//!
//! DataFusion would run `COPY` and `CREATE TABLE … AS` by itself, out of the job's sight. So their queries are taken
//! out and run here, and their joins get a summary, their late rows an output, and their files the same checks.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;

use super::sql_job::{SqlJob, meaning_of};
use super::tables::Tables;
use super::uses::Uses;
use crate::error::causes;
use crate::exec::TimeJoinExec;
use crate::job::definition::Script;
use crate::job::observer::Level;
use crate::job::results::Target;
use crate::job::resume::{Inputs, can_widen, run_resumable};
use crate::job::run::{Run, places_written};
use crate::plan::notes_on;
use crate::sink::{CopyStatement, cannot_write, folder_of};
use crate::source::{Location, check_outputs, files_read_by};
use crate::sql::SqlText;

/// The error of one statement among several.
#[derive(Debug, thiserror::Error)]
#[error("statement {number}, from line {line}")]
pub(crate) struct InStatement {
    number: usize,
    line: u64,
    source: DataFusionError,
}

impl InStatement {
    pub fn of(error: &DataFusionError) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }
}

pub(crate) async fn run_script(run: &Run<'_>, script: &Script) -> Result<()> {
    let statements = SqlText::split(&run.ctx.state(), &script.text)?;
    if statements.is_empty() {
        return plan_err!("there is no SQL statement to run");
    }
    let placed = |place: usize, source: DataFusionError| match statements.len() {
        1 => source,
        _ => {
            let (number, line) = (place + 1, statements[place].line());
            DataFusionError::External(Box::new(InStatement {
                number,
                line,
                source,
            }))
        }
    };

    let (mut uses, mut parsed) = (Uses::default(), Vec::new());
    for (place, statement) in statements.iter().enumerate() {
        let mut own = statement
            .parse(&run.ctx.state())
            .map_err(|error| placed(place, error))?;
        SqlText::visit(&mut own, &mut uses);
        parsed.push(own);
    }
    let tables = Tables::new(run, &script.tables, &uses)?;
    tables.start_bad_rows(run)?;
    if can_widen(run) {
        match meaning_of(parsed, &uses, &script.tables) {
            Ok(meaning) => {
                let job = SqlJob {
                    statements: &statements,
                    tables: &tables,
                    placed: &placed,
                };
                return run_resumable(run, &job, meaning).await.map(drop);
            }
            Err(no_job) if run.job.resuming.files_grow() => return Err(no_job.into()),
            Err(_) => {}
        }
    }
    tables.register(run, &Inputs::plain()).await?;

    for (place, statement) in statements.iter().enumerate() {
        let is_last = place + 1 == statements.len();
        let location = run.target().location.filter(|_| is_last);
        let target = Target {
            location,
            is_last,
            ..run.target()
        };
        let ran = run_statement(run, statement.clone(), target).await;
        ran.map_err(|error| placed(place, error))?;
    }
    run.commit(None, true).await
}

async fn run_statement(run: &Run<'_>, statement: SqlText, target: Target<'_>) -> Result<()> {
    let plan = statement.plan(run.ctx.state()).await?;
    notes_on(&plan)
        .iter()
        .for_each(|note| run.observer.tell(Level::Note, note));
    let has_rows = !matches!(
        plan,
        LogicalPlan::Ddl(_)
            | LogicalPlan::Dml(_)
            | LogicalPlan::Copy(_)
            | LogicalPlan::Statement(_)
    );
    if target.location.is_some() && !has_rows {
        return plan_err!("`output` takes the rows of the last statement, which is no query");
    }

    // A statement can name files of its own, to write or to read.
    let mut written = places_written(run.job, run.format);
    if let LogicalPlan::Copy(copy) = &plan {
        written.push(CopyStatement(copy.clone()).output(run.job.outputs.force));
    }
    let external = files_read_by(&plan)?;
    if matches!(plan, LogicalPlan::Copy(_)) || !external.is_empty() {
        let mut read = run.job.locations_read();
        read.extend(external.iter().map(String::as_str));
        check_outputs(&read, &written)?;
    }

    let plan = match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
            with_rows_collected(run, table).await?
        }
        LogicalPlan::Copy(copy) => {
            let count = run_copy(run, CopyStatement(copy)).await?;
            if target.is_last {
                run.observer.rows(count);
            }
            return Ok(());
        }
        other => other,
    };
    let result = run
        .interrupt
        .unless_raised(run.ctx.execute_logical_plan(plan))
        .await?;
    if has_rows && !run.job.outputs.keeps_rows {
        return run.write(result, target).await.map(drop);
    }
    if has_rows || !matches!(result.logical_plan(), LogicalPlan::EmptyRelation(_)) {
        let rows = run.collect(result).await?;
        if target.is_last {
            run.observer.rows(rows);
        }
    }
    Ok(())
}

/// Its result is the count of the rows that it has written.
async fn run_copy(run: &Run<'_>, copy: CopyStatement) -> Result<Vec<RecordBatch>> {
    let Some(format) = copy.plain_format() else {
        let corrected = copy.corrected(run.ctx.state(), &run.formulas, run.job.outputs.force);
        return run
            .collect(run.interrupt.unless_raised(corrected).await?)
            .await;
    };
    let file = &copy.0.output_url;
    if Location::of(file) != Location::S3 {
        std::fs::create_dir_all(folder_of(file.as_ref()))
            .map_err(|error| cannot_write(file, error))?;
    }
    let rows = DataFrame::new(run.ctx.state(), copy.0.input.as_ref().clone());
    let target = Target {
        location: Some(file),
        format,
        is_last: false,
    };
    let count = UInt64Array::from(vec![run.write(rows, target).await?.rows as u64]);
    Ok(vec![RecordBatch::try_from_iter([(
        "count",
        Arc::new(count) as _,
    )])?])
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
        table.input = Arc::new(
            LogicalPlanBuilder::scan("rows", provider_as_source(Arc::new(rows)), None)?.build()?,
        );
    }
    Ok(LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)))
}
