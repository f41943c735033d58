//! Keeps Parquet's statistics from changing what a filter on floats keeps.
//!
//! They leave NaN out, yet a scan trusts them to skip row groups and pages, and NaN is greater than all numbers.
//! A scan's predicate only saves work, as the filter stays above it. So its tests of floats can simply go.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, conjunction, split_conjunction};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use crate::columnar::values_of;
use crate::plan::config::TimeJoinConfig;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct KeepNan;

fn holds_floats(data_type: &DataType) -> bool {
    match values_of(data_type) {
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(field.data_type())),
        other => other.is_floating(),
    }
}

fn reads_floats(test: &Arc<dyn PhysicalExpr>, schema: &Schema) -> bool {
    let columns = collect_columns(test);
    let mut fields = columns
        .iter()
        .filter_map(|column| schema.field_with_name(column.name()).ok());
    fields.any(|field| holds_floats(field.data_type()))
}

/// `None` unless it is a scan of Parquet that would skip rows by the statistics of floats.
fn without_float_tests(node: &Plan) -> Option<Plan> {
    let scan = node.downcast_ref::<DataSourceExec>()?;
    let (files, source) = scan.downcast_to_file_source::<ParquetSource>()?;
    let (predicate, schema) = (source.filter()?, source.table_schema().file_schema());
    if !reads_floats(&predicate, schema) {
        return None;
    }
    let mut files = files.clone();
    let source = match source.table_parquet_options().global.pushdown_filters {
        // With this setting the scan is the only filter, so it keeps its predicate, and goes without statistics.
        true => {
            let mut options = source.table_parquet_options().clone();
            (options.global.pruning, options.global.enable_page_index) = (false, false);
            let bare = |file: &PartitionedFile| PartitionedFile {
                statistics: None,
                ..file.clone()
            };
            files.file_groups = Vec::from_iter(
                files
                    .file_groups
                    .iter()
                    .map(|group| group.iter().map(bare).collect()),
            );
            source.clone().with_table_parquet_options(options)
        }
        false => {
            let others = split_conjunction(&predicate)
                .into_iter()
                .filter(|test| !reads_floats(test, schema));
            source.with_predicate(conjunction(others.cloned()))
        }
    };
    let files = FileScanConfigBuilder::from(files)
        .with_source(Arc::new(source))
        .build();
    Some(Arc::new(scan.clone().with_data_source(Arc::new(files))))
}

impl PhysicalOptimizerRule for KeepNan {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if !TimeJoinConfig::may_correct(&plan, options) {
            return Ok(plan);
        }
        let mend = |node: Plan| {
            Ok(without_float_tests(&node).map_or(Transformed::no(node), Transformed::yes))
        };
        Ok(plan.transform_up(mend)?.data)
    }

    fn name(&self) -> &str {
        "timejoin_keep_nan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
