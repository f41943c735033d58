//! Runs an ordinary join on time bounds or ranges as an interval join, and one on equal bins as a tumbling join.
//!
//! A hash join tests every pair of rows with equal keys, and a time join only those that are near in time. The result
//! must be exactly SQL's, so any join that is in doubt is left alone. `timejoin.rewrite_joins` turns the rule on.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, JoinType, NullEquality, Result, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, merge_schema, split_conjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, Join, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::ranges::take_ranges;
use super::time_bounds::{Bound, length_of, step_of, under_unit_cast};
use crate::plan::config::{LateHandling, TimeJoinConfig};
use crate::plan::event_time::declared_lateness;
use crate::plan::sql_join::{SqlJoin, side_of};
use crate::spec::{Amount, JoinKind, JoinOptions, PerSide, Side};

#[derive(Debug)]
pub(crate) struct RewriteRangeJoins;

impl RewriteRangeJoins {
    pub const NAME: &str = "timejoin_rewrite_joins";
}

impl OptimizerRule for RewriteRangeJoins {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let rewritten = match &plan {
            LogicalPlan::Join(join) if TimeJoinConfig::of(&config.options()).rewrite_joins => {
                as_time_join(join)
            }
            _ => None,
        };
        // A join that the operator would refuse is one that DataFusion keeps.
        Ok(rewritten
            .and_then(|join| join.plan().ok())
            .map_or(Transformed::no(plan), Transformed::yes))
    }
}

fn as_time_join(join: &Join) -> Option<SqlJoin> {
    let (mut inputs, mut keys, mut join_type) =
        ([&*join.left, &*join.right], join.on.clone(), join.join_type);
    if let JoinType::RightSemi | JoinType::RightAnti = join_type {
        inputs.reverse();
        keys = keys
            .into_iter()
            .map(|(left, right)| (right, left))
            .collect();
        join_type = join_type.swap();
    }
    let schema = merge_schema(&inputs);
    let exprs = || keys.iter().flat_map(|(a, b)| [a, b]).chain(&join.filter);
    let compares_plainly = |key: &Expr| {
        key.get_type(&schema)
            .is_ok_and(|key| !key.is_floating() && !key.is_nested())
    };
    if join.null_aware
        || join.null_equality != NullEquality::NullEqualsNothing
        || exprs().any(is_unpredictable)
        || !keys.iter().all(|(key, _)| compares_plainly(key))
    {
        return None;
    }
    let mut conditions: Vec<Expr> = join
        .filter
        .iter()
        .flat_map(split_conjunction)
        .cloned()
        .collect();
    let mut ends = PerSide::default();
    let (kind, times, options) = match keys
        .iter()
        .enumerate()
        .find_map(|(at, key)| Some((at, equal_bins(key, &schema)?)))
    {
        Some((at, (times, options))) => {
            keys.remove(at);
            (JoinKind::Tumbling, times, options)
        }
        None => {
            let sides = PerSide::from(inputs).map(|input| &**input.schema());
            let (times, options) = take_bounds(&mut conditions, &schema, sides).or_else(|| {
                let ranges = take_ranges(&mut conditions, &schema, sides)?;
                ends = ranges.ends;
                Some((ranges.starts, ranges.options))
            })?;
            (JoinKind::Interval, times, options)
        }
    };
    Some(SqlJoin {
        lateness: PerSide::from_fn(|side| {
            declared_lateness(PerSide::from(inputs)[side], &times[side])
        }),
        inputs: inputs.map(Clone::clone).into(),
        join_type,
        keys,
        null_safe_keys: Vec::new(),
        times,
        ends,
        pair_filter: conjunction(conditions),
        kind,
        options,
        late: LateHandling::Counted,
    })
}

fn is_unpredictable(expr: &Expr) -> bool {
    let is_subquery = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)
        ))
    };
    expr.is_volatile() || expr.contains_outer() || expr.exists(is_subquery).unwrap_or(true)
}

/// Finds two times with a bound each way, and removes the conditions that the bounds replace.
fn take_bounds(
    conditions: &mut Vec<Expr>,
    schema: &DFSchema,
    sides: PerSide<&DFSchema>,
) -> Option<(PerSide<Expr>, JoinOptions)> {
    let b_minus_a = |condition: &Expr| {
        let bound = Bound::of(condition, schema)?;
        match (
            side_of(&bound.earlier, sides)?,
            side_of(&bound.later, sides)?,
        ) {
            (Side::A, Side::B) => Some(bound),
            (Side::B, Side::A) => Some(bound.reversed()),
            _ => None,
        }
    };
    let bounds: Vec<Option<Bound>> = conditions.iter().map(b_minus_a).collect();
    let same_times =
        |one: &Bound, other: &Bound| (&one.earlier, &one.later) == (&other.earlier, &other.later);
    let (chosen, lower, upper) = bounds.iter().flatten().find_map(|bound| {
        let alike = || {
            bounds
                .iter()
                .flatten()
                .filter(|other| same_times(bound, other))
        };
        Some((
            bound,
            alike().filter_map(|b| b.lower).max()?,
            alike().filter_map(|b| b.upper).min()?,
        ))
    })?;
    let mut replaced = bounds.iter().map(|bound| {
        bound
            .as_ref()
            .is_some_and(|b| b.exact && same_times(chosen, b))
    });
    conditions.retain(|_| replaced.next() != Some(true));
    let timed = chosen.later.get_type(schema).ok()? != DataType::Int64;
    let text = |length: i128| {
        if timed {
            Amount::from_nanos(length).text()
        } else {
            length.to_string()
        }
    };
    Some((
        PerSide::new(chosen.earlier.clone(), chosen.later.clone()),
        JoinOptions::new().lower(text(lower)).upper(text(upper)),
    ))
}

fn equal_bins((a, b): &(Expr, Expr), schema: &DFSchema) -> Option<(PerSide<Expr>, JoinOptions)> {
    let step = step_of(&a.get_type(schema).ok()?)?;
    let ((a_time, grid), (b_time, b_grid)) = (bin(a, schema)?, bin(b, schema)?);
    let types = [a_time.get_type(schema).ok()?, b_time.get_type(schema).ok()?];
    let coarsest = step.max(step_of(&types[0])?).max(step_of(&types[1])?);
    let (size, origin) = grid;
    // An edge that one of the units cannot hold is rounded, and bins then merge or miss each other.
    if grid != b_grid
        || size % coarsest != 0
        || origin % coarsest != 0
        || !types.iter().all(|t| matches!(t, DataType::Timestamp(..)))
    {
        return None;
    }
    let text = |length: i128| Amount::from_nanos(length).text();
    Some((
        PerSide::new(a_time.clone(), b_time.clone()),
        JoinOptions::new().size(text(size)).offset(text(origin)),
    ))
}

/// The time in `date_bin(size, time[, origin])`, with the size and origin in nanoseconds.
fn bin<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<(&'a Expr, (i128, i128))> {
    let Expr::ScalarFunction(call) = under_unit_cast(expr, schema).unwrap_or(expr) else {
        return None;
    };
    let (size, time, origin) = match (call.name(), &call.args[..]) {
        ("date_bin", [size, time]) => (size, time, 0),
        (
            "date_bin",
            [
                size,
                time,
                Expr::Literal(ScalarValue::TimestampNanosecond(Some(origin), _), _),
            ],
        ) => (size, time, *origin),
        _ => return None,
    };
    length_of(size).map(|(days, rest)| (time, (days + rest, origin.into())))
}
