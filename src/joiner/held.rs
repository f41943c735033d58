//! The rows that a rule still holds, in a form from which a new rule can go on.
//!
//! That takes little beyond the rows: pushed again in time order, they rebuild the rule's structures.

use super::event::RowRef;
use super::outcomes::CountedRow;
use crate::spec::Side;

/// What a row has been through, and would not go through again.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Marks {
    /// It has been counted as matched, and may pair again.
    pub is_matched: bool,
    /// So far, where they are counted.
    pub candidates: u32,
    /// A number that it shares with its partner, if their pair is chosen and has not left.
    pub pair: Option<u64>,
    /// So far, where they count against its capacity.
    pub partners: u32,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct HeldRow {
    pub side: Side,
    pub tick: i64,
    pub row: RowRef,
    pub marks: Marks,
}

impl HeldRow {
    pub(super) fn new(side: Side, tick: i64, row: RowRef) -> Self {
        Self {
            side,
            tick,
            row,
            marks: Marks::default(),
        }
    }

    pub(super) fn counted(
        side: Side,
        tick: i64,
        CountedRow { row, candidates }: CountedRow,
    ) -> Self {
        let mut held = Self::new(side, tick, row);
        held.marks.candidates = candidates;
        held
    }
}
