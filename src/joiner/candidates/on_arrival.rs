//! `nearest_waiting` and `oldest_waiting`: an arriving row takes one of its candidates that is free.
//!
//! The choice is final at once, and the pair usually leaves at once too. If the user wants each row's candidates
//! counted, it waits until both of its rows have closed.

use std::collections::HashMap;

use super::assigner::{Arrival, Assigner, Open};
use super::open_rows::OpenRow;
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::ring::Place;
use crate::spec::{Policy, Side};

#[derive(Default)]
enum Pairing {
    #[default]
    Free,
    /// With this open row. The pair leaves when both have closed.
    With(Place),
    /// With this row at this tick, which has closed.
    Holding(CountedRow, i64),
    /// Its pair has left.
    Done,
}

#[derive(Default)]
pub(crate) struct State {
    pairing: Pairing,
    /// Once it has a partner, how far away that is. Until then, how far the nearest row is that would rather have had it.
    distance: Option<u64>,
}

pub(crate) struct OnArrival {
    policy: Policy,
    /// A pair waits until the candidates of both its rows are counted.
    counts_candidates: bool,
    /// The restored rows whose partners have not come yet, by the numbers of their pairs.
    halves: HashMap<u64, Place>,
    was_hasty: bool,
}

impl OnArrival {
    pub fn new(policy: Policy, counts_candidates: bool) -> Self {
        Self {
            policy,
            counts_candidates,
            halves: HashMap::new(),
            was_hasty: false,
        }
    }
}

impl Assigner for OnArrival {
    type State = State;
    const MEETS_AGAIN: bool = false;

    fn meet(
        &mut self,
        Arrival {
            side,
            place,
            candidates,
            ..
        }: Arrival,
        open: &mut Open<State>,
        out: &mut Outcomes,
    ) {
        if !self.was_hasty {
            let (tick, others) = (open[side][place].tick, &open[side.other()]);
            let regretting = candidates.iter().find_map(|candidate| {
                let OpenRow {
                    tick: earlier,
                    state,
                    ..
                } = &others[candidate.place];
                let distance = Some(tick.abs_diff(*earlier));
                distance.filter(|_| {
                    !matches!(state.pairing, Pairing::Free) && distance < state.distance
                })
            });
            open[side][place].state.distance = regretting;
        }

        let others = &open[side.other()];
        let free = candidates.iter().map(|candidate| candidate.place);
        let free = free.filter(|place| matches!(others[*place].state.pairing, Pairing::Free));
        // No candidate is later than the arriving row, so the latest is the nearest.
        let partner = match self.policy {
            Policy::OldestWaiting => free.min(),
            _ => free.min_by_key(|place| (std::cmp::Reverse(others[*place].tick), *place)),
        };
        let Some(partner) = partner else {
            return;
        };

        let distance = open[side][place].tick.abs_diff(others[partner].tick);
        let states = if self.counts_candidates {
            (Pairing::With(partner), Pairing::With(place))
        } else {
            out.pair_counted(side, open[side][place].counted(), others[partner].counted());
            (Pairing::Done, Pairing::Done)
        };
        for (side, place, pairing) in [(side, place, states.0), (side.other(), partner, states.1)] {
            let paired = State {
                pairing,
                distance: Some(distance),
            };
            let regretting = std::mem::replace(&mut open[side][place].state, paired).distance;
            self.was_hasty |= regretting.is_some_and(|closer| closer < distance);
        }
    }

    #[inline]
    fn close(
        &mut self,
        side: Side,
        row: OpenRow<State>,
        open: &mut Open<State>,
        out: &mut Outcomes,
    ) {
        match row.state.pairing {
            Pairing::Free => {
                self.was_hasty |= row.state.distance.is_some();
                out.expire_counted(side, row.counted());
            }
            Pairing::With(partner) => {
                open[side.other()][partner].state.pairing =
                    Pairing::Holding(row.counted(), row.tick)
            }
            Pairing::Holding(partner, _) => out.pair_counted(side, row.counted(), partner),
            Pairing::Done => {}
        }
    }

    fn was_hasty(&self) -> bool {
        self.was_hasty
    }

    fn closes_in_silence(&self, out: &Outcomes) -> bool {
        !self.counts_candidates && !out.reports_any()
    }

    fn visit(
        &mut self,
        open: &mut Open<State>,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for side in Side::BOTH {
            for holder in open[side].iter_mut() {
                if let Pairing::Holding(partner, tick) = &mut holder.state.pairing {
                    visitor(side.other(), holder.key, *tick, &mut partner.row);
                }
            }
        }
    }

    /// A pair's number is the handle of its row of A.
    fn list_held(&self, open: &Open<State>, held: &mut Vec<HeldRow>) {
        for side in Side::BOTH {
            for row in open[side].iter() {
                let (mut own, closed) = (row.held(side), held.len());
                let partner = match row.state.pairing {
                    Pairing::Done => continue,
                    Pairing::Free => None,
                    Pairing::With(place) => Some(open[side.other()][place].row),
                    Pairing::Holding(partner, tick) => {
                        held.push(HeldRow::counted(side.other(), tick, partner));
                        Some(partner.row)
                    }
                };
                own.marks.pair =
                    partner.map(|partner| if side == Side::A { own.row } else { partner });
                held[closed..]
                    .iter_mut()
                    .for_each(|partner| partner.marks.pair = own.marks.pair);
                held.push(own);
            }
        }
    }

    fn restore(&mut self, side: Side, place: Place, marks: Marks, open: &mut Open<State>) {
        let Some(pair) = marks.pair else {
            return;
        };
        match self.halves.remove(&pair) {
            Some(partner) => {
                open[side][place].state.pairing = Pairing::With(partner);
                open[side.other()][partner].state.pairing = Pairing::With(place);
            }
            None => _ = self.halves.insert(pair, place),
        }
    }
}
