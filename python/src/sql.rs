//! Runs one SQL statement.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_timejoin::datafusion::common::TableReference;
use datafusion_timejoin::datafusion::physical_plan::collect;
use datafusion_timejoin::datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::frames::{counts_in, notes_on, with_safe_copy};
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::input::{Extent, Input, wait_on};
use crate::notes::{tell, warn_of_doubt};
use crate::options::set_timezone;

#[pyfunction]
pub fn sql(
    py: Python<'_>,
    query: String,
    tables: HashMap<String, Bound<'_, PyAny>>,
    timezone: Option<String>,
) -> PyResult<Batches> {
    let tables = tables
        .into_iter()
        .map(|(name, table)| Ok((name, Input::new(&table, Extent::Bounded)?)));
    let tables = tables.collect::<PyResult<Vec<_>>>()?;
    let (rows, notes, counts) = wait_on(
        py,
        tables.iter().map(|(_, input)| input.clone()).collect(),
        async move {
            let config = SessionConfig::new()
                .set_bool("datafusion.sql_parser.enable_ident_normalization", false);
            let ctx = SessionContext::new_with_config(
                config.set_bool("datafusion.sql_parser.collect_spans", true),
            );
            datafusion_timejoin::install(&ctx)?;
            ctx.sql("SET timejoin.rewrite_joins = true").await?;
            ctx.sql("SET timejoin.exact_values = true").await?;
            set_timezone(&ctx, timezone.as_deref())?;
            for (name, input) in &tables {
                ctx.register_table(
                    TableReference::bare(name.as_str()),
                    input.table(&ctx).await?,
                )?;
            }
            let paths: Vec<_> = tables
                .iter()
                .filter_map(|(_, input)| input.path())
                .collect();
            let result =
                with_safe_copy(datafusion_timejoin::sql(&ctx, &query).await?, &paths).await?;
            let (notes, context) = (notes_on(result.logical_plan()), Arc::new(result.task_ctx()));
            let plan = result.create_physical_plan().await?;
            let rows = Batches {
                schema: plan.schema(),
                batches: collect(Arc::clone(&plan), context).await?,
            };
            Ok((rows.without_notes()?, notes, counts_in(&plan)))
        },
    )?;
    tell(py, notes)?;
    counts
        .into_iter()
        .try_for_each(|counts| warn_of_doubt(py, counts))?;
    Ok(rows)
}
