//! How many rows a join is likely to return.
//!
//! The optimizer uses it to choose the sides of a join further up. It is estimated from the inputs' row counts alone.

use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;

use crate::definition::TypedJoin;
use crate::spec::{How, PerSide, Side};

/// The figure is never exact, even where it could be: DataFusion would answer `count(*)` from it
/// without running the join, and so without its checks and its counts.
pub(crate) fn statistics(join: &TypedJoin, inputs: &[Arc<Statistics>]) -> Statistics {
    let mut statistics = Statistics::new_unknown(&join.schema);
    if let [a, b] = inputs
        && let (Some(a), Some(b)) = (a.num_rows.get_value(), b.num_rows.get_value())
    {
        statistics.num_rows = Precision::Inexact(likely_rows(join, PerSide::new(*a, *b)));
    }
    statistics
}

/// As if every row that can have a partner had one, and few had more.
fn likely_rows(join: &TypedJoin, rows: PerSide<usize>) -> usize {
    if join.horizons.is_some() {
        return rows.a.saturating_mul(join.spec.horizons.len());
    }
    let used_once = Side::BOTH
        .into_iter()
        .filter(|side| !join.rule.reuses(*side));
    let pairs = used_once
        .map(|side| rows[side])
        .min()
        .unwrap_or(rows.a.max(rows.b));
    match join.spec.how {
        How::Inner => pairs,
        How::Left => pairs.max(rows.a),
        How::Right => pairs.max(rows.b),
        How::Full => rows.a.max(rows.b),
        How::Semi => pairs.min(rows.a),
        How::Anti => rows.a,
    }
}
