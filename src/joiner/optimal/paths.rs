//! The cheapest matching of a group, by shortest augmenting paths over its candidates.
//!
//! The seekers come one at a time, and the matching is always the cheapest for those that have come. A new seeker takes a
//! target, whose holder may move on to another, and so on. That path ends at a target with room, or by leaving a seeker
//! alone. Dijkstra's method finds the cheapest one.
//!
//! It needs steps that are not negative, so each target has a **price**, and every seeker holds the target that is the
//! cheapest for it with that price added. Most seekers find their cheapest target free, and the others mostly search only
//! their neighbourhood.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::costs::Fields;
use super::group::{Group, Member};
use super::moves::{Move, Moves};
use super::wide::Wide;
use crate::joiner::outcomes::Outcomes;

const NONE: Member = Member::MAX;
/// From this many holders for each target on, their moves are kept in order.
const MANY_HOLDERS: usize = 32;

/// The matching of one group, which can be worked on a little at a time.
pub(super) trait Matching: Send {
    /// Looks at about as many candidates as `steps` says, and takes those off it. Says whether it has ended, and then
    /// puts the rows into the outcomes.
    fn work(&mut self, steps: &mut isize, out: &mut Outcomes) -> bool;

    /// With what it has yet to allocate, so that the memory can be refused first.
    fn heap_bytes(&self) -> usize;
}

/// With the narrowest numbers that hold its costs. The widest hold any two floats and all the other fields.
pub(super) fn matching_of(group: Group) -> Box<dyn Matching> {
    let fields = Fields::of(&group);
    match fields.bits().div_ceil(u64::BITS) {
        ..=2 => Box::new(Paths::<2>::new(group, fields)),
        3 => Box::new(Paths::<3>::new(group, fields)),
        4..=6 => Box::new(Paths::<6>::new(group, fields)),
        _ => Box::new(Paths::<42>::new(group, fields)),
    }
}

#[derive(Clone, Copy)]
struct Edge<const WORDS: usize> {
    cost: Wide<WORDS>,
    target: Member,
}

#[derive(Clone, Copy)]
struct Seeker<const WORDS: usize> {
    /// The pair that it is in. Its target is `NONE` if there is none.
    held: Edge<WORDS>,
    /// The next holder of the same target.
    next: Member,
}

#[derive(Clone, Copy)]
struct Target<const WORDS: usize> {
    price: Wide<WORDS>,
    holders: u32,
    first_holder: Member,
    /// The seeker whose search has last reached it. The other fields are of that search.
    reached_for: Member,
    /// With its price.
    distance: Wide<WORDS>,
    /// The seeker that would move here, and by which of the edges.
    taker: (Member, usize),
}

#[derive(Clone, Copy)]
enum End {
    Room(Member),
    Alone(Member),
}

struct Paths<const WORDS: usize> {
    group: Group,
    fields: Fields,
    alone: Wide<WORDS>,
    spread: Wide<WORDS>,
    candidates: usize,
    /// How many of the seekers' turns are over.
    turns: u64,

    /// Those of each seeker stand together, from its start to the next one's.
    edges: Vec<Edge<WORDS>>,
    starts: Vec<usize>,
    seekers: Vec<Seeker<WORDS>>,
    targets: Vec<Target<WORDS>>,
    /// It takes the place of the targets' lists of holders.
    moves: Option<Moves<WORDS>>,

    /// The best end of the path that the search has found so far, and its cost.
    best: (Wide<WORDS>, End),
    /// Targets by their distances. Among equals, the first that was reached goes first, which keeps paths short.
    frontier: BinaryHeap<Reverse<(Wide<WORDS>, u32, Member)>>,
    reached: u32,
    passed: Vec<Member>,
}

impl<const WORDS: usize> Paths<WORDS> {
    fn new(group: Group, fields: Fields) -> Self {
        Self {
            fields,
            alone: fields.alone(),
            spread: fields.spread(),
            candidates: group.pairs.len(),
            turns: 0,
            edges: Vec::new(),
            starts: Vec::new(),
            seekers: Vec::new(),
            targets: Vec::new(),
            moves: None,
            best: (Wide::ZERO, End::Alone(NONE)),
            frontier: BinaryHeap::new(),
            reached: 0,
            passed: Vec::new(),
            group,
        }
    }

    /// Sorts the pairs by their seekers, and gives each its cost.
    fn build(&mut self) {
        let (pairs, scores) = (
            std::mem::take(&mut self.group.pairs),
            std::mem::take(&mut self.group.scores),
        );
        let (group, side) = (&self.group, self.group.seekers);
        self.starts = vec![0; group.rows[side].len() + 1];
        for pair in &pairs {
            self.starts[pair[side] as usize] += 1;
        }
        for seeker in 1..self.starts.len() {
            self.starts[seeker] += self.starts[seeker - 1];
        }

        let held = Edge {
            cost: Wide::ZERO,
            target: NONE,
        };
        self.edges = vec![held; pairs.len()];
        for (number, pair) in pairs.iter().enumerate() {
            let start = &mut self.starts[pair[side] as usize];
            *start -= 1;
            self.edges[*start] = Edge {
                cost: self
                    .fields
                    .pair(group.distance(*pair), scores.get(number).copied()),
                target: pair[side.other()],
            };
        }
        for own in self.starts.windows(2) {
            self.edges[own[0]..own[1]].sort_unstable_by_key(|edge| edge.target);
        }

        self.seekers = vec![Seeker { held, next: NONE }; group.rows[side].len()];
        let free = Target {
            price: Wide::ZERO,
            holders: 0,
            first_holder: NONE,
            reached_for: NONE,
            distance: Wide::ZERO,
            taker: (NONE, 0),
        };
        self.targets = vec![free; group.rows[side.other()].len()];
        let holders = (self.seekers.len() / self.targets.len()).min(group.capacity as usize);
        self.moves = (holders >= MANY_HOLDERS).then(|| Moves::new(self.targets.len()));
    }

    /// Gives a new seeker its place, and returns how many candidates that took looking at.
    fn add(&mut self, new: Member) -> usize {
        (self.best, self.reached) = ((self.alone, End::Alone(new)), 0);
        let mut steps = self.reach_from(new, Wide::ZERO, new);
        while let Some(Reverse((distance, _, at))) = self.frontier.pop()
            && distance < self.best.0
        {
            let target = self.targets[at as usize];
            if distance != target.distance {
                continue;
            }
            self.passed.push(at);
            steps += self.pass(at, distance - target.price, new);
        }

        self.frontier.clear();
        for at in self.passed.drain(..) {
            let target = &mut self.targets[at as usize];
            target.price = target.price + self.best.0 - target.distance;
        }
        self.shift_along_path();
        steps
    }

    /// Lets each holder of a target make way, for a path that has cost `so_far`. Returns the steps that took.
    #[inline]
    fn pass(&mut self, at: Member, so_far: Wide<WORDS>, new: Member) -> usize {
        let mut steps = 0;
        if let Some(moves) = &mut self.moves {
            for (to, Move { cost, seeker, edge }) in
                moves.cheapest(at, |seeker| self.seekers[seeker as usize].held.target == at)
            {
                match to {
                    NONE => self.try_end(so_far + cost, End::Alone(seeker)),
                    _ => self.reach(to, so_far + cost, (seeker, edge), new),
                }
                steps += 1;
            }
        }
        let mut holder = self.targets[at as usize].first_holder;
        while holder != NONE {
            let Seeker { held, next } = self.seekers[holder as usize];
            self.try_end(so_far - held.cost + self.alone, End::Alone(holder));
            steps += self.reach_from(holder, so_far - held.cost, new);
            holder = next;
        }
        steps
    }

    fn edges_of(&self, seeker: Member) -> Range<usize> {
        self.starts[seeker as usize]..self.starts[seeker as usize + 1]
    }

    /// Tries each target of a seeker that the path has set free at a cost of `so_far`.
    #[inline]
    fn reach_from(&mut self, seeker: Member, so_far: Wide<WORDS>, new: Member) -> usize {
        for edge in self.edges_of(seeker) {
            let Edge { cost, target } = self.edges[edge];
            self.reach(target, so_far + cost, (seeker, edge), new);
        }
        self.edges_of(seeker).len()
    }

    #[inline(always)]
    fn reach(&mut self, at: Member, cost: Wide<WORDS>, taker: (Member, usize), new: Member) {
        let target = &mut self.targets[at as usize];
        let distance = cost + target.price;
        if distance >= self.best.0 || (target.reached_for == new && distance >= target.distance) {
            return;
        }
        (target.reached_for, target.distance, target.taker) = (new, distance, taker);
        if let Some(holders) = Some(target.holders).filter(|holders| *holders < self.group.capacity)
        {
            self.try_end(cost + self.spread.times(holders.into()), End::Room(at));
        }
        if distance < self.best.0 {
            self.reached = self.reached.wrapping_add(1);
            self.frontier.push(Reverse((distance, self.reached, at)));
        }
    }

    #[inline]
    fn try_end(&mut self, cost: Wide<WORDS>, end: End) {
        if cost < self.best.0 {
            self.best = (cost, end);
        }
    }

    /// From the path's end back to the new seeker, each seeker takes the place that the one after it has left.
    fn shift_along_path(&mut self) {
        let mut vacant = match self.best.1 {
            End::Room(target) => target,
            End::Alone(seeker) => self.release(seeker),
        };
        while vacant != NONE {
            let (taker, edge) = self.targets[vacant as usize].taker;
            vacant = self.release(taker);
            self.hold(taker, self.edges[edge]);
        }
    }

    fn hold(&mut self, seeker: Member, held: Edge<WORDS>) {
        let (edges, target) = (
            self.edges_of(seeker),
            &mut self.targets[held.target as usize],
        );
        target.holders += 1;
        self.seekers[seeker as usize] = Seeker {
            held,
            next: target.first_holder,
        };
        let Some(moves) = &mut self.moves else {
            target.first_holder = seeker;
            return;
        };
        for edge in edges {
            // In place of the move to where it is, there is the one that leaves it alone.
            let Edge { cost, target } = match self.edges[edge] {
                own if own.target == held.target => Edge {
                    cost: self.alone,
                    target: NONE,
                },
                other => other,
            };
            moves.add(
                held.target,
                target,
                Move {
                    cost: cost - held.cost,
                    seeker,
                    edge,
                },
            );
        }
    }

    /// Returns the target that it has held.
    fn release(&mut self, seeker: Member) -> Member {
        let Seeker { held, next } = self.seekers[seeker as usize];
        if held.target != NONE {
            self.seekers[seeker as usize].held.target = NONE;
            let target = &mut self.targets[held.target as usize];
            target.holders -= 1;
            let mut link = &mut target.first_holder;
            while *link != seeker && *link != NONE {
                let holder = *link as usize;
                link = &mut self.seekers[holder].next;
            }
            *link = next;
        }
        held.target
    }
}

impl<const WORDS: usize> Matching for Paths<WORDS> {
    fn work(&mut self, steps: &mut isize, out: &mut Outcomes) -> bool {
        if self.edges.is_empty() {
            self.build();
        }
        // In time order, each seeker could push all the earlier ones along. With the bits of their numbers reversed, they
        // come evenly from all over the group, and most find room close by.
        let all_turns = (self.seekers.len() as u64).next_power_of_two().max(2);
        while self.turns < all_turns {
            if *steps <= 0 {
                return false;
            }
            let seeker = self.turns.reverse_bits() >> (u64::BITS - all_turns.ilog2());
            self.turns += 1;
            if seeker < self.seekers.len() as u64 {
                *steps -= self.add(seeker as Member) as isize;
            }
        }
        let partner =
            |seeker: &Seeker<WORDS>| Some(seeker.held.target).filter(|target| *target != NONE);
        self.group.put_out(self.seekers.iter().map(partner), out);
        true
    }

    fn heap_bytes(&self) -> usize {
        let rows = |side| self.group.rows[side].len();
        self.group.heap_bytes()
            + self.candidates * size_of::<Edge<WORDS>>()
            + rows(self.group.seekers) * size_of::<(Seeker<WORDS>, usize)>()
            + rows(self.group.seekers.other()) * size_of::<(Target<WORDS>, Member)>()
            + self.moves.as_ref().map_or(0, Moves::heap_bytes)
            + self.frontier.capacity() * size_of::<(Wide<WORDS>, u32, Member)>()
    }
}
