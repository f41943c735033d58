//! For targets with many holders: which of them can move to each other target most cheaply.
//!
//! A search that passes a target must otherwise try every candidate of every holder, although only the best move to each
//! neighbour can matter. What a move costs does not depend on the prices, so it can wait in a heap. A holder that has left
//! stays in the heaps until it comes to the top.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::group::Member;
use super::wide::Wide;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move<const WORDS: usize> {
    /// What the new pair costs more than the old.
    pub cost: Wide<WORDS>,
    pub seeker: Member,
    /// The place of the new pair among all edges.
    pub edge: usize,
}

/// Those of one target's holders, by where they go.
type Heaps<const WORDS: usize> = BTreeMap<Member, BinaryHeap<Reverse<Move<WORDS>>>>;

pub(super) struct Moves<const WORDS: usize> {
    by_target: Vec<Heaps<WORDS>>,
    heap_bytes: usize,
}

impl<const WORDS: usize> Moves<WORDS> {
    pub fn new(targets: usize) -> Self {
        Self {
            by_target: vec![Heaps::new(); targets],
            heap_bytes: targets * size_of::<Heaps<WORDS>>(),
        }
    }

    pub fn add(&mut self, from: Member, to: Member, own: Move<WORDS>) {
        let heap = self.by_target[from as usize].entry(to).or_default();
        let before = heap.capacity();
        heap.push(Reverse(own));
        self.heap_bytes += (heap.capacity() - before) * size_of::<Move<WORDS>>();
    }

    /// The cheapest move to each place, among the seekers that still hold the target.
    pub fn cheapest(
        &mut self,
        from: Member,
        holds: impl Fn(Member) -> bool,
    ) -> Vec<(Member, Move<WORDS>)> {
        let top = |(to, heap): (&Member, &mut BinaryHeap<Reverse<Move<WORDS>>>)| {
            while !holds(heap.peek()?.0.seeker) {
                heap.pop();
            }
            Some((*to, heap.peek()?.0))
        };
        self.by_target[from as usize]
            .iter_mut()
            .filter_map(top)
            .collect()
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }
}
