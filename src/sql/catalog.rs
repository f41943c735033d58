//! Finds a table by its name while a statement is planned.
//!
//! DataFusion fetches only the tables that it sees after a `FROM`, and shows a relation planner no
//! catalog. A table function gets the session that is planning, even one that was rebuilt from ours.

use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};
use futures::FutureExt;

/// Its arguments are the parts of the name.
#[derive(Debug)]
pub(crate) struct TableNamed;

impl TableNamed {
    pub const NAME: &str = "__timejoin_table";

    pub(super) fn scan(
        table: TableReference,
        context: &dyn ContextProvider,
    ) -> Result<LogicalPlan> {
        let source = context
            .get_table_function_source(Self::NAME, table.to_vec().into_iter().map(lit).collect())?;
        LogicalPlanBuilder::scan(table, source, None)?.build()
    }
}

impl TableFunctionImpl for TableNamed {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let parts = args
            .exprs()
            .iter()
            .filter_map(|part| part.as_literal()?.try_as_str()?);
        let table = match parts.collect::<Vec<_>>()[..] {
            [table] => TableReference::bare(table),
            [schema, table] => TableReference::partial(schema, table),
            [catalog, schema, table] => TableReference::full(catalog, schema, table),
            _ => {
                return plan_err!(
                    "{} takes the one to three parts of a table's name",
                    Self::NAME
                );
            }
        };
        let Some(session) = args.session().as_any().downcast_ref::<SessionState>() else {
            return plan_err!(
                "this session has no catalog: write (SELECT * FROM {table}) as the input"
            );
        };

        let schema = session.schema_for_ref(table.clone())?;
        match schema.table(table.table()).now_or_never().transpose()? {
            Some(Some(provider)) => Ok(provider),
            Some(None) => {
                plan_err!(
                    "table '{table}' not found; the tables are: {}",
                    schema.table_names().join(", ")
                )
            }
            None => plan_err!(
                "the catalog of {table} answers asynchronously: write (SELECT * FROM {table}) as the input"
            ),
        }
    }
}
