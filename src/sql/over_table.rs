//! One SQL expression over the columns of one table, outside any statement.
//!
//! A join command's `where`, `key_expr` and `time_expr` are such expressions. The job applies them, and the reader
//! computes a `time_expr` too, to put the files of a folder in order.

use std::ops::ControlFlow;

use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{self, Ident, visit_expressions_mut};

use crate::columnar::names_of;
use crate::definition::find_column;

pub(crate) fn for_each_name(expr: &mut ast::Expr, mut visit: impl FnMut(&mut Ident)) {
    let _: ControlFlow<()> = visit_expressions_mut(expr, |expr| {
        match expr {
            ast::Expr::Identifier(name) => visit(name),
            ast::Expr::CompoundIdentifier(names) => names.iter_mut().take(1).for_each(&mut visit),
            _ => {}
        }
        ControlFlow::Continue(())
    });
}

/// An expression over a table, as DataFusion plans it. An unquoted name may differ in case from that of its column.
pub(crate) fn plan_over(
    state: &SessionState,
    mut expr: ast::Expr,
    schema: &DFSchema,
) -> Result<Expr> {
    let names = names_of(schema.fields());
    for_each_name(&mut expr, |name| {
        if let (Ok(column), None) = (find_column(&names, &name.value, "", ""), name.quote_style) {
            *name = Ident::with_quote('"', names[column]);
        }
    });
    state.create_logical_expr_from_sql_expr(ast::ExprWithAlias { expr, alias: None }, schema)
}
