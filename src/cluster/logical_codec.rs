//! Sends the logical node, and tables of Parquet files, from the client to the scheduler.
//!
//! The client has already resolved the join's columns, so the scheduler gets the finished definition and parses no
//! option again. Everything that is not ours goes to Ballista's codec.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::serde::BallistaLogicalExtensionCodec;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, internal_err, plan_err};
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, Expr, Extension, LogicalPlan, ScalarUDF};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use serde::{Deserialize, Serialize};

use super::envelope::{open, seal};
use super::functions::{
    aggregate_named, decode_expr, decode_function, encode_expr, encode_function,
};
use crate::definition::OptionExprs;
use crate::plan::{Details, LateHandling, TimeJoin};
use crate::source::{ParquetTable, SourceTable};
use crate::spec::PerSide;

/// The expressions are in DataFusion's own encoding.
#[derive(Serialize, Deserialize)]
struct Sent {
    details: Details,
    pair_filter: Option<Vec<u8>>,
    option_exprs: OptionExprs<Vec<u8>>,
    output_filter: Option<Vec<u8>>,
}

/// Encodes time joins in logical plans, and leaves all else to Ballista's codec.
#[derive(Debug, Default)]
pub struct LogicalCodec(BallistaLogicalExtensionCodec);

impl LogicalExtensionCodec for LogicalCodec {
    fn try_encode(&self, node: &Extension, bytes: &mut Vec<u8>) -> Result<()> {
        let Some(join) = node.node.as_any().downcast_ref::<TimeJoin>() else {
            return self.0.try_encode(node, bytes);
        };
        if join.details.late == LateHandling::HandedOver {
            return plan_err!(
                "a late-event handler cannot run on a cluster: use `status` with an outer join instead"
            );
        }
        let encoded = |expr: &Option<Expr>| {
            expr.as_ref()
                .map(|expr| encode_expr(expr, self))
                .transpose()
        };
        let sent = Sent {
            details: join.details.clone(),
            pair_filter: encoded(&join.pair_filter)?,
            option_exprs: join.option_exprs.try_map(|expr| encode_expr(expr, self))?,
            output_filter: encoded(&join.output_filter)?,
        };
        seal(&sent, bytes)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[LogicalPlan],
        context: &TaskContext,
    ) -> Result<Extension> {
        let Some(Sent {
            details,
            pair_filter,
            option_exprs,
            output_filter,
        }) = open(bytes)?
        else {
            return self.0.try_decode(bytes, inputs, context);
        };
        let [a, b] = inputs else {
            return internal_err!("a time join has two inputs");
        };
        let decoded = |bytes: Option<Vec<u8>>| {
            bytes
                .map(|bytes| decode_expr(&bytes, context, self))
                .transpose()
        };
        let inputs = PerSide::new(a.clone(), b.clone());
        let node = TimeJoin::from_parts(
            inputs,
            details,
            decoded(pair_filter)?,
            option_exprs.try_map(|bytes| decode_expr(bytes, context, self))?,
            decoded(output_filter)?,
        )?;
        Ok(Extension {
            node: Arc::new(node),
        })
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        encode_function(function, bytes).unwrap_or_else(|| self.0.try_encode_udf(function, bytes))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        decode_function(bytes)?.map_or_else(|| self.0.try_decode_udf(name, bytes), Ok)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        aggregate_named(name).map_or_else(|| self.0.try_decode_udaf(name, bytes), Ok)
    }

    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        match SourceTable::behind::<ParquetTable>(&*table) {
            Some(parquet) => seal(&parquet.files, bytes),
            None => self.0.try_encode_table_provider(name, table, bytes),
        }
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        match open(bytes)? {
            Some(files) => Ok(SourceTable::of(ParquetTable::new(files, schema))),
            None => self
                .0
                .try_decode_table_provider(bytes, name, schema, context),
        }
    }

    fn try_encode_file_format(
        &self,
        bytes: &mut Vec<u8>,
        format: Arc<dyn FileFormatFactory>,
    ) -> Result<()> {
        self.0.try_encode_file_format(bytes, format)
    }

    fn try_decode_file_format(
        &self,
        bytes: &[u8],
        context: &TaskContext,
    ) -> Result<Arc<dyn FileFormatFactory>> {
        self.0.try_decode_file_format(bytes, context)
    }
}
