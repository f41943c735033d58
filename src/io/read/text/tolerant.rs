//! What a column shows as a time when the cells that are none are left aside.

use super::cell::Form;
use super::evidence::Evidence;
use super::kind::{Rules, Spelling, is_number};
use super::numbers::is_infinity;
use super::times;

/// The cells that fit the pattern, those that are times in a usual form, and those that are numbers.
#[derive(Debug, Clone)]
pub(super) struct TolerantEvidence([Evidence; 3]);

impl TolerantEvidence {
    pub fn new(column: &str, rules: &Rules) -> Self {
        Self(std::array::from_fn(|_| Evidence::new(column, rules)))
    }

    /// `objection` makes a message of what is wrong with the cell.
    pub fn see(
        &mut self,
        cell: &[u8],
        form: Form,
        rules: &Rules,
        objection: impl FnOnce(&'static str) -> String,
    ) {
        let [patterned, usual, numbers] = &mut self.0;
        let evidence = match cell {
            _ if rules.pattern.is_some() && rules.moment(cell, Spelling::Pattern).is_ok() => patterned,
            _ if times::read(cell).is_some() => usual,
            _ if form == Form::Plain && is_number(cell) && !is_infinity(cell) => numbers,
            _ => return,
        };
        if let Some(problem) = evidence.see(cell, form, rules) {
            evidence.objection = Some(objection(problem));
        }
    }

    /// The sort of cell that there are most of.
    pub fn most(&self) -> &Evidence {
        self.0.iter().rev().max_by_key(|evidence| evidence.values()).unwrap_or(&self.0[0])
    }
}
