//! The rows of B in binary tries by their last instants, one trie for each key.
//!
//! The rows that last until some time are then a few whole subtrees, however many they are:
//!
//! ```text
//!            ○
//!        ╭───┴───╮
//!        ○       ●          ● the rows that last until 5 or later
//!      ╭─┴─╮   ╭─┴─╮
//!      2   ●   9   12
//!          6
//! ```
//!
//! The aggregates keep a summary for each node. They never walk a trie: it writes down the [`Step`]s that bring the
//! summaries up to date and that make each window's. A trie's shape follows from its rows alone, so floats are added in
//! an order that no batch size, and no row outside the window, can change.

use std::hint::select_unpredictable;

use super::serials::Serial;
use crate::joiner::event::RowRef;
use crate::joiner::held::HeldRow;
use crate::spec::Side;

pub(crate) type NodeId = u32;

/// The root of a trie without rows.
pub(super) const NO_NODE: NodeId = NodeId::MAX;

/// What an aggregate is to do with its summaries.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Step {
    /// A fork's summary is that of its two children.
    Merge { fork: NodeId, children: [NodeId; 2] },
    /// The next window begins, with no rows.
    Begin,
    /// That window has the rows of this node too.
    Add(NodeId),
}

#[derive(Debug, Clone, Copy)]
pub(in crate::joiner) struct RowOfB {
    pub tick: i64,
    /// The greatest tick stands for an open end.
    pub last: i64,
    pub row: RowRef,
    pub serial: Serial,
    /// It has been in some window, and so has been counted as matched.
    pub is_seen: bool,
}

impl RowOfB {
    pub fn held(self) -> HeldRow {
        let mut held = HeldRow::new(Side::B, self.tick, self.row);
        held.marks.is_matched = self.is_seen;
        held
    }
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Leaf {
        tick: i64,
        row: RowRef,
    },
    /// It parts its rows at the highest bit in which their last instants differ. If those are all equal, its second
    /// child is the row that came last. Such forks make a chain of any length, but are never stale.
    Fork {
        children: [NodeId; 2],
        /// Its rows have changed since its summary was made.
        is_stale: bool,
    },
}

#[derive(Debug, Clone, Copy)]
struct Node {
    /// The least and the greatest last instant of its rows.
    low: i64,
    high: i64,
    /// The least serial of its rows.
    first: Serial,
    rows: u32,
    unseen: u32,
    kind: Kind,
}

impl Node {
    /// For a leaf, with what its kind holds.
    fn row(&self, tick: i64, row: RowRef) -> RowOfB {
        RowOfB {
            tick,
            last: self.low,
            row,
            serial: self.first,
            is_seen: self.unseen == 0,
        }
    }
}

/// How many of the highest bits two ticks share.
#[inline]
fn shared_bits(one: i64, other: i64) -> u32 {
    (one ^ other).leading_zeros()
}

#[derive(Debug, Default)]
pub(super) struct Forest {
    nodes: Vec<Node>,
    free: Vec<NodeId>,
    /// `None` if no aggregate keeps summaries.
    pub steps: Option<Vec<Step>>,
    /// The nodes that have left in this round. Its steps may still name them, so they are not used again before its end.
    pub released: Vec<NodeId>,
    /// The rows that have been dropped since the caller took them, if it wants those.
    pub dropped: Option<Vec<(Serial, RowRef)>>,
    pub rows: usize,
    stack: Vec<NodeId>,
}

impl Forest {
    pub fn new(has_summaries: bool, reports_dropped: bool) -> Self {
        Self {
            dropped: reports_dropped.then(Vec::new),
            steps: has_summaries.then(Vec::new),
            ..Self::default()
        }
    }

    /// Node ids are below this.
    pub fn limit(&self) -> usize {
        self.nodes.len()
    }

    /// Returns the row's leaf.
    pub fn insert(&mut self, root: &mut NodeId, new: RowOfB) -> NodeId {
        let RowOfB {
            tick, last, row, ..
        } = new;
        let unseen = u32::from(!new.is_seen);
        self.rows += 1;
        let leaf = self.add(Node {
            low: last,
            high: last,
            first: new.serial,
            rows: 1,
            unseen,
            kind: Kind::Leaf { tick, row },
        });
        if *root == NO_NODE {
            *root = leaf;
            return leaf;
        }

        let (mut above, mut at) = (None, *root);
        while let node = &mut self.nodes[at as usize]
            && let Kind::Fork { children, is_stale } = &mut node.kind
            && node.low != node.high
            && shared_bits(last, node.low) >= shared_bits(node.low, node.high)
        {
            let way = usize::from(shared_bits(last, node.high) > shared_bits(last, node.low));
            (node.low, node.high) = (node.low.min(last), node.high.max(last));
            node.rows += 1;
            node.unseen += unseen;
            *is_stale = true;
            (above, at) = (Some((at, way)), children[way]);
        }

        let is_first = last < self.nodes[at as usize].low;
        let fork = self.fork_of(if is_first { [leaf, at] } else { [at, leaf] });
        let id = self.add(fork);
        if fork.low == fork.high {
            self.refresh(id);
        }
        match above {
            Some((above, way)) => {
                if let Kind::Fork { children, .. } = &mut self.nodes[above as usize].kind {
                    children[way] = id;
                }
            }
            None => *root = id,
        }
        leaf
    }

    /// Whether any row does.
    #[inline]
    pub fn lasts_until(&self, root: NodeId, time: i64) -> bool {
        let root = self.nodes.get(root as usize);
        root.is_some_and(|root| root.high >= time)
    }

    /// Of rows without ends: the last that is at `time` or before it.
    pub fn last_until(&self, root: NodeId, time: i64) -> Option<RowOfB> {
        let mut node = self
            .nodes
            .get(root as usize)
            .filter(|own| own.low <= time)?;
        loop {
            match node.kind {
                Kind::Fork { children, .. } => {
                    node = &self.nodes[self.way_to(children, time) as usize]
                }
                Kind::Leaf { tick, row } => return Some(node.row(tick, row)),
            }
        }
    }

    /// The child that has the last row until `time`.
    #[inline]
    fn way_to(&self, [early, late]: [NodeId; 2], time: i64) -> NodeId {
        select_unpredictable(self.nodes[late as usize].low <= time, late, early)
    }

    /// Makes the next window, which has no rows yet.
    #[inline]
    pub fn begin_window(&mut self) {
        self.steps.iter_mut().for_each(|all| all.push(Step::Begin));
    }

    /// Adds the row of [`last_until`](Self::last_until) to that window. Returns 1 if no window has had it before.
    pub fn look_at_last(&mut self, at: NodeId, time: i64) -> u32 {
        let unseen = match self.nodes[at as usize].kind {
            Kind::Fork { children, .. } => self.look_at_last(self.way_to(children, time), time),
            Kind::Leaf { .. } => {
                self.steps
                    .iter_mut()
                    .for_each(|all| all.push(Step::Add(at)));
                self.nodes[at as usize].unseen
            }
        };
        self.nodes[at as usize].unseen -= unseen;
        unseen
    }

    /// Adds the rows whose last instants are from `from` to `to`. Returns how many they are, and how many of them no
    /// window has had before.
    ///
    /// The subtrees are added from the bottom up, as the forks would add them if the trie had no earlier rows.
    pub fn look(&mut self, at: NodeId, from: i64, to: i64) -> (u32, u32) {
        let node = self.nodes[at as usize];
        if node.low >= from && node.high <= to {
            self.refresh(at);
            self.steps
                .iter_mut()
                .for_each(|all| all.push(Step::Add(at)));
            if node.unseen > 0 {
                self.mark_seen(at);
            }
            return (node.rows, node.unseen);
        }
        let (Kind::Fork { children, .. }, true) = (node.kind, node.high >= from && node.low <= to)
        else {
            return (0, 0);
        };
        let [early, late] = [
            self.look(children[0], from, to),
            self.look(children[1], from, to),
        ];
        self.nodes[at as usize].unseen -= early.1 + late.1;
        (early.0 + late.0, early.1 + late.1)
    }

    /// Drops the rows that are over before `time`. Returns how many of them no window has had.
    #[inline]
    pub fn drop_before(&mut self, root: &mut NodeId, time: i64) -> usize {
        let Some(&node) = self.nodes.get(*root as usize).filter(|own| own.low < time) else {
            return 0;
        };
        *root = self.rest_from(*root, time);
        let rest = self.nodes.get(*root as usize);
        (node.unseen - rest.map_or(0, |rest| rest.unseen)) as usize
    }

    /// What is left of a subtree.
    fn rest_from(&mut self, at: NodeId, time: i64) -> NodeId {
        let node = self.nodes[at as usize];
        match node.kind {
            _ if node.low >= time => at,
            Kind::Fork { children, .. } if node.high >= time => {
                match self.rest_from(children[0], time) {
                    NO_NODE => {
                        self.release(at);
                        self.rest_from(children[1], time)
                    }
                    rest => {
                        self.nodes[at as usize] = self.fork_of([rest, children[1]]);
                        at
                    }
                }
            }
            _ => {
                self.rows -= node.rows as usize;
                self.walk(at, |forest, id| {
                    let node = &forest.nodes[id as usize];
                    if let (Some(dropped), Kind::Leaf { row, .. }) =
                        (&mut forest.dropped, node.kind)
                    {
                        dropped.push((node.first, row));
                    }
                    forest.release(id);
                    true
                });
                NO_NODE
            }
        }
    }

    /// The rows that last until `from`, of those that came before the serial `before`, in the order in which they came.
    pub fn list(&self, root: NodeId, from: i64, before: Serial) -> Vec<RowOfB> {
        let (mut rows, mut stack) = (
            Vec::new(),
            Vec::from_iter((root != NO_NODE).then_some(root)),
        );
        while let Some(at) = stack.pop() {
            let node = &self.nodes[at as usize];
            match node.kind {
                _ if node.high < from || node.first >= before => {}
                Kind::Fork { children, .. } => stack.extend([children[1], children[0]]),
                Kind::Leaf { tick, row } => rows.push(node.row(tick, row)),
            }
        }
        rows.sort_unstable_by_key(|row| row.serial);
        rows
    }

    /// Shows each row with its tick. The visitor may move it.
    pub fn visit(&mut self, root: NodeId, mut visitor: impl FnMut(i64, &mut RowRef)) {
        self.walk(root, |forest, id| {
            if let Kind::Leaf { tick, row } = &mut forest.nodes[id as usize].kind {
                visitor(*tick, row);
            }
            true
        });
    }

    pub fn end_round(&mut self) {
        self.steps.iter_mut().for_each(Vec::clear);
        self.free.append(&mut self.released);
    }

    pub fn heap_bytes(&self) -> usize {
        let ids = self.free.capacity() + self.released.capacity() + self.stack.capacity();
        let steps = self.steps.as_ref().map_or(0, Vec::capacity);
        self.nodes.capacity() * size_of::<Node>()
            + ids * size_of::<NodeId>()
            + steps * size_of::<Step>()
    }

    #[inline]
    fn add(&mut self, node: Node) -> NodeId {
        let Some(id) = self.free.pop() else {
            self.nodes.push(node);
            return self.nodes.len() as NodeId - 1;
        };
        self.nodes[id as usize] = node;
        id
    }

    #[inline]
    fn release(&mut self, id: NodeId) {
        match self.steps {
            Some(_) => self.released.push(id),
            None => self.free.push(id),
        }
    }

    #[inline]
    fn fork_of(&self, children: [NodeId; 2]) -> Node {
        let [early, late] = children.map(|child| &self.nodes[child as usize]);
        Node {
            low: early.low,
            high: late.high,
            first: early.first.min(late.first),
            rows: early.rows + late.rows,
            unseen: early.unseen + late.unseen,
            kind: Kind::Fork {
                children,
                is_stale: true,
            },
        }
    }

    /// Brings a node's summary up to date.
    fn refresh(&mut self, fork: NodeId) {
        if self.steps.is_some()
            && let Kind::Fork { children, is_stale } = &mut self.nodes[fork as usize].kind
            && std::mem::take(is_stale)
        {
            let children = *children;
            children.into_iter().for_each(|child| self.refresh(child));
            let merge = Step::Merge { fork, children };
            self.steps.iter_mut().for_each(|all| all.push(merge));
        }
    }

    fn mark_seen(&mut self, top: NodeId) {
        self.walk(top, |forest, id| {
            std::mem::take(&mut forest.nodes[id as usize].unseen) > 0
        });
    }

    /// Shows the nodes from the top down. It goes below one only if `visitor` says so.
    #[inline]
    fn walk(&mut self, top: NodeId, mut visitor: impl FnMut(&mut Self, NodeId) -> bool) {
        let mut next = Some(top).filter(|top| *top != NO_NODE);
        while let Some(at) = next {
            next = match (visitor(self, at), self.nodes[at as usize].kind) {
                (true, Kind::Fork { children, .. }) => {
                    self.stack.push(children[0]);
                    Some(children[1])
                }
                _ => self.stack.pop(),
            };
        }
    }
}
