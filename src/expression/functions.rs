//! Where an expression finds its functions.
//!
//! The SQL in an option can call whatever its session has registered, the user's own functions included. An operator
//! that is built by hand has no session, and gets DataFusion's built-in ones.

use std::sync::{Arc, LazyLock};

use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast;

use super::values::WholeQuotient;

pub(crate) enum Functions<'a> {
    /// DataFusion's own.
    BuiltIn,
    Of(&'a SessionState),
    /// Those of the session that is planning a statement.
    OfStatement(&'a mut dyn RelationPlannerContext),
}

/// It is built only once some option holds SQL.
static DEFAULT_SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let mut builder = SessionStateBuilder::new_with_default_features();
    builder
        .expr_planners()
        .get_or_insert_default()
        .push(Arc::new(WholeQuotient));
    builder.build()
});

impl Functions<'_> {
    pub fn plan(&mut self, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        match self {
            Self::BuiltIn => Functions::Of(&DEFAULT_SESSION).plan(expr, schema),
            Self::Of(state) => state.create_logical_expr_from_sql_expr(
                ast::ExprWithAlias { expr, alias: None },
                schema,
            ),
            Self::OfStatement(context) => context.sql_to_expr(expr, schema),
        }
    }

    pub(super) fn has_aggregate(&self, name: &str) -> bool {
        match self {
            Self::BuiltIn => DEFAULT_SESSION.aggregate_functions().contains_key(name),
            Self::Of(state) => state.aggregate_functions().contains_key(name),
            Self::OfStatement(context) => context
                .context_provider()
                .get_aggregate_meta(name)
                .is_some(),
        }
    }

    pub fn config(&self) -> Arc<ConfigOptions> {
        match self {
            Self::BuiltIn => Arc::clone(DEFAULT_SESSION.config_options()),
            Self::Of(state) => Arc::clone(state.config_options()),
            Self::OfStatement(context) => Arc::new(context.context_provider().options().clone()),
        }
    }
}
