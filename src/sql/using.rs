//! The one column that `USING` makes of two.
//!
//! DataFusion keeps both. For `*` it shows that of the table whose name sorts first, and for the bare
//! name the left one. In an outer join either may be the side that is NULL. So a third column is
//! added with the right value, under a table name that sorts before the others.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, NullEquality, Result, TableReference};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{
    EmptyRelation, Expr, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, lit,
};

/// No unquoted name starts with this, and it sorts before letters and digits.
const MERGED: char = '(';

struct Merged {
    column: Column,
    value: Expr,
    /// The left one of the two.
    left: Column,
}

/// `pairs` are the columns that `USING` names, the left one first.
pub(super) fn with_shared_columns(join: Join, pairs: &[(Expr, Expr)]) -> Result<LogicalPlan> {
    let merged: Vec<Merged> = pairs
        .iter()
        .filter_map(|pair| merged(&join, pair))
        .collect();
    if merged.is_empty() {
        return Ok(LogicalPlan::Join(join));
    }

    let (mut columns, mut same_as) = (Vec::new(), Vec::new());
    for column in join.schema.columns() {
        let alike = merged
            .iter()
            .find(|merged| merged.column.name == column.name);
        same_as.extend(alike.map(|merged| (merged.column.clone(), column.clone())));
        let added =
            alike
                .filter(|merged| merged.left == column)
                .map(|Merged { column, value, .. }| {
                    value
                        .clone()
                        .alias_qualified(column.relation.clone(), &column.name)
                });
        // A bare name means the first. Where the left column has the right value, it stays that one.
        match (Some(Expr::Column(column)), join.join_type) {
            (own, JoinType::Right | JoinType::Full) => columns.extend(added.into_iter().chain(own)),
            (own, _) => columns.extend(own.into_iter().chain(added)),
        }
    }
    let rows = LogicalPlanBuilder::from(LogicalPlan::Join(join)).project(columns)?;
    rows.join_on(declaration(same_as)?, JoinType::LeftAnti, [lit(true)])?
        .build()
}

/// `None` where DataFusion's own choice is right.
fn merged(join: &Join, pair: &(Expr, Expr)) -> Option<Merged> {
    let (left, right) = (pair.0.try_as_col()?, pair.1.try_as_col()?);
    let is_merged = |column: &Column| {
        column
            .relation
            .as_ref()
            .is_some_and(|table| table.table().starts_with(MERGED))
    };
    let earlier = join
        .left
        .schema()
        .columns_with_unqualified_name(&left.name)
        .into_iter()
        .filter(is_merged)
        .min();
    let is_needed = earlier.is_some() || !join.on.contains(pair);
    let value = match join.join_type {
        JoinType::Full => coalesce(vec![pair.0.clone(), pair.1.clone()]),
        JoinType::Right => pair.1.clone(),
        JoinType::Left if right < left => pair.0.clone(),
        _ => is_needed.then(|| pair.0.clone())?,
    };

    let table = |column: &Column| {
        column
            .relation
            .as_ref()
            .map(TableReference::to_string)
            .unwrap_or_default()
    };
    let name = format!(
        "{MERGED}{}, {})",
        table(earlier.as_ref().unwrap_or(left)),
        table(right)
    );
    Some(Merged {
        column: Column::new(Some(TableReference::bare(name)), &left.name),
        value,
        left: left.clone(),
    })
}

/// DataFusion takes columns for one if any join below has them in its `USING`. This is such a join
/// without rows, so an anti join with it changes nothing, and the optimizer removes both.
fn declaration(same_as: Vec<(Column, Column)>) -> Result<LogicalPlan> {
    let without_rows = |mut columns: Vec<Column>| -> Result<_> {
        columns.sort();
        columns.dedup();
        let field = |column: Column| {
            (
                column.relation,
                Arc::new(Field::new(column.name, DataType::Int64, true)),
            )
        };
        let schema = DFSchema::new_with_metadata(
            columns.into_iter().map(field).collect(),
            Default::default(),
        )?;
        Ok(Arc::new(LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema: Arc::new(schema),
        })))
    };
    let (merged, others) = same_as.iter().cloned().unzip();
    let join = Join::try_new(
        without_rows(merged)?,
        without_rows(others)?,
        same_as
            .into_iter()
            .map(|(merged, other)| (merged.into(), other.into()))
            .collect(),
        None,
        JoinType::Inner,
        JoinConstraint::Using,
        NullEquality::NullEqualsNothing,
        false,
    )?;
    LogicalPlanBuilder::from(LogicalPlan::Join(join))
        .project([lit(1).alias(MERGED)])?
        .build()
}
