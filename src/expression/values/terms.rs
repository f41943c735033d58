//! Trees of arithmetic while they are put together, and the types of their results.
//!
//! A [`Term`] tracks how many digits its result can have, and picks its type from that before any row is seen. So the
//! type of a formula never depends on the values in a batch.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use crate::columnar::{Operation, WHOLE_DIVISION, has_spare_places, values_of};
use crate::expression::udf::{Arithmetic, Shape, Step, Udf};

/// Those of a Decimal128.
pub(super) const MOST_DIGITS: u32 = 38;

/// A numeric expression, as steps over its operands.
#[derive(Debug, Clone)]
pub(super) struct Term {
    steps: Vec<Step>,
    operands: Vec<Expr>,
    pub shape: Shape,
    /// What its result is given as, unless it becomes part of a larger term.
    pub data_type: DataType,
    pub divides_whole_numbers: bool,
    pub has_spare_places: bool,
}

/// Whether a type holds whole numbers only.
pub(crate) fn is_whole(data_type: &DataType) -> bool {
    values_of(data_type).is_integer()
}

fn shape_of(data_type: &DataType) -> Option<Shape> {
    use DataType::*;
    let (whole, places) = match data_type {
        Float16 | Float32 | Float64 => return Some(Shape::Float),
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal32(digits, places)
        | Decimal64(digits, places)
        | Decimal128(digits, places)
        | Decimal256(digits, places) => {
            let places = u8::try_from(*places).ok()?;
            (digits.saturating_sub(places).into(), places.into())
        }
        _ => return None,
    };
    Some(Shape::Exact {
        whole,
        places,
        is_shown_as_float: false,
    })
}

/// The decimal that was typed where the parser made a float, such as `0.1`.
pub(super) fn as_typed(literal: &Expr) -> Option<ScalarValue> {
    let ScalarValue::Float64(Some(float)) = literal.as_literal()? else {
        return None;
    };
    let text = float.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = whole.trim_start_matches('-').len() + fraction.len();
    let units = format!("{whole}{fraction}").parse().ok()?;
    (digits <= MOST_DIGITS as usize).then_some(ScalarValue::Decimal128(
        Some(units),
        digits as u8,
        fraction.len() as i8,
    ))
}

/// A decimal where its values are sure to fit, or have room to spare. A float where the places would crowd out
/// the whole digits, as in a product of digits that floats left in a file, or of the spare places of live inputs.
pub(super) fn decimal_or_float(whole: u32, places: u32) -> DataType {
    let room = MOST_DIGITS.saturating_sub(places);
    match places <= MOST_DIGITS && (whole <= room || room >= 26 || (room >= 18 && whole <= 40)) {
        true => DataType::Decimal128((whole + places).clamp(1, MOST_DIGITS) as u8, places as i8),
        false => DataType::Float64,
    }
}

impl Term {
    /// `None` unless the expression is a number. One that is a term already is taken apart again.
    pub fn of(expr: &Expr, schema: &DFSchema) -> Option<Self> {
        match Udf::called_by(expr) {
            // A whole constant stays apart, so that it is folded and a range join can see its bound.
            Some((
                Udf::Arithmetic(
                    call @ Arithmetic {
                        shape: Some(shape), ..
                    },
                ),
                operands,
            )) if !is_whole(&call.data_type) || expr.any_column_refs() => Some(Self {
                steps: call.steps.clone(),
                operands: operands.to_vec(),
                shape: *shape,
                data_type: call.data_type.clone(),
                divides_whole_numbers: call.divides_whole_numbers,
                has_spare_places: call.has_spare_places,
            }),
            _ => Self::operand(expr, schema),
        }
    }

    /// The expression as one operand, whatever it is made of.
    pub fn operand(expr: &Expr, schema: &DFSchema) -> Option<Self> {
        let data_type = values_of(&expr.get_type(schema).ok()?).clone();
        let shape = match expr.as_literal() {
            Some(ScalarValue::Int64(Some(value))) => Shape::Exact {
                whole: value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1,
                places: 0,
                is_shown_as_float: false,
            },
            _ => shape_of(&data_type)?,
        };
        let field = expr.to_field(schema).ok()?.1;
        Some(Self {
            steps: vec![Step::Operand],
            operands: vec![expr.clone()],
            shape,
            divides_whole_numbers: data_type.is_floating()
                && field.metadata().contains_key(WHOLE_DIVISION),
            has_spare_places: has_spare_places(&field),
            data_type,
        })
    }

    pub fn is_operand(&self) -> bool {
        self.steps.len() == 1
    }

    /// The most digits before and after the decimal sign. `None` for floats.
    pub fn digits(&self) -> Option<(u32, u32)> {
        match self.shape {
            Shape::Exact { whole, places, .. } => Some((whole, places)),
            Shape::Float => None,
        }
    }

    /// Whether it is a float to whoever wrote it.
    pub fn is_written_as_float(&self) -> bool {
        !matches!(
            self.shape,
            Shape::Exact {
                is_shown_as_float: false,
                ..
            }
        )
    }

    /// With a literal such as `0.1` as the decimal that was typed.
    pub fn exactly(self) -> Self {
        let typed = as_typed(&self.operands[0]).filter(|_| self.is_operand());
        match typed
            .as_ref()
            .and_then(|decimal| shape_of(&decimal.data_type()))
            .zip(typed)
        {
            Some((Shape::Exact { whole, places, .. }, decimal)) => Self {
                operands: vec![lit(decimal)],
                shape: Shape::Exact {
                    whole,
                    places,
                    is_shown_as_float: true,
                },
                ..self
            },
            _ => self,
        }
    }

    pub fn apply(self, operation: Operation, other: Self) -> Self {
        let (mut left, right) = (self.exactly(), other.exactly());
        let is_shown_as_float = left.is_written_as_float() || right.is_written_as_float();
        let are_whole = left.data_type.is_integer() && right.data_type.is_integer();
        let operation = match operation {
            Operation::Divide if is_shown_as_float => Operation::DivideFloats,
            other => other,
        };

        let digits = left.digits().zip(right.digits());
        let digits = digits.and_then(
            |((a_whole, a_places), (b_whole, b_places))| match operation {
                Operation::Add | Operation::Subtract => {
                    Some((a_whole.max(b_whole) + 1, a_places.max(b_places)))
                }
                Operation::Multiply => Some((a_whole + b_whole, a_places + b_places)),
                Operation::Remainder => Some((a_whole.min(b_whole), a_places.max(b_places))),
                _ => None,
            },
        );
        let has_type =
            |wanted: fn(&DataType) -> bool| wanted(&left.data_type) || wanted(&right.data_type);
        let (shape, data_type) = match (operation, digits) {
            (Operation::Quotient | Operation::Compare, _) => (
                Shape::Exact {
                    whole: 19,
                    places: 0,
                    is_shown_as_float: false,
                },
                DataType::Int64,
            ),
            (_, None) => (Shape::Float, DataType::Float64),
            (_, Some((whole, places))) => {
                let data_type = match () {
                    _ if is_shown_as_float => DataType::Float64,
                    _ if are_whole && !has_type(|own| *own == DataType::UInt64) => DataType::Int64,
                    _ if places <= 38
                        && has_type(|own| matches!(own, DataType::Decimal256(..))) =>
                    {
                        DataType::Decimal256((whole + places).clamp(1, 76) as u8, places as i8)
                    }
                    _ => decimal_or_float(whole, places),
                };
                (
                    Shape::Exact {
                        whole,
                        places,
                        is_shown_as_float,
                    },
                    data_type,
                )
            }
        };

        left.steps.extend(right.steps);
        left.steps.push(Step::Apply(operation));
        left.operands.extend(right.operands);
        let is_rounded = matches!(operation, Operation::Quotient | Operation::Compare);
        let divides = left.divides_whole_numbers
            || right.divides_whole_numbers
            || (are_whole && operation == Operation::Divide);
        Self {
            divides_whole_numbers: divides
                && !is_rounded
                && left.operands.iter().any(Expr::any_column_refs),
            has_spare_places: left.has_spare_places || right.has_spare_places,
            shape,
            data_type,
            ..left
        }
    }

    pub fn into_expr(self) -> Expr {
        let arithmetic = self.arithmetic(Some(self.shape), self.data_type.clone());
        Udf::Arithmetic(arithmetic).call(self.operands)
    }

    /// Its result in another type, which later steps take as it is.
    pub fn cast_to(self, data_type: DataType) -> Expr {
        Udf::Arithmetic(self.arithmetic(None, data_type)).call(self.operands)
    }

    /// The same for the argument of a sum, which needs no widening after that.
    pub fn into_addend(self, data_type: DataType) -> Expr {
        let mut arithmetic = self.arithmetic(None, data_type);
        arithmetic.is_addend = true;
        Udf::Arithmetic(arithmetic).call(self.operands)
    }

    fn arithmetic(&self, shape: Option<Shape>, data_type: DataType) -> Arithmetic {
        let mut arithmetic = Arithmetic::new(self.steps.clone(), shape, data_type);
        arithmetic.divides_whole_numbers = self.divides_whole_numbers;
        arithmetic.has_spare_places = self.has_spare_places;
        arithmetic
    }
}
