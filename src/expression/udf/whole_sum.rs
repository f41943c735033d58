//! The exact sum of 64-bit integers, for a total over all rows.
//!
//! DataFusion's own `sum` is exact only over a copy of the column in a wide decimal. Above a fast join, making
//! that copy takes a thirtieth of the query's time.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::sum;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility};

const WHOLE_TOTAL: DataType = DataType::Decimal128(38, 0);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct WholeSum(Signature);

impl Default for WholeSum {
    fn default() -> Self {
        Self(Signature::exact(
            vec![DataType::Int64],
            Volatility::Immutable,
        ))
    }
}

impl AggregateUDFImpl for WholeSum {
    fn name(&self) -> &str {
        "whole_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(WHOLE_TOTAL)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Total(None)))
    }
}

/// It would take 10^19 rows to fill 38 digits. `None` until there is a value.
#[derive(Debug)]
struct Total(Option<i128>);

impl Total {
    fn add(&mut self, more: Option<i128>) {
        self.0 = [self.0, more].into_iter().flatten().reduce(|a, b| a + b);
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let column = columns[0].as_primitive::<Int64Type>();
        let total = match column.nulls() {
            None => column.values().iter().copied().map(i128::from).sum(),
            Some(nulls) => nulls
                .valid_indices()
                .map(|row| i128::from(column.value(row)))
                .sum(),
        };
        self.add((column.null_count() < column.len()).then_some(total));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.add(sum(states[0].as_primitive::<Decimal128Type>()));
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::new_primitive::<Decimal128Type>(self.0, &WHOLE_TOTAL)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}
