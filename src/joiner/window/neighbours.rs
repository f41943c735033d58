//! `closest_first`: takes the closest pairs among one key's rows, which stand in a line by time.
//!
//! Only neighbours can be the closest pair, since a row between two others is closer to one of them.
//! Two neighbours that could pair are a *link*. A link is final once time has passed its later row by
//! its own length, and no shorter link follows. So the links that wait form a stack, the shortest on top:
//!
//! ```text
//! A───────B  B────A A──B ┊ now
//! ```
//!
//! Taking the top makes the rows around it neighbours, and they may form the next link.

use std::hint::select_unpredictable;

use super::reviewed::Lines;
use crate::joiner::event::{Event, RowRef};
use crate::joiner::outcomes::Outcomes;
use crate::spec::{PerSide, Side};

type NodeId = u32;

/// It names a node that holds no row, so that it can be read and written like any other.
const NONE: NodeId = 0;

#[derive(Debug, Clone, Copy)]
struct Node {
    tick: i64,
    row: RowRef,
    side: Side,
    earlier: NodeId,
    later: NodeId,
    /// A link goes by its later node. This is the one below it on the stack.
    link_below: NodeId,
    /// The tick from which its link is final, or the last tick if there is none before that.
    due: i64,
    /// Further rows of the same side and time wait outside the line, in a circle. In the line, this
    /// is the last of them. In the circle, it is the next.
    equals: NodeId,
}

impl Node {
    fn new(side: Side, tick: i64, row: RowRef) -> Self {
        Self {
            tick,
            row,
            side,
            earlier: NONE,
            later: NONE,
            link_below: NONE,
            due: i64::MAX,
            equals: NONE,
        }
    }
}

/// One key's rows.
#[derive(Debug)]
pub(crate) struct Line {
    first: NodeId,
    last: NodeId,
    top_link: NodeId,
    /// It means nothing while there is no top.
    bottom_link: NodeId,
    /// That of the top. Whether it has come is a coin flip, which costs less the sooner it is known.
    due: i64,
}

impl Default for Line {
    fn default() -> Self {
        Self {
            first: NONE,
            last: NONE,
            top_link: NONE,
            bottom_link: NONE,
            due: i64::MAX,
        }
    }
}

/// The nodes of all lines.
#[derive(Debug)]
pub(crate) struct Neighbours {
    widths: PerSide<u64>,
    nodes: Vec<Node>,
    free: Vec<NodeId>,
    /// The nodes that have a new earlier neighbour, with the earliest last.
    unlinked: Vec<NodeId>,
    rows: usize,
}

impl Lines for Neighbours {
    type Line = Line;

    fn new(widths: PerSide<u64>) -> Self {
        Self {
            widths,
            nodes: vec![Node::new(Side::A, i64::MIN, 0)],
            free: Vec::new(),
            unlinked: Vec::new(),
            rows: 0,
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        line: &mut Line,
        Event {
            side, tick, row, ..
        }: Event,
        out: &mut Outcomes,
    ) {
        if line.due <= tick {
            self.take_final_links(line, tick.into(), out);
        }
        let id = self.store(Node::new(side, tick, row));
        let last = *self.node(line.last);
        if last.tick == tick && last.side == side && line.last != NONE {
            let before = if last.equals == NONE { id } else { last.equals };
            self.node(id).equals = id;
            self.node(id).equals = std::mem::replace(&mut self.node(before).equals, id);
            self.node(line.last).equals = id;
            return;
        }
        self.connect(line, line.last, id);
        line.last = id;
        self.link(line, id);
    }

    fn advance(&mut self, line: &mut Line, now: i128, out: &mut Outcomes) -> Option<i128> {
        self.take_final_links(line, now, out);
        let link_is_due = (line.top_link != NONE).then(|| self.final_from(line.top_link));
        while line.first != NONE {
            let Node { side, tick, .. } = *self.node(line.first);
            let reach = i128::from(tick) + i128::from(self.widths[side]);
            // No row of the other side within its reach comes before the first link.
            if link_is_due.is_some() && i128::from(self.node(line.bottom_link).tick) <= reach {
                break;
            }
            if reach >= now {
                return Some(link_is_due.map_or(reach + 1, |due| due.min(reach + 1)));
            }
            let (row, _) = self.take_row(line, line.first);
            out.expire(side, row);
        }
        link_is_due
    }

    fn visit(&mut self, line: &mut Line, mut visitor: impl FnMut(Side, i64, &mut RowRef)) {
        let mut next = line.first;
        while next != NONE {
            let Node {
                side,
                tick,
                later,
                equals: last,
                ..
            } = *self.node(next);
            visitor(side, tick, &mut self.node(next).row);
            let mut equal = last;
            while equal != NONE {
                equal = self.node(equal).equals;
                visitor(side, tick, &mut self.node(equal).row);
                if equal == last {
                    break;
                }
            }
            next = later;
        }
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>() + self.free.capacity() * size_of::<NodeId>()
    }
}

impl Neighbours {
    #[inline(always)]
    fn take_final_links(&mut self, line: &mut Line, now: i128, out: &mut Outcomes) {
        while self.is_top_final(line, now) {
            let next = self.take_top_link(line, out);
            match line.due <= self.node(next).tick {
                true => self.link_in_turn(line, next, out),
                false => self.link(line, next),
            }
        }
    }

    /// Goes through the line again from a new neighbour on, as if that had just come.
    #[inline(never)]
    fn link_in_turn(&mut self, line: &mut Line, mut next: NodeId, out: &mut Outcomes) {
        loop {
            if next != NONE && self.unlinked.last() != Some(&next) {
                self.unlinked.push(next);
            }
            let Some(&id) = self.unlinked.last() else {
                return;
            };
            next = NONE;
            if self.is_top_final(line, self.nodes[id as usize].tick.into()) {
                next = self.take_top_link(line, out);
            } else {
                self.unlinked.pop();
                self.link(line, id);
            }
        }
    }

    #[inline(always)]
    fn is_top_final(&self, line: &Line, now: i128) -> bool {
        i128::from(line.due) <= now
            && (line.due < i64::MAX
                || (line.top_link != NONE && self.final_from(line.top_link) <= now))
    }

    /// From then on, no row can come that is closer to the link's later row. One that is as close loses.
    #[inline]
    fn final_from(&self, link: NodeId) -> i128 {
        let later = &self.nodes[link as usize];
        i128::from(later.tick)
            + i128::from(self.wait_of(later, &self.nodes[later.earlier as usize]))
    }

    #[inline(always)]
    fn wait_of(&self, later: &Node, earlier: &Node) -> u64 {
        let length = later.tick.wrapping_sub(earlier.tick) as u64;
        length.min(self.widths[later.side].saturating_add(1))
    }

    /// Returns the node that now has a new earlier neighbour, if there is one.
    #[inline(always)]
    fn take_top_link(&mut self, line: &mut Line, out: &mut Outcomes) -> NodeId {
        let (id, node) = (line.top_link, *self.node(line.top_link));
        let ((row, stays), (partner, partner_stays)) =
            (self.take_row(line, id), self.take_row(line, node.earlier));
        out.pair(node.side, row, partner);

        let loses_below = (node.link_below == node.earlier) & !partner_stays;
        line.top_link = select_unpredictable(
            loses_below,
            self.node(node.earlier).link_below,
            node.link_below,
        );
        line.due = self.node(line.top_link).due;
        select_unpredictable(stays, id, node.later)
    }

    /// Puts the node and its earlier neighbour on the stack, if they could pair.
    #[inline(always)]
    fn link(&mut self, line: &mut Line, id: NodeId) {
        let node = *self.node(id);
        let earlier = *self.node(node.earlier);
        let is_link = (id.min(node.earlier) != NONE)
            & (earlier.side != node.side)
            & (node.tick.wrapping_sub(earlier.tick) as u64 <= self.widths[earlier.side]);
        let due = node
            .tick
            .saturating_add_unsigned(self.wait_of(&node, &earlier));
        self.node(id).link_below = line.top_link;
        self.node(id).due = select_unpredictable(is_link, due, i64::MAX);
        line.bottom_link = select_unpredictable(line.top_link == NONE, id, line.bottom_link);
        line.top_link = select_unpredictable(is_link, id, line.top_link);
        line.due = select_unpredictable(is_link, due, line.due);
    }

    /// The node's first row, and whether it has another.
    #[inline(always)]
    fn take_row(&mut self, line: &mut Line, id: NodeId) -> (RowRef, bool) {
        let node = *self.node(id);
        self.rows -= 1;
        if node.equals == NONE {
            self.connect(line, node.earlier, node.later);
            self.free.push(id);
            return (node.row, false);
        }

        let first = self.node(node.equals).equals;
        self.node(id).row = self.node(first).row;
        match first == node.equals {
            true => self.node(id).equals = NONE,
            false => self.node(node.equals).equals = self.node(first).equals,
        }
        self.free.push(first);
        (node.row, true)
    }

    #[inline]
    fn connect(&mut self, line: &mut Line, earlier: NodeId, later: NodeId) {
        (self.node(earlier).later, self.node(later).earlier) = (later, earlier);
        line.first = select_unpredictable(earlier == NONE, later, line.first);
        line.last = select_unpredictable(later == NONE, earlier, line.last);
    }

    #[inline]
    fn store(&mut self, node: Node) -> NodeId {
        self.rows += 1;
        let id = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            (self.nodes.len() - 1) as NodeId
        });
        *self.node(id) = node;
        id
    }

    #[inline]
    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}
