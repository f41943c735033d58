//! Runs one SQL statement.

use std::collections::HashMap;

use datafusion_timejoin::datafusion::common::TableReference;
use datafusion_timejoin::datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_timejoin::frames::notes_on;
use pyo3::prelude::*;

use crate::arrow_stream::Batches;
use crate::input::{Extent, Input, wait_on};
use crate::notes::tell;

#[pyfunction]
pub fn sql(
    py: Python<'_>,
    query: String,
    tables: HashMap<String, Bound<'_, PyAny>>,
) -> PyResult<Batches> {
    let tables = tables
        .into_iter()
        .map(|(name, table)| Ok((name, Input::new(&table, Extent::Bounded)?)));
    let tables = tables.collect::<PyResult<Vec<_>>>()?;
    let (rows, notes) = wait_on(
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
            for (name, input) in tables {
                ctx.register_table(TableReference::bare(name), input.table(&ctx).await?)?;
            }
            let result = datafusion_timejoin::sql(&ctx, &query).await?;
            let notes = notes_on(result.logical_plan());
            Ok((Batches::collect(result).await?.without_notes()?, notes))
        },
    )?;
    tell(py, notes)?;
    Ok(rows)
}
