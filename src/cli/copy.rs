//! `COPY … TO` with the names and times that `-o` writes, and with no NULL filed under a value.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::{DataFusionError, Result, ScalarValue, exec_datafusion_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::SessionState;
use datafusion::functions::expr_fn::regexp_replace;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, cast, create_udf, lit,
};
use datafusion::prelude::DataFrame;
use futures::StreamExt;

use crate::io::write::{Format, distinct_names, parquet_time_type};
use crate::plan::TimeJoinConfig;

pub(super) async fn corrected(mut copy: CopyTo, mut state: SessionState) -> Result<DataFrame> {
    let (schema, format) = (
        Arc::clone(copy.input.schema()),
        Format::named(&copy.file_type.get_ext()),
    );
    let is_remote = TimeJoinConfig::of(state.config_options()).cluster;
    let (mut columns, mut is_changed) = (Vec::new(), false);
    for ((table, field), distinct) in schema.iter().zip(distinct_names(schema.as_arrow())) {
        let (column, data_type) = (Expr::from((table, field)), field.data_type());
        let written = match copy.partition_by.contains(field.name()) {
            true if is_remote => {
                check_beforehand(
                    &column,
                    field,
                    DataFrame::new(state.clone(), copy.input.as_ref().clone()),
                )
                .await?;
                None
            }
            true => Some(refusing_null(column.clone(), field)),
            false => as_output_has_it(column.clone(), data_type, format),
        };
        let name = if format == Some(Format::Csv) {
            field.name().clone()
        } else {
            distinct
        };
        is_changed |= written.is_some() || name != *field.name();
        columns.push(
            written
                .unwrap_or(column)
                .alias_qualified(table.cloned(), name),
        );
    }

    if is_changed {
        copy.input = Arc::new(
            LogicalPlanBuilder::from(copy.input)
                .project(columns)?
                .build()?,
        );
        // Dealing the rows out for this projection would undo an ORDER BY.
        state
            .config_mut()
            .options_mut()
            .optimizer
            .enable_round_robin_repartition = false;
    }
    Ok(DataFrame::new(state, LogicalPlan::Copy(copy)))
}

/// DataFusion adds files of new names to a folder, so reading it gives the old rows too.
pub(super) async fn folder_warning(copy: &CopyTo, state: &SessionState) -> Result<Option<String>> {
    let target = ListingTableUrl::parse(&copy.output_url)?;
    let first_file = state
        .runtime_env()
        .object_store(&target)?
        .list(Some(target.prefix()))
        .next()
        .await;
    Ok(matches!(first_file, Some(Ok(_))).then(|| {
        format!(
            "warning: COPY adds to the files that {} already holds; empty it first to replace them",
            copy.output_url
        )
    }))
}

fn as_output_has_it(column: Expr, data_type: &DataType, format: Option<Format>) -> Option<Expr> {
    match (data_type, format?) {
        (DataType::Duration(unit), Format::Jsonl) => Some(seconds(column, *unit)),
        (DataType::Duration(unit), Format::Csv) => {
            let text = cast(seconds(column, *unit), DataType::Utf8);
            Some(regexp_replace(
                text,
                lit(r"\.0*$|(\.\d*?)0+$"),
                lit(r"\1"),
                None,
            ))
        }
        (_, Format::Parquet) => parquet_time_type(data_type).map(|stored| cast(column, stored)),
        _ => None,
    }
}

fn seconds(duration: Expr, unit: TimeUnit) -> Expr {
    let step = ScalarValue::Decimal128(Some(1), 10, 3 * unit as i8);
    cast(cast(duration, DataType::Int64), DataType::Decimal128(19, 0)) * lit(step)
}

fn null_in(column: &str) -> DataFusionError {
    exec_datafusion_err!(
        "PARTITIONED BY has no folder for the NULL in '{column}': give those rows a value with coalesce, or leave \
         them out"
    )
}

/// DataFusion would file a NULL under whatever value lies beneath it.
fn refusing_null(column: Expr, field: &Field) -> Expr {
    let (name, data_type) = (field.name().clone(), field.data_type().clone());
    let check = move |args: &[ColumnarValue]| match ColumnarValue::values_to_arrays(args)?[0]
        .logical_null_count()
    {
        0 => Ok(args[0].clone()),
        _ => Err(null_in(&name)),
    };
    let function = format!("not_null_{}", field.name());
    create_udf(
        &function,
        vec![data_type.clone()],
        data_type,
        Volatility::Immutable,
        Arc::new(check),
    )
    .call(vec![column])
}

/// A cluster does not know that function, but its inputs are files, which can be read once more.
async fn check_beforehand(column: &Expr, field: &Field, rows: DataFrame) -> Result<()> {
    if rows.filter(column.clone().is_null())?.count().await? > 0 {
        Err(null_in(field.name()))
    } else {
        Ok(())
    }
}
