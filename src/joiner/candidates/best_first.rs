//! `closest_first`, with or without a rank: the best of all pairs is taken first.
//!
//! That equals taking any pair whose rows are each other's best, once both know all their candidates.
//! So a row is examined when it closes, and again whenever its best candidate goes to a rival.
//!
//! Under a capacity the pairs are taken in rounds. A row that has had k partners takes its next in round k, so it stays
//! and only moves to the back for the rows that list it. No round has to wait for the one before to end everywhere.

use slab::Slab;

use super::assigner::{Arrival, Assigner, Open};
use super::open_rows::{OpenRow, by_place};
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::{HeldRow, Marks};
use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::ring::Place;
use crate::spec::{PerSide, Side};

/// A place in the slab. Lists of these can be most of the join's memory.
type NodeId = u32;

#[derive(Clone, Copy)]
enum Phase {
    Open,
    /// Its partners are in order, the best last.
    Closed(CountedRow),
    /// It has left the join, and is kept only while others list it.
    Gone,
}

/// A row that has candidates.
struct Node {
    side: Side,
    key: KeyId,
    tick: i64,
    place: Place,
    phase: Phase,
    partners: Vec<NodeId>,
    /// While it is open: the ranks of its pairs one after another, and where each ends.
    ranks: Vec<u8>,
    rank_ends: Vec<usize>,
    listed_by: u32,
    rounds: Rounds,
}

/// What a row needs under a capacity.
#[derive(Default)]
struct Rounds {
    /// How many pairs it is in.
    pairs: u32,
    /// For a row that has room for one partner: those with more pairs than this wait in `deferred`, the best first.
    round: u32,
    deferred: Vec<NodeId>,
    /// Some row of the other side has had it as its best.
    is_wanted: bool,
    /// For a row with room for more: the wanted rows whose best it is. They may pair once it has moved to a later round.
    in_the_way_of: Vec<NodeId>,
}

impl Node {
    fn list_bytes(&self) -> usize {
        [
            &self.partners,
            &self.rounds.deferred,
            &self.rounds.in_the_way_of,
        ]
        .map(Vec::capacity)
        .iter()
        .sum::<usize>()
            * size_of::<NodeId>()
            + self.ranks.capacity()
            + self.rank_ends.capacity() * size_of::<usize>()
    }

    fn rank(&self, partner: usize) -> &[u8] {
        let start = partner
            .checked_sub(1)
            .and_then(|before| self.rank_ends.get(before));
        let end = self.rank_ends.get(partner);
        &self.ranks[*start.unwrap_or(&0)..*end.unwrap_or(&0)]
    }
}

#[derive(Default)]
pub(crate) struct BestFirst {
    capacity: PerSide<u32>,
    nodes: Slab<Node>,
    to_examine: Vec<NodeId>,
    closed_rows: usize,
    list_bytes: usize,
}

impl BestFirst {
    pub fn new(capacity: PerSide<u32>) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    fn node_of(&mut self, side: Side, place: Place, open: &mut Open<Option<NodeId>>) -> NodeId {
        let OpenRow {
            tick, key, state, ..
        } = &mut open[side][place];
        *state.get_or_insert_with(|| {
            self.nodes.insert(Node {
                side,
                key: *key,
                tick: *tick,
                place,
                phase: Phase::Open,
                partners: Vec::new(),
                ranks: Vec::new(),
                rank_ends: Vec::new(),
                listed_by: 0,
                rounds: Rounds::default(),
            }) as NodeId
        })
    }

    /// Changes a node's lists, and keeps count of their memory.
    fn with_lists<T>(&mut self, id: NodeId, change: impl FnOnce(&mut Node) -> T) -> T {
        let node = &mut self.nodes[id as usize];
        self.list_bytes -= node.list_bytes();
        let result = change(node);
        self.list_bytes += node.list_bytes();
        result
    }

    fn list(&mut self, id: NodeId, partner: NodeId, rank: &[u8]) {
        self.node(partner).listed_by += 1;
        self.with_lists(id, |node| {
            node.partners.push(partner);
            if !rank.is_empty() {
                node.ranks.extend_from_slice(rank);
                node.rank_ends.push(node.ranks.len());
            }
        });
    }

    fn unlist(&mut self, id: NodeId) {
        self.node(id).listed_by -= 1;
        self.forget_if_unused(id);
    }

    fn forget_if_unused(&mut self, id: NodeId) {
        if let Node {
            phase: Phase::Gone,
            listed_by: 0,
            ..
        } = self.node(id)
        {
            self.nodes.remove(id as usize);
        }
    }

    /// Among the pairs of one row, the order by both times and both rows is that of the partners' places.
    fn sort_partners(&mut self, id: NodeId) {
        let node = &self.nodes[id as usize];
        let merit = |(at, id): (usize, &NodeId)| {
            let partner = &self.nodes[*id as usize];
            (
                node.rank(at),
                partner.tick.abs_diff(node.tick),
                partner.place,
                *id,
            )
        };
        let mut merits: Vec<_> = node.partners.iter().enumerate().map(merit).collect();
        merits.sort_unstable();

        let best_last = merits.iter().rev().map(|(.., id)| *id).collect();
        self.with_lists(id, |node| {
            (node.partners, node.ranks, node.rank_ends) = (best_last, Vec::new(), Vec::new())
        });
    }

    /// The best of a closed row's partners that is not gone, among those of the earliest round.
    fn best(&mut self, id: NodeId) -> Option<NodeId> {
        loop {
            if self.node(id).partners.is_empty() {
                self.next_round(id);
            }
            let (partner, round) = (*self.node(id).partners.last()?, self.node(id).rounds.round);
            match self.node(partner) {
                Node {
                    phase: Phase::Gone, ..
                } => self.unlist(partner),
                later if later.rounds.pairs > round => {
                    self.with_lists(id, |node| node.rounds.deferred.push(partner))
                }
                _ => return Some(partner),
            }
            self.node(id).partners.pop();
        }
    }

    fn next_round(&mut self, id: NodeId) {
        let deferred = self.nodes[id as usize].rounds.deferred.iter();
        let Some(round) = deferred
            .map(|partner| self.nodes[*partner as usize].rounds.pairs)
            .min()
        else {
            return;
        };
        let Node {
            partners, rounds, ..
        } = self.node(id);
        rounds.round = round;
        rounds.deferred.reverse();
        std::mem::swap(partners, &mut rounds.deferred);
    }

    fn examine(&mut self, id: NodeId, out: &mut Outcomes) {
        let Some(&Node {
            side,
            phase: Phase::Closed(row),
            ..
        }) = self.nodes.get(id as usize)
        else {
            return;
        };
        let Some(best) = self.best(id) else {
            if self.node(id).rounds.pairs == 0 {
                out.expire_counted(side, row);
            }
            return self.remove(id);
        };
        if let Phase::Closed(partner) = self.node(best).phase
            && self.best(best) == Some(id)
        {
            out.pair_counted(side, row, partner);
            self.count_pair(id);
            self.count_pair(best);
        } else if self.capacity[side] > 1 {
            self.node(best).rounds.is_wanted = true;
            self.wait_for_round(best);
        } else if self.node(id).rounds.is_wanted {
            self.wait_for_round(id);
        }
    }

    /// Has a wanted row examined again when its best partner moves to a later round.
    fn wait_for_round(&mut self, id: NodeId) {
        if let Phase::Closed(_) = self.node(id).phase
            && let Some(best) = self.best(id)
        {
            self.with_lists(best, |node| node.rounds.in_the_way_of.push(id));
        }
    }

    fn count_pair(&mut self, id: NodeId) {
        let node = &mut self.nodes[id as usize];
        node.rounds.pairs += 1;
        if node.rounds.pairs == self.capacity[node.side] {
            return self.remove(id);
        }
        let mut waiting =
            self.with_lists(id, |node| std::mem::take(&mut node.rounds.in_the_way_of));
        waiting.sort_unstable();
        waiting.dedup();
        self.to_examine.extend(waiting.into_iter().chain([id]));
    }

    fn remove(&mut self, id: NodeId) {
        let lists = |node: &mut Node| {
            [
                std::mem::take(&mut node.partners),
                std::mem::take(&mut node.rounds).deferred,
            ]
        };
        for partner in self.with_lists(id, lists).into_iter().flatten() {
            if self.node(partner).partners.last() == Some(&id) {
                self.to_examine.push(partner);
            }
            self.unlist(partner);
        }
        self.node(id).phase = Phase::Gone;
        self.closed_rows -= 1;
        self.forget_if_unused(id);
    }
}

impl Assigner for BestFirst {
    type State = Option<NodeId>;

    fn meet(
        &mut self,
        Arrival {
            side,
            place,
            candidates,
            verdicts,
        }: Arrival,
        open: &mut Open<Self::State>,
        _out: &mut Outcomes,
    ) {
        let id = self.node_of(side, place, open);
        for candidate in candidates {
            let partner = self.node_of(side.other(), candidate.place, open);
            self.list(id, partner, verdicts.rank(candidate.number));
            self.list(partner, id, verdicts.rank(candidate.number));
        }
    }

    #[inline]
    fn close(
        &mut self,
        side: Side,
        row: OpenRow<Self::State>,
        _open: &mut Open<Self::State>,
        out: &mut Outcomes,
    ) {
        let Some(id) = row.state else {
            return out.expire_counted(side, row.counted());
        };
        self.sort_partners(id);
        self.node(id).phase = Phase::Closed(row.counted());
        self.closed_rows += 1;

        self.examine(id, out);
        while let Some(next) = self.to_examine.pop() {
            self.examine(next, out);
        }
        if self.nodes.is_empty() && self.nodes.capacity() > 1 << 12 {
            self.nodes = Slab::new();
        }
    }

    fn visit(
        &mut self,
        _open: &mut Open<Self::State>,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for (_, node) in &mut self.nodes {
            if let Phase::Closed(counted) = &mut node.phase {
                visitor(node.side, node.key, node.tick, &mut counted.row);
            }
        }
    }

    fn list_held(&self, open: &Open<Self::State>, held: &mut Vec<HeldRow>) {
        let closed = self.nodes.iter().filter_map(|(_, node)| match node.phase {
            Phase::Closed(row) => {
                let mut held = HeldRow::counted(node.side, node.tick, row);
                held.marks.partners = node.rounds.pairs;
                Some((node.place, held))
            }
            _ => None,
        });
        held.extend(by_place(closed));
        for side in Side::BOTH {
            held.extend(open[side].iter().map(|row| {
                // A restored row is open until the clock has caught up.
                let mut held = row.held(side);
                held.marks.partners = row
                    .state
                    .map_or(0, |id| self.nodes[id as usize].rounds.pairs);
                held
            }));
        }
    }

    fn restore(&mut self, side: Side, place: Place, marks: Marks, open: &mut Open<Self::State>) {
        if marks.partners > 0 {
            let id = self.node_of(side, place, open);
            self.node(id).rounds.pairs = marks.partners;
        }
    }

    fn waiting(&self) -> usize {
        self.closed_rows
    }

    fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>() + self.list_bytes
    }
}
