//! The columns by which each partition of the output is in order.
//!
//! That depends on when the rule decides a pair. If it is always decided as its row of B comes, say, the output is in
//! the order of B's time. A sort by that column above the join is then left out.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::ExecutionPlanProperties;

use super::shown::Shown;
use crate::columnar::values_of;
use crate::definition::Origin;
use crate::engine::OrderMethod;
use crate::exec::config::PartitionMode;
use crate::exec::join_input::column_at;
use crate::spec::{How, RuleSpec, Side};

/// The columns whose values never fall, though they may have NULLs anywhere.
pub(crate) fn ascending_columns(shown: Shown) -> Vec<usize> {
    let (spec, rule, a) = (&shown.join.spec, shown.join.rule, &shown.inputs.a);
    let may_be_late =
        spec.sides.a.lateness.is_some() || (a.mode.live && spec.idle_timeout.is_some());
    let is_in_order = match spec.how {
        How::Inner | How::Semi => spec.is_in_time_order(),
        // Only there does a row without a partner leave in its turn.
        How::Left | How::Anti => {
            matches!(rule, RuleSpec::Temporal { .. } | RuleSpec::Aggregate { .. }) && !may_be_late
        }
        _ => false,
    };
    if !is_in_order {
        return Vec::new();
    }

    let times = Side::BOTH
        .into_iter()
        .filter(|side| rule.pairs_ascend_by(*side))
        .flat_map(|side| shown.time(side));
    // Floats that differ may share a tick, and then stand in any order.
    let is_exact =
        |place: &usize| !values_of(shown.join.schema.field(*place).data_type()).is_floating();
    let edges = shown.of_origin(|origin| matches!(origin, Origin::WindowStart | Origin::WindowEnd));
    times.filter(is_exact).chain(edges).collect()
}

/// DataFusion's orderings also say where the NULLs are.
pub(super) fn orderings(shown: Shown, mode: PartitionMode) -> Result<Vec<PhysicalSortExpr>> {
    let a = &shown.inputs.a;
    let has_no_nulls =
        !shown.join.spec.how.keeps_single(Side::A) || !a.time.nullable(&a.plan.schema())?;
    let keeps_row_order =
        mode == PartitionMode::Single && a.mode.method == OrderMethod::Check && a.partitions() == 1;

    let mut orderings = Vec::new();
    for nulls_first in [false, true] {
        let options = SortOptions {
            descending: false,
            nulls_first,
        };
        let as_in_a = [PhysicalSortExpr::new(Arc::clone(&a.time), options)];
        if has_no_nulls
            || (keeps_row_order && a.plan.equivalence_properties().ordering_satisfy(as_in_a)?)
        {
            let by = |place| PhysicalSortExpr::new(column_at(&shown.join.schema, place), options);
            orderings.extend(ascending_columns(shown).into_iter().map(by));
        }
    }
    Ok(orderings)
}
