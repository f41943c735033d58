//! What a column shows as a time when the cells that are none are left aside.
//!
//! With `bad_times` set to invalid, a line such as `Total` must not make the whole column text. So the cells are sorted
//! by what they look like, and the most common sort gives the type.

use super::column::ColumnInference;
use crate::source::schema::kind::{Spelling, is_number};
use crate::source::schema::parse::numbers::is_infinity;
use crate::source::schema::parse::times;
use crate::source::schema::problem::{CellProblem, Objection};
use crate::source::schema::record::Form;
use crate::source::schema::type_options::TypeOptions;

/// The cells that fit the pattern, those that are times in a usual form, and those that are numbers.
#[derive(Debug, Clone)]
pub(crate) struct TolerantInference([ColumnInference; 3]);

impl TolerantInference {
    pub fn new(column: &str, types: &TypeOptions) -> Self {
        Self(std::array::from_fn(|_| ColumnInference::new(column, types)))
    }

    /// `objection` adds the cell and its place to a problem.
    pub fn see(
        &mut self,
        cell: &[u8],
        form: Form,
        types: &TypeOptions,
        objection: impl FnOnce(CellProblem) -> Objection,
    ) {
        let [patterned, usual, numbers] = &mut self.0;
        let shown = match cell {
            _ if types.pattern.is_some() && types.moment(cell, Spelling::Pattern).is_ok() => {
                patterned
            }
            _ if times::read(cell).is_some() => usual,
            _ if form == Form::Plain && is_number(cell) && !is_infinity(cell) => numbers,
            _ => return,
        };
        if let Some(problem) = shown.see(cell, form, types) {
            shown.objection = Some(objection(problem));
        }
    }

    /// The sort of cell that there are most of.
    pub fn most(&self) -> &ColumnInference {
        self.0
            .iter()
            .rev()
            .max_by_key(|shown| shown.values())
            .unwrap_or(&self.0[0])
    }
}
