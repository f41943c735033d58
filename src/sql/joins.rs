//! Plans the joins that DataFusion would refuse or get wrong: as-of joins, and those with `USING`.
//!
//! DataFusion offers a planner only tables and joins in parentheses. So such a join is first put in parentheses, and
//! then planned here. All other joins are left to DataFusion.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Join, JoinType, LogicalPlan};
use datafusion::sql::sqlparser::ast::{
    self, JoinConstraint, JoinOperator, Select, TableFactor, TableWithJoins, VisitorMut,
};

use super::{as_of, using};
use crate::plan::{LateHandling, with_views_inlined};

#[derive(Debug)]
pub(crate) struct JoinPlanner(pub LateHandling);

/// The type and constraint of a join that is planned here. An as-of join finds its own type later.
fn ours(operator: &JoinOperator) -> Option<(JoinType, &JoinConstraint)> {
    let (join_type, constraint) = match operator {
        JoinOperator::AsOf { constraint, .. } => return Some((JoinType::Left, constraint)),
        JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => {
            (JoinType::Inner, constraint)
        }
        JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => {
            (JoinType::Left, constraint)
        }
        JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => {
            (JoinType::Right, constraint)
        }
        JoinOperator::FullOuter(constraint) => (JoinType::Full, constraint),
        _ => return None,
    };
    matches!(
        constraint,
        JoinConstraint::Using(_) | JoinConstraint::Natural
    )
    .then_some((join_type, constraint))
}

/// Puts the table and its joins in parentheses, up to the last one that is planned here.
fn nest(from: &mut TableWithJoins) {
    if let Some(last) = from
        .joins
        .iter()
        .rposition(|join| ours(&join.join_operator).is_some())
    {
        let nested = TableWithJoins {
            relation: from.relation.clone(),
            joins: from.joins.drain(..=last).collect(),
        };
        from.relation = TableFactor::NestedJoin {
            table_with_joins: Box::new(nested),
            alias: None,
        };
    }
}

/// A relation planner sees tables and parenthesised joins, but no bare join.
pub(super) struct NestJoins;

impl VisitorMut for NestJoins {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        select.from.iter_mut().for_each(nest);
        ControlFlow::Continue(())
    }
}

impl RelationPlanner for JoinPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        match &mut relation {
            TableFactor::Table {
                name,
                version: Some(version),
                ..
            } => {
                return plan_err!(
                    "SessionContext::sql would ignore '{}' on {name}: run the statement with datafusion_timejoin::sql",
                    version.to_string().trim()
                );
            }
            TableFactor::NestedJoin {
                table_with_joins: from,
                alias,
            } => {
                if let Some(plan) = self.last_join(from, context)? {
                    return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                        plan,
                        alias.take(),
                    ))));
                }
                nest(from);
            }
            _ => {}
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

impl JoinPlanner {
    /// `None` if the last join is an ordinary one.
    fn last_join(
        &self,
        from: &TableWithJoins,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<Option<LogicalPlan>> {
        let Some(operator) = from.joins.last().map(|join| &join.join_operator) else {
            return Ok(None);
        };
        let Some((join_type, constraint)) = ours(operator) else {
            return Ok(None);
        };
        let mut join = match planned_as_semi_join(from.clone(), constraint.clone(), context)? {
            LogicalPlan::Join(join) => Join { join_type, ..join },
            // For keys that it cannot hash, DataFusion filters a cross join, whatever the type.
            filtered if join_type == JoinType::Inner => return Ok(Some(filtered)),
            _ => {
                return plan_err!(
                    "USING is not supported for columns of this type: write ON a.key = b.key"
                );
            }
        };

        let shared_columns = join.on.clone();
        if let JoinOperator::AsOf {
            match_condition, ..
        } = operator
        {
            let marker =
                as_of::comparison(&mut join, match_condition, context)?.marker(&join, self.0);
            for input in [&mut join.left, &mut join.right] {
                *input = Arc::new(with_views_inlined(input.as_ref().clone())?);
            }
            join.filter = conjunction(join.filter.into_iter().chain([marker]));
        }
        let Join {
            left,
            right,
            on,
            filter,
            join_type,
            join_constraint,
            null_equality,
            null_aware,
            ..
        } = join;
        let join = Join::try_new(
            left,
            right,
            on,
            filter,
            join_type,
            join_constraint,
            null_equality,
            null_aware,
        )?;
        using::with_shared_columns(join, &shared_columns).map(Some)
    }
}

/// DataFusion plans the inputs and the constraint. A semi join is one that does not come back here.
fn planned_as_semi_join(
    mut from: TableWithJoins,
    constraint: JoinConstraint,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    if let Some(last) = from.joins.last_mut() {
        last.join_operator = JoinOperator::LeftSemi(match constraint {
            JoinConstraint::None => JoinConstraint::On(ast::Expr::value(ast::Value::Boolean(true))),
            given => given,
        });
    }
    context.plan(TableFactor::NestedJoin {
        table_with_joins: Box::new(from),
        alias: None,
    })
}
