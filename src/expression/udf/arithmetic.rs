//! A whole tree of arithmetic as one call, so that only its last result has to fit a type.
//!
//! The rules for values put this call in the place of a formula. It is plain data, so a cluster can send it. The
//! computing itself is in `columnar::numbers`.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, internal_datafusion_err};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::columnar::{Numbers, Operation, TRIM_ZEROS, WHOLE_DIVISION};

/// The steps are in postfix order: `x * y + 1` is operand, operand, multiply, operand, add.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Takes the call's next argument.
    Operand,
    Apply(Operation),
}

/// What is known of some numbers before any is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Shape {
    Exact {
        /// The most digits before the decimal sign, and after it.
        whole: u32,
        places: u32,
        /// A literal such as `1.5` has a part in it. SQL calls that a float, so the result is rounded to one.
        is_shown_as_float: bool,
    },
    Float,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Arithmetic {
    /// It spells the steps and the type, since DataFusion tells columns apart by the names of their functions.
    pub(super) name: String,
    pub steps: Vec<Step>,
    /// Of the last result. `None` if that is cast on purpose, so that a further step must take it as it is.
    pub shape: Option<Shape>,
    #[serde(serialize_with = "type_as_text", deserialize_with = "type_from_text")]
    pub data_type: DataType,
    /// It widens the argument of a sum.
    pub is_addend: bool,
    pub divides_whole_numbers: bool,
    /// An operand has spare decimal places, which text output is to leave out.
    pub has_spare_places: bool,
}

fn type_as_text<S: Serializer>(data_type: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(data_type)
}

fn type_from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}

impl Arithmetic {
    pub fn new(steps: Vec<Step>, shape: Option<Shape>, data_type: DataType) -> Self {
        let spelled = steps.iter().map(|step| match step {
            Step::Operand => "_",
            Step::Apply(Operation::Add) => "+",
            Step::Apply(Operation::Subtract) => "-",
            Step::Apply(Operation::Multiply) => "*",
            Step::Apply(Operation::Remainder) => "%",
            Step::Apply(Operation::Divide | Operation::DivideFloats) => "/",
            Step::Apply(Operation::Quotient) => "//",
            Step::Apply(Operation::Compare) => "<=>",
        });
        Self {
            name: format!(
                "exact[{} as {data_type}]",
                Vec::from_iter(spelled).join(" ")
            ),
            steps,
            shape,
            data_type,
            is_addend: false,
            divides_whole_numbers: false,
            has_spare_places: false,
        }
    }

    /// `a // b` as it is planned, before anything is known of its operands.
    pub fn bare_quotient() -> Self {
        Self::new(
            vec![
                Step::Operand,
                Step::Operand,
                Step::Apply(Operation::Quotient),
            ],
            None,
            DataType::Int64,
        )
    }

    pub fn is_bare_quotient(&self) -> bool {
        self.steps.len() == 3 && *self == Self::bare_quotient()
    }

    pub(super) fn field(&self, operands: &[FieldRef]) -> Field {
        let notes = [
            (
                WHOLE_DIVISION,
                self.divides_whole_numbers && self.data_type.is_floating(),
            ),
            (
                TRIM_ZEROS,
                self.has_spare_places && self.data_type.is_decimal(),
            ),
        ];
        let notes = notes.into_iter().filter(|(_, holds)| *holds);
        let is_nullable = self.steps.contains(&Step::Apply(Operation::Quotient))
            || operands.iter().any(|operand| operand.is_nullable());
        Field::new(&self.name, self.data_type.clone(), is_nullable).with_metadata(
            notes
                .map(|(note, _)| (note.to_owned(), String::new()))
                .collect(),
        )
    }

    pub(super) fn evaluate(&self, operands: &[ArrayRef]) -> Result<ArrayRef> {
        let malformed = || internal_datafusion_err!("{} lacks an operand", self.name);
        let (mut operands, mut results) = (operands.iter(), Vec::new());
        for step in &self.steps {
            let result = match step {
                Step::Operand => Numbers::of(operands.next().ok_or_else(malformed)?)?,
                Step::Apply(operation) => {
                    let (right, left): (Numbers, Numbers) =
                        results.pop().zip(results.pop()).ok_or_else(malformed)?;
                    left.apply(*operation, right)?
                }
            };
            results.push(result);
        }
        results
            .pop()
            .ok_or_else(malformed)?
            .into_array(&self.data_type)
    }
}
