//! Which output columns show the keys and the times.
//!
//! A projection may have dropped or repeated a column, and in an outer join a side's time can be NULL. The other
//! modules here ask this one, so that they claim a property only of a column that has it in every row.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;

use crate::definition::{Origin, TypedJoin};
use crate::exec::join_input::JoinInput;
use crate::spec::{PerSide, Side};

#[derive(Clone, Copy)]
pub(crate) struct Shown<'a> {
    pub join: &'a TypedJoin,
    pub inputs: &'a PerSide<JoinInput>,
}

impl Shown<'_> {
    /// The columns in which every row has this key, in its common type.
    pub fn key(self, key: usize) -> Vec<usize> {
        let mut places = Vec::new();
        for side in Side::BOTH {
            let Some(expr) = &self.inputs[side].keys[key] else {
                return Vec::new();
            };
            places.extend(self.equal_to(side, expr));
        }
        places.extend(
            self.of_origin(|origin| matches!(origin, Origin::Key { index, .. } if index == key)),
        );
        places
    }

    /// The columns in which every row has its time of `side`.
    pub fn time(self, side: Side) -> Vec<usize> {
        self.equal_to(side, &self.inputs[side].time)
    }

    pub fn of_origin(self, is_wanted: impl Fn(Origin) -> bool) -> Vec<usize> {
        (0..self.join.columns.len())
            .filter(|place| is_wanted(self.join.columns[*place].origin))
            .collect()
    }

    fn equal_to(self, side: Side, expr: &Arc<dyn PhysicalExpr>) -> Vec<usize> {
        let may_lack_side = self.join.spec.how.keeps_single(side.other());
        let equals = self.inputs[side].columns_equal_to(expr);
        self.of_origin(|origin| {
            !may_lack_side
                && equals
                    .iter()
                    .any(|index| origin == Origin::column(side, *index))
        })
    }
}
