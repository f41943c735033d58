//! Collects the rows that candidates connect, and has each group matched once all of its rows have closed.
//!
//! One more candidate can change every pair of a group, so nothing of it is final before then. A large group takes long to
//! match, and the engine must stay able to stop. So closed groups wait in a queue, and are worked off a little at a time.
//! Single rows wait there too, which keeps the order of the output the same for any batch size.

use std::collections::VecDeque;

use slab::Slab;

use super::group::{Group, Member};
use super::paths::{Matching, matching_of};
use crate::joiner::candidates::{Arrival, Assigner, Open, OpenRow, by_place};
use crate::joiner::event::{KeyId, RowRef};
use crate::joiner::held::HeldRow;
use crate::joiner::outcomes::{CountedRow, Outcomes};
use crate::joiner::ring::Place;
use crate::joiner::verdicts::Score;
use crate::spec::{PerSide, Side, Status};

/// One call works off about so many candidates, or rows that need no choice.
const STEPS: isize = 1 << 18;

/// Places in the slabs.
type NodeId = u32;
type ClusterId = u32;

/// A row that has candidates.
struct Node {
    side: Side,
    key: KeyId,
    tick: i64,
    place: Place,
    /// Once it has closed.
    closed: Option<CountedRow>,
    cluster: ClusterId,
    /// It is set when the group is complete.
    member: Member,
}

/// A group that can still grow.
#[derive(Default)]
struct Cluster {
    nodes: Vec<NodeId>,
    pairs: Vec<PerSide<NodeId>>,
    scores: Vec<Score>,
    open_rows: usize,
}

impl Cluster {
    fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<NodeId>()
            + self.pairs.capacity() * size_of::<PerSide<NodeId>>()
            + self.scores.capacity() * size_of::<Score>()
    }
}

enum Closed {
    Single(Side, CountedRow, Status),
    /// A group of two rows.
    Pair(PerSide<CountedRow>),
    Group {
        matching: Box<dyn Matching>,
        rows: usize,
    },
}

#[derive(Default)]
pub(crate) struct Groups {
    capacity: PerSide<u32>,
    nodes: Slab<Node>,
    clusters: Slab<Cluster>,
    queue: VecDeque<Closed>,
    closed_rows: usize,
    /// Of the clusters' lists, and of the matchings in the queue.
    list_bytes: usize,
}

impl Groups {
    pub fn new(capacity: PerSide<u32>) -> Self {
        Self {
            capacity,
            ..Self::default()
        }
    }

    /// Changes a cluster, and keeps count of its memory.
    fn with_cluster(&mut self, id: ClusterId, change: impl FnOnce(&mut Cluster)) {
        let cluster = &mut self.clusters[id as usize];
        self.list_bytes -= cluster.heap_bytes();
        change(cluster);
        self.list_bytes += cluster.heap_bytes();
    }

    fn take_cluster(&mut self, id: ClusterId) -> Cluster {
        let cluster = self.clusters.remove(id as usize);
        self.list_bytes -= cluster.heap_bytes();
        cluster
    }

    /// Brings an open row into a cluster, with all that it is connected to. Returns its node, and the cluster of both.
    fn connect(
        &mut self,
        (side, place): (Side, Place),
        cluster: Option<ClusterId>,
        open: &mut Open<Option<NodeId>>,
    ) -> (NodeId, ClusterId) {
        let OpenRow {
            tick, key, state, ..
        } = &mut open[side][place];
        if let Some(id) = *state {
            let own = self.nodes[id as usize].cluster;
            return (id, cluster.map_or(own, |other| self.merge(own, other)));
        }
        let cluster =
            cluster.unwrap_or_else(|| self.clusters.insert(Cluster::default()) as ClusterId);
        let id = self.nodes.insert(Node {
            side,
            key: *key,
            tick: *tick,
            place,
            closed: None,
            cluster,
            member: 0,
        }) as NodeId;
        self.with_cluster(cluster, |cluster| {
            cluster.nodes.push(id);
            cluster.open_rows += 1;
        });
        (*state.insert(id), cluster)
    }

    /// The smaller goes into the larger, so no row moves often.
    fn merge(&mut self, one: ClusterId, other: ClusterId) -> ClusterId {
        if one == other {
            return one;
        }
        let mut both = [one, other];
        both.sort_by_key(|id| self.clusters[*id as usize].pairs.len());
        let (small, large) = (self.take_cluster(both[0]), both[1]);
        for id in &small.nodes {
            self.nodes[*id as usize].cluster = large;
        }
        self.with_cluster(large, |cluster| {
            cluster.nodes.extend(small.nodes);
            cluster.pairs.extend(small.pairs);
            cluster.scores.extend(small.scores);
            cluster.open_rows += small.open_rows;
        });
        large
    }

    fn forget(&mut self, nodes: &[NodeId]) {
        for id in nodes {
            self.nodes.remove(*id as usize);
        }
        if self.nodes.is_empty() && self.nodes.capacity() > 1 << 12 {
            (self.nodes, self.clusters) = (Slab::new(), Slab::new());
        }
    }

    /// For a cluster whose rows have all closed.
    fn complete(
        &mut self,
        Cluster {
            mut nodes,
            mut pairs,
            scores,
            ..
        }: Cluster,
    ) -> Closed {
        if let [pair] = pairs[..]
            && let PerSide {
                a: Some(a),
                b: Some(b),
            } = pair.map(|id| self.nodes[id as usize].closed)
        {
            self.forget(&nodes);
            return Closed::Pair(PerSide::new(a, b));
        }

        nodes.sort_unstable_by_key(|id| self.nodes[*id as usize].place);
        let (mut ticks, mut rows) = (PerSide::<Vec<_>>::default(), PerSide::<Vec<_>>::default());
        for id in &nodes {
            let node = &mut self.nodes[*id as usize];
            node.member = ticks[node.side].len() as Member;
            ticks[node.side].push(node.tick);
            rows[node.side].extend(node.closed);
        }
        for pair in &mut pairs {
            *pair = pair.map(|id| self.nodes[id as usize].member);
        }
        self.forget(&nodes);

        // A seeker that stays alone has the longest search, so the side with fewer rows seeks where either could.
        let targets_first = |side: &Side| (self.capacity[*side], rows[*side].len());
        let seekers = std::cmp::min_by_key(Side::A, Side::B, targets_first);
        let capacity = self.capacity[seekers.other()].min(rows[seekers].len() as u32);
        let matching = matching_of(Group {
            seekers,
            capacity,
            ticks,
            rows,
            pairs,
            scores,
        });
        self.list_bytes += matching.heap_bytes();
        Closed::Group {
            matching,
            rows: nodes.len(),
        }
    }
}

impl Assigner for Groups {
    type State = Option<NodeId>;

    fn meet(&mut self, arrival: Arrival, open: &mut Open<Self::State>, _out: &mut Outcomes) {
        let Arrival {
            side,
            place,
            candidates,
            verdicts,
        } = arrival;
        // Mostly its first candidate has a cluster already, which saves making one.
        let (_, cluster) = self.connect((side.other(), candidates[0].place), None, open);
        let (own, mut cluster) = self.connect((side, place), Some(cluster), open);
        for candidate in candidates {
            let mut pair = PerSide::both(own);
            (pair[side.other()], cluster) =
                self.connect((side.other(), candidate.place), Some(cluster), open);
            self.with_cluster(cluster, |cluster| {
                cluster.pairs.push(pair);
                cluster.scores.extend(verdicts.scores.get(candidate.number));
            });
        }
    }

    fn close(
        &mut self,
        side: Side,
        row: OpenRow<Self::State>,
        _open: &mut Open<Self::State>,
        out: &mut Outcomes,
    ) {
        let Some(id) = row.state else {
            if out.reports(side) {
                self.set_aside(side, row.counted(), Status::Unmatched, out);
            }
            return;
        };
        let node = &mut self.nodes[id as usize];
        node.closed = Some(row.counted());
        self.closed_rows += 1;

        let cluster = node.cluster;
        self.clusters[cluster as usize].open_rows -= 1;
        if self.clusters[cluster as usize].open_rows == 0 {
            let cluster = self.take_cluster(cluster);
            let closed = self.complete(cluster);
            self.queue.push_back(closed);
        }
    }

    fn set_aside(&mut self, side: Side, row: CountedRow, status: Status, _out: &mut Outcomes) {
        self.closed_rows += 1;
        self.queue.push_back(Closed::Single(side, row, status));
    }

    fn has_backlog(&self) -> bool {
        !self.queue.is_empty()
    }

    fn work_off(&mut self, out: &mut Outcomes) {
        let mut steps = STEPS;
        while let Some(first) = self.queue.front_mut().filter(|_| steps > 0) {
            self.closed_rows -= match first {
                Closed::Single(side, row, status) => {
                    out.reject_counted(*side, *row, *status);
                    1
                }
                Closed::Pair(pair) => {
                    out.pair_counted(Side::A, pair.a, pair.b);
                    2
                }
                Closed::Group { matching, rows } => {
                    self.list_bytes -= matching.heap_bytes();
                    if !matching.work(&mut steps, out) {
                        self.list_bytes += matching.heap_bytes();
                        return;
                    }
                    *rows
                }
            };
            self.queue.pop_front();
            steps -= 1;
        }
        if self.queue.is_empty() {
            self.queue.shrink_to(1 << 14);
        }
    }

    fn visit(
        &mut self,
        _open: &mut Open<Self::State>,
        visitor: &mut dyn FnMut(Side, KeyId, i64, &mut RowRef),
    ) {
        for (_, node) in &mut self.nodes {
            if let Some(counted) = &mut node.closed {
                visitor(node.side, node.key, node.tick, &mut counted.row);
            }
        }
    }

    fn list_held(&self, open: &Open<Self::State>, held: &mut Vec<HeldRow>) {
        debug_assert!(self.queue.is_empty());
        let closed = self.nodes.iter().filter_map(|(_, node)| {
            Some((
                node.place,
                HeldRow::counted(node.side, node.tick, node.closed?),
            ))
        });
        held.extend(by_place(closed));
        for side in Side::BOTH {
            held.extend(open[side].iter().map(|row| row.held(side)));
        }
    }

    fn waiting(&self) -> usize {
        self.closed_rows
    }

    fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
            + self.clusters.capacity() * size_of::<Cluster>()
            + self.queue.capacity() * size_of::<Closed>()
            + self.list_bytes
    }
}
