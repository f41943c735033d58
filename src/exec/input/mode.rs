//! Decides how each input is put in order.
//!
//! An input that is in order is checked as it streams, one with a `lateness` is reordered, and any other is sorted. A
//! live input cannot be sorted, so it needs one of the first two, or a join that takes rows as they come. `EXPLAIN`
//! shows the choice.

use std::fmt;
use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::chain::FeedingJoin;
use crate::definition::TypedJoin;
use crate::engine::OrderMethod;
use crate::error::typed;
use crate::exec::row_order::runs_side_by_side;
use crate::spec::{Order, Side};

/// What is known of where an input's rows come from.
pub(crate) struct Upstream<'a> {
    pub has_row_order: bool,
    /// Each partition is, but for rows without a time.
    pub is_in_time_order: bool,
    pub join: Option<FeedingJoin<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct InputMode {
    pub method: OrderMethod,
    /// The partitions run side by side and merge by time. Otherwise they are read one after another.
    pub merged: bool,
    pub live: bool,
}

/// A live input is not known to be in time order, nor how near to it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct InNoOrder(String);

fn in_no_order<T>(message: String) -> Result<T> {
    Err(typed(InNoOrder(message), DataFusionError::Plan))
}

/// Whether each partition of the plan says that it is in order of `column`.
pub(crate) fn declares_order(plan: &Arc<dyn ExecutionPlan>, column: usize) -> Result<bool> {
    let column = Arc::new(Column::new(plan.schema().field(column).name(), column));
    for nulls_first in [false, true] {
        let ascending = PhysicalSortExpr::new(
            column.clone(),
            SortOptions {
                descending: false,
                nulls_first,
            },
        );
        if plan
            .equivalence_properties()
            .ordering_satisfy([ascending])?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl InputMode {
    pub const SHUFFLED: Self = Self {
        method: OrderMethod::Sort,
        merged: false,
        live: false,
    };

    pub fn of(
        plan: &Arc<dyn ExecutionPlan>,
        side: Side,
        typed: &TypedJoin,
        upstream: Upstream,
    ) -> Result<Self> {
        let input = &typed.inputs[side];
        let (own, label) = (&typed.spec.sides[side], &input.label);
        let live = plan.boundedness().is_unbounded();
        let side_by_side = runs_side_by_side(plan);
        let in_row_order = |option: &str, method| match upstream.has_row_order {
            true => Ok(Self {
                method,
                merged: side_by_side,
                live,
            }),
            false => plan_err!(
                "{option} needs the row order of {label}, and above a join or an aggregate there is none, unless \
                 it is a time join that runs as one task: leave it out, give that input an ORDER BY, or SET \
                 timejoin.partitioning = 'single'"
            ),
        };
        let is_in_own_order = (live && !typed.spec.is_in_time_order())
            || (side_by_side && typed.spec.order == Order::Stream);
        if is_in_own_order && plan.output_partitioning().partition_count() > 1 {
            return plan_err!(
                "with `order` stream or `arrival`, a live input or a topic has one partition, but {label} has several"
            );
        }
        match (&typed.spec.arrival, own.lateness) {
            _ if typed.spec.order == Order::Stream => {
                in_row_order("`order` stream", OrderMethod::AsItComes)
            }
            (Some(_), _) if live => Ok(Self {
                method: OrderMethod::Check,
                merged: false,
                live,
            }),
            (Some(_), _) => Ok(Self::SHUFFLED),
            (None, Some(lateness)) => in_row_order(
                "`lateness`",
                OrderMethod::Reorder(typed.scale.length(lateness)),
            ),
            _ if upstream.is_in_time_order => Ok(Self {
                method: OrderMethod::Check,
                merged: true,
                live,
            }),
            _ if own.sorted => Ok(Self {
                method: OrderMethod::Check,
                merged: side_by_side || !upstream.has_row_order,
                live,
            }),
            _ if live && let Some(feeding) = &upstream.join => {
                let advice = feeding.advice(side);
                in_no_order(format!(
                    "{label} is the output of a live time join, so it is only nearly in time order: {advice}"
                ))
            }
            _ if live => in_no_order(format!(
                "{label} is unbounded, so it cannot be sorted: give `{}` if it is in time order, or `{}` if it \
                 is nearly so",
                side.option("sorted"),
                side.option("lateness")
            )),
            _ => Ok(Self::SHUFFLED),
        }
    }
}

impl fmt::Display for InputMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.method {
            OrderMethod::Sort => "sort",
            OrderMethod::Check => "stream, order checked",
            OrderMethod::Reorder(_) => "stream, reordered within lateness",
            OrderMethod::AsItComes => "stream in row order",
        })?;
        f.write_str(if self.merged {
            ", partitions merged"
        } else {
            ""
        })
    }
}
