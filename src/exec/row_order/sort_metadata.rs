//! A Parquet file's sort metadata holds for each row group, yet DataFusion takes it for the whole file.
//! Here it is believed only where the statistics show that the groups follow each other.
//!
//! With a false order, the join would stream an input that needs sorting, and fail halfway. Without the order it only
//! sorts, so doubt costs time and nothing else.

use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::kernels::cmp::lt_eq;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::datasource::source::DataSourceExec;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;

use super::footers::ParquetScan;
use super::trace::only_file_scan;

type Plan = Arc<dyn ExecutionPlan>;

/// Reads the footers, and keeps of each scan's order what they prove.
pub(crate) async fn with_proven_orders(plan: Plan) -> Result<Plan> {
    let mut scans = Vec::new();
    plan.apply(|node| {
        scans.extend(with_unproven_order(node));
        Ok(TreeNodeRecursion::Continue)
    })?;

    let mut orders = Vec::new();
    for scan in &scans {
        orders.push(proven_order(scan).await);
    }
    with_orders(plan, orders)
}

/// For where nothing can be read.
pub(crate) fn without_unproven_orders(plan: Plan) -> Result<Plan> {
    with_orders(plan, Vec::new())
}

/// An order that the user has declared is a promise like `sorted`, and needs no proof.
fn with_unproven_order(plan: &Plan) -> Option<ParquetScan> {
    let config = plan
        .downcast_ref::<DataSourceExec>()
        .and_then(|_| only_file_scan(plan))?;
    let claimed = config.output_ordering.first()?.first();
    let is_from_footer = |file: &PartitionedFile| {
        file.ordering
            .as_ref()
            .is_some_and(|own| own.first() == claimed)
    };
    config
        .file_groups
        .iter()
        .flat_map(FileGroup::iter)
        .any(is_from_footer)
        .then(|| ParquetScan::of(plan.as_ref()))?
}

/// `orders` has one for each such scan, from left to right.
fn with_orders(plan: Plan, orders: Vec<Option<LexOrdering>>) -> Result<Plan> {
    let mut orders = orders.into_iter();
    let settle = |node: Plan| {
        let Some(ParquetScan { mut config, .. }) = with_unproven_order(&node) else {
            return Ok(Transformed::no(node));
        };
        config.output_ordering = Vec::from_iter(orders.next().flatten());
        let settled = |file| PartitionedFile {
            ordering: None,
            ..file
        };
        let groups = config
            .file_groups
            .drain(..)
            .map(|group| group.into_inner().into_iter().map(settled).collect());
        config.file_groups = groups.collect();
        Ok(Transformed::yes(
            DataSourceExec::from_data_source(config) as Plan
        ))
    };
    Ok(plan.transform_up(settle)?.data)
}

async fn proven_order(scan: &ParquetScan) -> Option<LexOrdering> {
    let mut order = scan.config.output_ordering.first()?.clone();
    for file in scan.config.file_groups.iter().flat_map(FileGroup::iter) {
        let footer = scan.footer(file).await?;
        if footer.num_row_groups() > 1 {
            // Statistics say nothing of the further columns where two groups meet.
            order = [order.first().clone()].into();
            groups_ascend(&footer, order.first()).filter(|ascend| *ascend)?;
        }
    }
    Some(order)
}

fn groups_ascend(footer: &ParquetMetaData, by: &PhysicalSortExpr) -> Option<bool> {
    let (file, groups) = (footer.file_metadata(), footer.row_groups());
    let schema = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).ok()?;
    let column = StatisticsConverter::try_new(
        by.expr.downcast_ref::<Column>()?.name(),
        &schema,
        file.schema_descr(),
    )
    .ok()?;
    let column = column.with_missing_null_counts_as_zero(false);

    let least = column.row_group_mins(groups).ok()?;
    let greatest = column.row_group_maxes(groups).ok()?;
    let joints = groups.len() - 1;
    let follows = lt_eq(&greatest.slice(0, joints), &least.slice(1, joints)).ok()?;
    // Only the group at one end can have NULLs where the order wants them.
    let nulls = column
        .row_group_null_counts(groups)
        .ok()?
        .slice(usize::from(by.options.nulls_first), joints);
    Some(
        !by.options.descending
            && groups
                .iter()
                .all(|group| group.sorting_columns() == groups[0].sorting_columns())
            && follows.true_count() == joints
            && nulls.iter().all(|count| count == Some(0)),
    )
}
