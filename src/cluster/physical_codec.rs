//! Sends the operators from the scheduler to the executors.
//!
//! A task carries the join's definition and its compiled expressions, and the executor builds the operator from them.
//! Everything that is not ours goes to Ballista's codec.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{DataFusionError, Result, internal_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::envelope::{open, seal};
use super::functions::{
    aggregate_named, decode_expr, decode_function, encode_expr, encode_function,
};
use super::logical_codec::LogicalCodec;
use crate::definition::{Aggregation, Criteria, JoinDefinition, PairExpr, Scope, SideColumn};
use crate::exec::{NumberRowsExec, OperatorConfig, PartitionMode, Start, TimeJoinExec};
use crate::spec::PerSide;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Serialize, Deserialize)]
struct SentExpr {
    expr: Vec<u8>,
    columns: Vec<SideColumn>,
}

#[derive(Serialize, Deserialize)]
enum Sent {
    Join {
        definition: Box<JoinDefinition>,
        mode: PartitionMode,
        pair_filter: Option<SentExpr>,
        criteria: Criteria<SentExpr>,
        /// As logical expressions, which the executor compiles.
        aggregates: Vec<Vec<u8>>,
    },
    NumberRows(Vec<Start>),
}

/// Encodes time joins in physical plans, and leaves all else to Ballista's codec.
#[derive(Debug, Default)]
pub struct PhysicalCodec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for PhysicalCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if let Some(numbering) = node.downcast_ref::<NumberRowsExec>() {
            return seal(&Sent::NumberRows(numbering.starts.clone()), bytes);
        }
        let Some(join) = node.downcast_ref::<TimeJoinExec>() else {
            return self.0.try_encode(node, bytes, converter);
        };
        let OperatorConfig {
            definition,
            pair_filter,
            criteria,
            aggregation,
            mode,
            late_handler,
            ..
        } = join.config.clone();
        // A task would be handed only the first partition of such an input.
        if mode == PartitionMode::Single
            && node
                .children()
                .iter()
                .any(|input| input.output_partitioning().partition_count() > 1)
        {
            return plan_err!(
                "this time join was not planned for a cluster: build the scheduler's sessions with cluster::session_state"
            );
        }
        if late_handler.is_some() {
            return plan_err!("a late-event handler cannot run on a cluster");
        }
        let encoded = |PairExpr { expr, columns }: &PairExpr| {
            let expr = converter
                .physical_expr_to_proto(expr, self)?
                .encode_to_vec();
            Ok(SentExpr {
                expr,
                columns: columns.clone(),
            })
        };
        let aggregates = aggregation
            .iter()
            .flat_map(|aggregation| &aggregation.planned);
        seal(
            &Sent::Join {
                aggregates: aggregates
                    .map(|item| encode_expr(item, &LogicalCodec::default()))
                    .collect::<Result<_>>()?,
                definition: Box::new(definition),
                mode,
                pair_filter: pair_filter.as_ref().map(encoded).transpose()?,
                criteria: criteria.try_map(|_, expr| encoded(expr))?,
            },
            bytes,
        )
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

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (open(bytes)?, inputs) {
            (None, _) => self.0.try_decode(bytes, inputs, context, converter),
            (Some(Sent::NumberRows(starts)), [input]) => Ok(Arc::new(NumberRowsExec::with_starts(
                Arc::clone(input),
                starts,
            )?)),
            (
                Some(Sent::Join {
                    definition,
                    mode,
                    pair_filter,
                    criteria,
                    aggregates,
                }),
                [a, b],
            ) => {
                let decoded = |SentExpr { expr, columns }: &SentExpr| {
                    let expr = PhysicalExprNode::decode(&expr[..])
                        .map_err(|error| DataFusionError::External(error.into()))?;
                    let schema = PairExpr::schema(columns, PerSide::new(&a.schema(), &b.schema()));
                    let expr = converter.proto_to_physical_expr(
                        &expr,
                        &schema,
                        &PhysicalPlanDecodeContext::new(context, self),
                    )?;
                    Ok(PairExpr {
                        expr,
                        columns: columns.clone(),
                    })
                };
                let items = aggregates
                    .iter()
                    .map(|item| decode_expr(item, context, &LogicalCodec::default()));
                let schemas = PerSide::new(a.schema(), b.schema());
                let aggregation = Aggregation::compile(
                    &items.collect::<Result<Vec<_>>>()?,
                    &Scope::new(&definition, schemas.each_ref().map(AsRef::as_ref)),
                    context.session_config().options(),
                )?;
                let config = OperatorConfig {
                    aggregation,
                    pair_filter: pair_filter.as_ref().map(decoded).transpose()?,
                    criteria: criteria.try_map(|_, expr| decoded(expr))?,
                    mode,
                    ..OperatorConfig::new(*definition)
                };
                Ok(Arc::new(TimeJoinExec::from_config(
                    PerSide::new(a, b).map(Arc::clone),
                    config,
                )?))
            }
            _ => internal_err!("a time join's operator came with {} inputs", inputs.len()),
        }
    }
}
