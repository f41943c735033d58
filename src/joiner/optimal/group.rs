//! Rows that candidates connect, in the form in which they are matched.
//!
//! One side's rows **seek** a partner, one after another, and the other side's are **targets**, which may have room for
//! several. Rows are numbered in time order, so the form depends on the data alone, and not on how it was collected.

use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::verdicts::Score;
use crate::spec::{PerSide, Side};

/// A row's number among those of its side in the group.
pub(super) type Member = u32;

pub(super) struct Group {
    /// The side that seeks. Its rows have one partner at most.
    pub seekers: Side,
    /// How many partners a target may have.
    pub capacity: u32,
    pub ticks: PerSide<Vec<i64>>,
    pub rows: PerSide<Vec<CountedRow>>,
    /// The candidates, in any order.
    pub pairs: Vec<PerSide<Member>>,
    /// The rank of each, if they are ranked.
    pub scores: Vec<Score>,
}

impl Group {
    pub fn len(&self) -> usize {
        self.rows.a.len() + self.rows.b.len()
    }

    pub fn distance(&self, pair: PerSide<Member>) -> u64 {
        self.ticks.a[pair.a as usize].abs_diff(self.ticks.b[pair.b as usize])
    }

    /// `partners` has the target of each seeker.
    pub fn put_out(&self, partners: impl Iterator<Item = Option<Member>>, out: &mut Outcomes) {
        let (side, targets) = (self.seekers, &self.rows[self.seekers.other()]);
        let mut is_taken = vec![false; targets.len()];
        for (row, partner) in self.rows[side].iter().zip(partners) {
            match partner {
                Some(target) => {
                    is_taken[target as usize] = true;
                    out.pair_counted(side, *row, targets[target as usize]);
                }
                None => out.expire_counted(side, *row),
            }
        }
        for (row, _) in targets
            .iter()
            .zip(is_taken)
            .filter(|(_, is_taken)| !is_taken)
        {
            out.expire_counted(side.other(), *row);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.len() * size_of::<(i64, CountedRow)>()
            + self.pairs.capacity() * size_of::<PerSide<Member>>()
            + self.scores.capacity() * size_of::<Score>()
    }
}
