//! The functions that the [rules for values](super::values) and the optimizer put into expressions.
//!
//! Each is plain data, so that a cluster can send it with a plan, and no session has to register it.

mod arithmetic;
mod category;
mod clock;
mod of_windows;
mod ordinal;
mod whole_sum;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use serde::{Deserialize, Serialize};

pub(super) use arithmetic::{Arithmetic, Shape, Step};
pub(super) use category::Category;
pub(super) use clock::{Clock, WrittenTime};
pub(crate) use of_windows::OfWindows;
pub(crate) use ordinal::Ordinal;
pub(crate) use whole_sum::WholeSum;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Udf {
    Arithmetic(Arithmetic),
    Clock(Clock),
    Category(Category),
    Ordinal(Ordinal),
    /// Gives its argument as it is, with these notes on its field.
    Noted(BTreeMap<String, String>),
}

impl Udf {
    pub(crate) fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(arguments)
    }

    /// The function and its arguments, if the expression is a call of one of ours.
    pub(super) fn called_by(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else {
            return None;
        };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        match self {
            Self::Arithmetic(arithmetic) => &arithmetic.name,
            Self::Clock(clock) => clock.name(),
            Self::Category(category) => category.name(),
            Self::Ordinal(_) => "ordinal",
            Self::Noted(_) => "noted",
        }
    }

    /// A `//` is a call from the start, so this is what its column is called.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let names: Vec<_> = arguments
            .iter()
            .map(|argument| argument.schema_name().to_string())
            .collect();
        Ok(match self {
            Self::Arithmetic(arithmetic) if arithmetic.is_bare_quotient() => names.join(" // "),
            _ => format!("{}({})", self.name(), names.join(",")),
        })
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("{} gives a field, and no mere type", self.name())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let first = arguments.arg_fields[0].data_type();
        let field = |data_type| Field::new(self.name(), data_type, true);
        Ok(Arc::new(match self {
            Self::Arithmetic(arithmetic) => arithmetic.field(arguments.arg_fields),
            Self::Clock(clock) => field(clock.data_type(first)),
            Self::Category(category) => category.field(),
            Self::Ordinal(_) => field(DataType::Int64),
            Self::Noted(notes) => {
                field(first.clone()).with_metadata(notes.clone().into_iter().collect())
            }
        }))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        let values = match self {
            Self::Arithmetic(arithmetic) => arithmetic.evaluate(&columns)?,
            Self::Clock(clock) => clock.evaluate(&columns)?,
            Self::Category(category) => category.evaluate(&columns[0])?,
            Self::Ordinal(ordinal) => ordinal.evaluate(&columns[0])?,
            Self::Noted(_) => Arc::clone(&columns[0]),
        };
        Ok(
            match call
                .args
                .iter()
                .all(|value| matches!(value, ColumnarValue::Scalar(_)))
            {
                true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
                false => ColumnarValue::Array(values),
            },
        )
    }
}
