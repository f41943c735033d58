//! Sends our own functions, and the expressions that call them. No server has to register any.
//!
//! The rules for values put calls of our own functions into expressions. Each such function is plain data, so it
//! travels whole inside the plan, and the receiver builds it from that.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, Expr, ScalarUDF};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::logical_plan::from_proto::parse_expr;
use datafusion_proto::logical_plan::to_proto::serialize_expr;
use datafusion_proto::protobuf::LogicalExprNode;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::envelope::{open, seal};
use crate::expression::{OfWindows, Udf, WholeSum};
use crate::source::InTimezone;

#[derive(Serialize, Deserialize)]
enum Sent {
    OfTheRules(Udf),
    InTimezone(InTimezone),
}

/// `None` if the function is not ours.
pub(super) fn encode_function(function: &ScalarUDF, bytes: &mut Vec<u8>) -> Option<Result<()>> {
    let own = function.inner();
    let sent = (own.downcast_ref().cloned().map(Sent::OfTheRules))
        .or(own.downcast_ref().cloned().map(Sent::InTimezone))?;
    Some(seal(&sent, bytes))
}

/// `None` if the bytes are another codec's.
pub(super) fn decode_function(bytes: &[u8]) -> Result<Option<Arc<ScalarUDF>>> {
    Ok(open(bytes)?.map(|sent| match sent {
        Sent::OfTheRules(function) => Arc::new(function.into()),
        Sent::InTimezone(function) => Arc::new(function.into()),
    }))
}

/// An aggregate is sent by its name alone. `None` if that is not ours.
pub(super) fn aggregate_named(name: &str) -> Option<Arc<AggregateUDF>> {
    let own = OfWindows::named(name).map_or_else(|| WholeSum::default().into(), AggregateUDF::from);
    Some(Arc::new(own)).filter(|own| own.name() == name)
}

pub(super) fn encode_expr(expr: &Expr, codec: &dyn LogicalExtensionCodec) -> Result<Vec<u8>> {
    Ok(serialize_expr(expr, codec)?.encode_to_vec())
}

pub(super) fn decode_expr(
    bytes: &[u8],
    context: &TaskContext,
    codec: &dyn LogicalExtensionCodec,
) -> Result<Expr> {
    let node =
        LogicalExprNode::decode(bytes).map_err(|error| DataFusionError::External(error.into()))?;
    Ok(parse_expr(&node, context, codec)?)
}
