//! The temporal join: a row of A takes the best version among its candidates.
//!
//! This is the assigner for an as-of join with a `condition`. A row of A remembers the latest version before it that
//! passes, and waits only for as long as a closer one could still come after it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::assigner::{Arrival, Assigner, Open};
use super::open_rows::OpenRow;
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::Outcomes;
use crate::joiner::ring::Place;
use crate::spec::Side;

/// Where a row of A stands.
#[derive(Default, Clone, Copy)]
pub(crate) enum Search {
    #[default]
    NoVersion,
    /// It takes this earlier version, unless a closer one comes.
    Behind(Place),
    Done,
}

#[derive(Default)]
pub(crate) struct BestVersion {
    /// For each row with a version behind it, the time from which no closer one can come.
    deadlines: BinaryHeap<Reverse<(i128, Place)>>,
}

fn answer(asker: Place, version: Place, open: &mut Open<Search>, out: &mut Outcomes) {
    open.a[asker].state = Search::Done;
    out.pair(Side::A, open.a[asker].row, open.b[version].row);
}

impl Assigner for BestVersion {
    type State = Search;

    fn meet(
        &mut self,
        Arrival {
            side,
            place,
            candidates,
            ..
        }: Arrival,
        open: &mut Open<Search>,
        out: &mut Outcomes,
    ) {
        if side == Side::A {
            let latest = candidates[0].place;
            let time = i128::from(open.a[place].tick);
            let behind = i128::from(open.b[latest].tick);
            open.a[place].state = Search::Behind(latest);
            return self
                .deadlines
                .push(Reverse((time + (time - behind), place)));
        }

        // A row that still waits is not past its deadline, so this version is its best.
        for asker in candidates.iter().rev() {
            if !matches!(open.a[asker.place].state, Search::Done) {
                answer(asker.place, place, open, out);
            }
        }
    }

    #[inline]
    fn advance(&mut self, time: i128, open: &mut Open<Search>, out: &mut Outcomes) {
        while let Some(&Reverse((deadline, asker))) = self.deadlines.peek()
            && (deadline <= time || !open.a.is_open(asker))
        {
            self.deadlines.pop();
            if open.a.is_open(asker)
                && let Search::Behind(version) = open.a[asker].state
            {
                answer(asker, version, open, out);
            }
        }
    }

    #[inline]
    fn close(
        &mut self,
        side: Side,
        row: OpenRow<Search>,
        open: &mut Open<Search>,
        out: &mut Outcomes,
    ) {
        match row.state {
            Search::NoVersion => out.expire(side, row.row),
            Search::Behind(version) => out.pair(side, row.row, open.b[version].row),
            Search::Done => {}
        }
    }

    fn list_held(&self, open: &Open<Search>, held: &mut Vec<HeldRow>) {
        for side in Side::BOTH {
            let rows = open[side]
                .iter()
                .filter(|row| !matches!(row.state, Search::Done));
            held.extend(rows.map(|row| row.held(side)));
        }
    }

    fn heap_bytes(&self) -> usize {
        self.deadlines.capacity() * size_of::<(i128, Place)>()
    }
}
