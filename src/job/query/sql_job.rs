//! A script that is a job: one query of one time join, after any views and settings.
//!
//! Whether a query is one shows only in its optimized plan, since that is where `ASOF JOIN` and ordinary joins on bounds
//! become time joins. The plan also shows which table each side reads.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{Extension, LogicalPlan, TableScan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, TableFactor, VisitorMut};

use super::tables::Tables;
use super::uses::Uses;
use crate::job::checkpoint::meaning::Meaning;
use crate::job::checkpoint::store::Store;
use crate::job::definition::ScriptTable;
use crate::job::observer::Level;
use crate::job::resume::{Inputs, NoJob, Planned, Resumable};
use crate::job::run::{Run, places_written};
use crate::plan::{TimeJoin, WithReserve, notes_on};
use crate::source::{OpenedTable, SourceTable, check_outputs, files_read_by};
use crate::spec::{JoinOptions, PerSide};
use crate::sql::{SqlText, join_kind, named_argument};

/// The join's options are compared by value, so the rest of the script is compared without them.
///
/// # Errors
///
/// If its statements cannot be those of a job.
pub(super) fn meaning_of(
    mut statements: Vec<Statement>,
    uses: &Uses,
    tables: &[ScriptTable],
) -> Result<Meaning, NoJob> {
    let last = statements.len() - 1;
    for (place, statement) in statements.iter_mut().enumerate() {
        let is_allowed = match statement {
            Statement::Statement(own) if place == last => matches!(**own, ast::Statement::Query(_)),
            Statement::Statement(own) => matches!(
                **own,
                ast::Statement::CreateView(_) | ast::Statement::Set(_)
            ),
            _ => false,
        };
        if !is_allowed {
            let word = statement
                .to_string()
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_owned();
            return Err(NoJob(format!(
                "the statement {word}, which is neither the last query nor a view or a setting before it,"
            )));
        }
        if uses.calls.len() == 1 {
            SqlText::visit(statement, &mut WithoutOptions);
        }
    }
    let mut meaning = match &uses.calls[..] {
        [(kind, options)] => Meaning::of_options(Some(*kind), options),
        _ => Meaning::of_options(None, &JoinOptions::new()),
    };
    meaning.options.insert(
        "query".to_owned(),
        statements.iter().map(ToString::to_string).collect(),
    );
    let mut times = Vec::from_iter(
        tables
            .iter()
            .filter_map(|table| Some(format!("{}={}", table.name, table.event_time.as_ref()?))),
    );
    times.sort();
    meaning
        .options
        .extend((!times.is_empty()).then(|| ("event-time".to_owned(), times)));
    Ok(meaning)
}

struct WithoutOptions;

impl VisitorMut for WithoutOptions {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name,
            args: Some(args),
            ..
        } = factor
            && join_kind(name).is_some()
        {
            args.args
                .retain(|argument| named_argument(argument).is_none());
        }
        ControlFlow::Continue(())
    }
}

pub(super) struct SqlJob<'a> {
    pub statements: &'a [SqlText],
    pub tables: &'a Tables<'a>,
    /// Adds the place of a statement to its error.
    pub placed: &'a (dyn Fn(usize, DataFusionError) -> DataFusionError + Sync),
}

impl Resumable for SqlJob<'_> {
    async fn plan(&self, run: &Run<'_>, inputs: &Inputs, _: &Store) -> Result<Planned> {
        self.tables.register(run, inputs).await?;
        let last = self.statements.len() - 1;
        for (place, statement) in self.statements[..last].iter().enumerate() {
            let ran = async {
                run.ctx
                    .execute_logical_plan(statement.clone().plan(run.ctx.state()).await?)
                    .await
            };
            ran.await.map_err(|error| (self.placed)(place, error))?;
        }
        let planned = self.statements[last].clone().plan(run.ctx.state()).await;
        let query = planned.map_err(|error| (self.placed)(last, error))?;
        notes_on(&query)
            .iter()
            .for_each(|note| run.observer.tell(Level::Note, note));
        let external = files_read_by(&query)?;
        if !external.is_empty() {
            check_outputs(
                &Vec::from_iter(external.iter().map(String::as_str)),
                &places_written(run.job, run.format),
            )?;
        }

        let optimized = run
            .ctx
            .state()
            .optimize(&query)
            .map_err(|error| (self.placed)(last, error))?;
        let tables = only_join(&optimized).and_then(|join| {
            join.inputs
                .each_ref()
                .try_map(|input| self.table_under(input, inputs))
        });
        Ok(match tables {
            Ok(PerSide { a, b }) if a == b => {
                let (b, second) = inputs.open_twice(run, &a, &format!("{a}, as B")).await?;
                let query = if a == b {
                    query
                } else {
                    with_b_from(optimized, &second)?
                };
                Planned {
                    query,
                    tables: Ok(PerSide::new(a, b)),
                    one_source: true,
                }
            }
            tables => Planned {
                query,
                tables,
                one_source: false,
            },
        })
    }
}

impl SqlJob<'_> {
    /// The name among the inputs of what a side of the join reads.
    fn table_under(&self, input: &LogicalPlan, inputs: &Inputs) -> Result<String, NoJob> {
        let LogicalPlan::TableScan(scan) = below_row_steps(input)? else {
            return Err(no_job(below_row_steps(input)?));
        };
        // A table whose times are placed in a zone is a view, under which the scan has no name.
        let table = source_as_provider(&scan.source).ok();
        let source = table
            .as_ref()
            .and_then(|table| table.downcast_ref::<SourceTable>());
        let is_scanned = |name: &&str| {
            source
                .zip(inputs.opened(name).ok())
                .is_some_and(|(own, (_, opened))| Arc::ptr_eq(&own.0, &opened.source))
        };
        let name = self
            .tables
            .input_of(scan.table_name.table())
            .or_else(|| self.tables.names().find(is_scanned));
        name.map(str::to_owned).ok_or_else(|| {
            NoJob(format!(
                "the table {}, which is not one of the job's own,",
                scan.table_name
            ))
        })
    }
}

/// The first node that is no filter and no projection.
fn below_row_steps(mut plan: &LogicalPlan) -> Result<&LogicalPlan, NoJob> {
    while let LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) =
        plan
    {
        if plan.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop)).ok()
            == Some(TreeNodeRecursion::Stop)
        {
            return Err(NoJob("a subquery in an expression".to_owned()));
        }
        plan = plan.inputs()[0];
    }
    Ok(plan)
}

fn only_join(plan: &LogicalPlan) -> Result<&TimeJoin, NoJob> {
    let below = below_row_steps(plan)?;
    TimeJoin::of(below).ok_or_else(|| no_job(below))
}

fn no_job(step: &LogicalPlan) -> NoJob {
    let name = match step {
        LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) => {
            "GROUP BY, DISTINCT or an aggregate function"
        }
        LogicalPlan::Limit(limit) if !matches!(*limit.input, LogicalPlan::Sort(_)) => "LIMIT",
        LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => "ORDER BY",
        LogicalPlan::Window(_) => "a window function, with OVER,",
        LogicalPlan::Join(_) => "a JOIN that is no time join, or a subquery with IN or EXISTS,",
        LogicalPlan::Union(_) => "UNION",
        LogicalPlan::Unnest(_) => "unnest",
        LogicalPlan::Extension(_) => "a second time join",
        LogicalPlan::Values(_) => "VALUES",
        _ => "a query without a time join of two tables",
    };
    NoJob(name.to_owned())
}

/// The same plan, with B of its join read from another reading of its table.
fn with_b_from(plan: LogicalPlan, second: &OpenedTable) -> Result<LogicalPlan> {
    let rescanned = |plan: LogicalPlan| match plan {
        LogicalPlan::TableScan(scan) => {
            let table = WithReserve::like(
                Arc::new(SourceTable(Arc::clone(&second.source))),
                scan.source.schema(),
            )?;
            Ok(Transformed::yes(LogicalPlan::TableScan(TableScan {
                source: provider_as_source(table),
                ..scan
            })))
        }
        other => Ok(Transformed::no(other)),
    };
    let replaced = plan.transform_down(|plan| {
        let Some(mut join) = TimeJoin::of(&plan).cloned() else {
            return Ok(Transformed::no(plan));
        };
        join.inputs.b = join.inputs.b.transform_down(rescanned)?.data;
        Ok(Transformed::new(
            LogicalPlan::Extension(Extension {
                node: Arc::new(join),
            }),
            true,
            TreeNodeRecursion::Stop,
        ))
    });
    Ok(replaced?.data)
}
