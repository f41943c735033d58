//! Judges a matching for `optimal`. Several can be the best, so the model does not name one.

use std::collections::HashMap;

use super::model::Case;

/// One unit of an aim outweighs any sum of the next, for the times and ranks of the tests.
const AIM: i128 = 1 << 28;
const SPREAD: i128 = AIM.pow(3);

impl Case {
    fn capacity(&self, side: usize) -> usize {
        let own = self.criteria.capacity.filter(|(own, _)| *own == side);
        own.map_or(1, |(_, partners)| partners)
    }

    /// Each with what it adds to the cost of a matching. That is far below zero, so more pairs are always better.
    fn costs_of_candidates(&self) -> HashMap<(usize, usize), i128> {
        let rows_of_b = self.usable(1);
        let all = self
            .usable(0)
            .into_iter()
            .flat_map(|a| rows_of_b.iter().map(move |b| ((0, a), (1, *b))));
        let with_cost = |(a, b): ((usize, usize), (usize, usize))| {
            let rank = self.rank(a, b).map_or(AIM, i128::from);
            (
                (a.1, b.1),
                -AIM.pow(4) + rank * AIM + (self.time(b) - self.time(a)).abs(),
            )
        };
        all.filter(|(a, b)| self.is_pair(*a, *b))
            .map(with_cost)
            .collect()
    }

    /// How many partners each row has. It panics unless the pairs are different candidates, within the capacities.
    fn partners_in(&self, pairs: &[(usize, usize)]) -> [Vec<usize>; 2] {
        let mut partners = self.sides.each_ref().map(|rows| vec![0; rows.len()]);
        let mut unused = self.costs_of_candidates();
        for &(a, b) in pairs {
            assert!(unused.remove(&(a, b)).is_some(), "{a} and {b} cannot pair");
            partners[0][a] += 1;
            partners[1][b] += 1;
            assert!(partners[0][a] <= self.capacity(0) && partners[1][b] <= self.capacity(1));
        }
        partners
    }

    /// By trying every set of candidates, so only for a few rows.
    pub fn is_best_of_all(&self, pairs: &[(usize, usize)]) -> bool {
        let costs = self.costs_of_candidates();
        let spread = self
            .partners_in(pairs)
            .concat()
            .into_iter()
            .flat_map(|partners| 0..partners as i128);
        let cost =
            spread.sum::<i128>() * SPREAD + pairs.iter().map(|pair| costs[pair]).sum::<i128>();
        cost == self.least_cost(&Vec::from_iter(costs), &mut self.partners_in(&[]))
    }

    fn least_cost(
        &self,
        candidates: &[((usize, usize), i128)],
        partners: &mut [Vec<usize>; 2],
    ) -> i128 {
        let Some((&((a, b), cost), rest)) = candidates.split_first() else {
            return 0;
        };
        let (without, had) = (
            self.least_cost(rest, partners),
            [partners[0][a], partners[1][b]],
        );
        if had[0] == self.capacity(0) || had[1] == self.capacity(1) {
            return without;
        }
        (partners[0][a], partners[1][b]) = (had[0] + 1, had[1] + 1);
        let with = cost + (had[0] + had[1]) as i128 * SPREAD + self.least_cost(rest, partners);
        [partners[0][a], partners[1][b]] = had;
        with.min(without)
    }

    /// A matching is a flow, and a flow is the cheapest unless some cycle of changes makes it cheaper.
    pub fn cannot_be_improved(&self, pairs: &[(usize, usize)]) -> bool {
        let node = |side: usize, row: usize| 1 + 2 * row + side;
        let mut changes = Vec::new();
        for ((a, b), cost) in self.costs_of_candidates() {
            changes.push(match pairs.contains(&(a, b)) {
                true => (node(1, b), node(0, a), -cost),
                false => (node(0, a), node(1, b), cost),
            });
        }
        // Node 0 gives the rows of A their partners, and takes those of B's.
        for (side, partners) in self.partners_in(pairs).into_iter().enumerate() {
            for (row, count) in partners.into_iter().enumerate() {
                let (from, to) = [(0, node(0, row)), (node(1, row), 0)][side];
                changes.extend((count < self.capacity(side)).then_some((
                    from,
                    to,
                    count as i128 * SPREAD,
                )));
                changes.extend((count > 0).then_some((to, from, (1 - count as i128) * SPREAD)));
            }
        }

        let mut distances = vec![0; node(1, self.sides[0].len().max(self.sides[1].len()))];
        (0..=distances.len()).any(|_| {
            let before = distances.clone();
            for &(from, to, cost) in &changes {
                distances[to] = distances[to].min(distances[from] + cost);
            }
            distances == before
        })
    }
}
