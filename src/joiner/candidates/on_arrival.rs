//! `nearest_waiting` and `oldest_waiting`: an arriving row takes one of its candidates that is free.

use super::assigner::{Arrival, Assigner, Open};
use super::open_rows::OpenRow;
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::ring::Place;
use crate::spec::{Policy, Side};

#[derive(Default)]
pub(crate) enum Pairing {
    #[default]
    Free,
    /// With this open row. The pair leaves when both have closed.
    With(Place),
    /// With this row, which has closed.
    Holding(CountedRow),
    /// Its pair has left.
    Done,
}

pub(crate) struct OnArrival {
    pub policy: Policy,
    /// A pair waits until the candidates of both its rows are counted.
    pub counts_candidates: bool,
}

impl Assigner for OnArrival {
    type State = Pairing;

    fn meet(
        &mut self,
        Arrival {
            side,
            place,
            candidates,
        }: Arrival,
        open: &mut Open<Pairing>,
        out: &mut Outcomes,
    ) {
        let others = &open[side.other()];
        let free = candidates.iter().map(|candidate| candidate.place);
        let free = free.filter(|place| matches!(others[*place].state, Pairing::Free));
        // No candidate is later than the arriving row, so the latest is the nearest.
        let partner = match self.policy {
            Policy::OldestWaiting => free.min(),
            _ => free.min_by_key(|place| (std::cmp::Reverse(others[*place].tick), *place)),
        };
        let Some(partner) = partner else {
            return;
        };

        let states = if self.counts_candidates {
            (Pairing::With(partner), Pairing::With(place))
        } else {
            out.pair_counted(side, open[side][place].counted(), others[partner].counted());
            (Pairing::Done, Pairing::Done)
        };
        (open[side][place].state, open[side.other()][partner].state) = states;
    }

    #[inline]
    fn close(
        &mut self,
        side: Side,
        row: OpenRow<Pairing>,
        open: &mut Open<Pairing>,
        out: &mut Outcomes,
    ) {
        match row.state {
            Pairing::Free => out.expire_counted(side, row.counted()),
            Pairing::With(partner) => {
                open[side.other()][partner].state = Pairing::Holding(row.counted())
            }
            Pairing::Holding(partner) => out.pair_counted(side, row.counted(), partner),
            Pairing::Done => {}
        }
    }

    fn closes_in_silence(&self, out: &Outcomes) -> bool {
        !self.counts_candidates && !out.reports_any()
    }

    fn visit(
        &mut self,
        open: &mut Open<Pairing>,
        visitor: &mut dyn FnMut(Side, KeyId, &mut RowRef),
    ) {
        for side in Side::BOTH {
            for holder in open[side].iter_mut() {
                if let Pairing::Holding(partner) = &mut holder.state {
                    visitor(side.other(), holder.key, &mut partner.row);
                }
            }
        }
    }
}
