//! Gives a streamed join the order of a join of whole frames: that of A's rows, with rows of B alone last.
//!
//! Each input gains a column that counts its rows. The result is sorted by those, and then loses them. So it begins to
//! leave only when the join has ended, and what does not fit the memory limit waits on the disk.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::Int64Array;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast,
    ident, lit,
};
use datafusion::prelude::DataFrame;

use crate::columnar::SortColumns;
use crate::spec::Side;

/// The join must show it, so it is no hidden column.
pub(super) fn count_of(side: Side) -> String {
    format!("timejoin's count of the rows of {side}")
}

/// The input with a column that counts its rows. Its session must have one partition.
pub(super) fn counted(input: DataFrame, side: Side) -> Result<DataFrame> {
    let count = ScalarUDF::from(RowCount {
        signature: Signature::nullary(Volatility::Volatile),
        next: AtomicI64::new(0),
    });
    let columns = input.schema().columns().into_iter().map(Expr::Column);
    input
        .clone()
        .select(columns.chain([count.call(Vec::new()).alias(count_of(side))]))
}

/// These columns of a join of counted inputs, and after them those to sort by. With `horizons`, the rows for one row of
/// A keep the order that they leave in.
pub(super) fn with_sort_columns(
    join: DataFrame,
    columns: &[String],
    has_horizons: bool,
) -> Result<(DataFrame, SortColumns)> {
    let schema = Arc::clone(join.schema().inner());
    let plain = |name: &String| {
        Ok(match schema.field_with_name(name)?.data_type() {
            DataType::Dictionary(_, values) => cast(ident(name), (**values).clone()).alias(name),
            _ => ident(name),
        })
    };
    let mut selected = columns.iter().map(plain).collect::<Result<Vec<_>>>()?;
    let or_last = |side: Side| coalesce(vec![ident(count_of(side)), lit(i64::MAX)]);
    selected.push(or_last(Side::A));
    let has_ties = !has_horizons && schema.index_of(&count_of(Side::B)).is_ok();
    selected.extend(has_ties.then(|| or_last(Side::B)));
    let sort = SortColumns {
        order: columns.len(),
        tie: has_ties.then_some(columns.len() + 1),
    };
    Ok((join.select(selected)?, sort))
}

#[derive(Debug)]
struct RowCount {
    signature: Signature,
    next: AtomicI64,
}

/// Each one counts for itself, so no two are the same expression.
impl PartialEq for RowCount {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for RowCount {}

impl Hash for RowCount {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl ScalarUDFImpl for RowCount {
    fn name(&self) -> &str {
        "row_count"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = args.number_rows as i64;
        let start = self.next.fetch_add(rows, Ordering::Relaxed);
        Ok(ColumnarValue::Array(Arc::new(
            Int64Array::from_iter_values(start..start + rows),
        )))
    }
}
