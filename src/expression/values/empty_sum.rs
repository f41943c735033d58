//! Lets `sum` take a column that has no value at all, and so no type.
//!
//! DataFusion refuses that while it plans, before any rule sees the call. So a statement is planned with this
//! stand-in, and [`totals`](super::totals) then puts DataFusion's own `sum` in its place.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SumOfAnyType(Sum);

impl SumOfAnyType {
    /// A function of the user's own by that name stays.
    pub fn stand_in(state: &mut SessionState) -> Result<()> {
        if state.udaf("sum").is_ok_and(|sum| sum.inner().is::<Sum>()) {
            state.register_udaf(Arc::new(Self::default().into()))?;
        }
        Ok(())
    }
}

impl AggregateUDFImpl for SumOfAnyType {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [DataType::Null] => Ok(DataType::Int64),
            _ => self.0.return_type(arguments),
        }
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(arguments)
    }
}
