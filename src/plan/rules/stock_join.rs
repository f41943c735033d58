//! Gives a rewritten join of ranges back to DataFusion, where the operator cannot run it.
//!
//! The rewriting sees only the logical plan, and so cannot know that an input is unbounded and in no declared order. The
//! operator cannot sort such an input, but a hash join can stream it past a table of ranges.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result, internal_datafusion_err};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::{PhysicalExpr, conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use crate::definition::{JoinDefinition, OutputColumn, PairExpr, SideColumn};
use crate::spec::{How, PerSide, Side};

type Plan = Arc<dyn ExecutionPlan>;
type Expr = Arc<dyn PhysicalExpr>;

/// The hash join, or without keys the nested loop join, with the same rows and columns.
pub(in crate::plan) fn stock_join(
    inputs: PerSide<Plan>,
    definition: &JoinDefinition,
    pair_filter: Option<&PairExpr>,
) -> Result<Plan> {
    let schemas = inputs.each_ref().map(|input| input.schema());
    let column = |side: Side, index: usize, place: usize| -> Expr {
        Arc::new(Column::new(schemas[side].field(index).name(), place))
    };
    let join_type = match definition.spec()?.how {
        How::Inner => JoinType::Inner,
        How::Left => JoinType::Left,
        How::Right => JoinType::Right,
        How::Full => JoinType::Full,
        How::Semi => JoinType::LeftSemi,
        How::Anti => JoinType::LeftAnti,
    };
    let filter = Some(filter_of(
        definition,
        schemas.each_ref().map(AsRef::as_ref),
        pair_filter,
    )?);
    let keys = definition
        .inputs
        .a
        .keys
        .iter()
        .zip(&definition.inputs.b.keys);
    let keys = Vec::from_iter(keys.map(|(a, b)| {
        (
            column(Side::A, a.column, a.column),
            column(Side::B, b.column, b.column),
        )
    }));
    let PerSide { a, b } = inputs;
    let join: Plan = match keys.is_empty() {
        true => Arc::new(NestedLoopJoinExec::try_new(a, b, filter, &join_type, None)?),
        false => Arc::new(HashJoinExec::try_new(
            a,
            b,
            keys,
            filter,
            &join_type,
            None,
            PartitionMode::Auto,
            NullEquality::NullEqualsNothing,
            false,
        )?),
    };

    let shown = |OutputColumn { name, origin }: &OutputColumn| -> Result<_> {
        let SideColumn { side, index } = origin
            .source()
            .ok_or_else(|| internal_datafusion_err!("an ordinary join computes no column"))?;
        let before = PerSide::new(0, schemas.a.fields().len())[side];
        Ok((column(side, index, before + index), name.clone()))
    };
    let shown = definition
        .columns
        .iter()
        .map(shown)
        .collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(ProjectionExec::try_new(shown, join)?))
}

/// Each side starts before the other ends, and the rest of the `ON` holds.
fn filter_of(
    definition: &JoinDefinition,
    schemas: PerSide<&Schema>,
    rest: Option<&PairExpr>,
) -> Result<JoinFilter> {
    let spec = definition.spec()?;
    let [starts, ends] = [false, true].map(|is_end| {
        PerSide::from_fn(|side| {
            let roles = &definition.inputs[side];
            let index = roles
                .end
                .as_ref()
                .filter(|_| is_end)
                .unwrap_or(&roles.time)
                .column;
            SideColumn { side, index }
        })
    });
    // DataFusion wants the columns of the left input first.
    let read = starts
        .iter()
        .chain(ends.iter())
        .chain(rest.iter().flat_map(|rest| &rest.columns));
    let mut columns = Vec::from_iter(read.copied());
    columns.sort_unstable();
    columns.dedup();
    let column = |own: SideColumn| -> Expr {
        let name = schemas[own.side].field(own.index).name();
        Arc::new(Column::new(
            name,
            columns.partition_point(|other| *other < own),
        ))
    };

    let mut tests = Vec::from_iter(Side::BOTH.map(|side| -> Expr {
        let own = &spec.sides[side];
        let below = if own.end.is_some() && !own.end_inclusive {
            Operator::Lt
        } else {
            Operator::LtEq
        };
        Arc::new(BinaryExpr::new(
            column(starts[side.other()]),
            below,
            column(ends[side]),
        ))
    }));
    if let Some(rest) = rest {
        let moved = Arc::clone(&rest.expr).transform_up(|part| {
            Ok(match part.downcast_ref::<Column>() {
                Some(own) => Transformed::yes(column(rest.columns[own.index()])),
                None => Transformed::no(part),
            })
        });
        tests.push(moved?.data);
    }
    let places = columns.iter().map(|own| ColumnIndex {
        index: own.index,
        side: PerSide::new(JoinSide::Left, JoinSide::Right)[own.side],
    });
    Ok(JoinFilter::new(
        conjunction(tests),
        places.collect(),
        PairExpr::schema(&columns, schemas),
    ))
}
