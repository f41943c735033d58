//! The backward as-of join of two sorted frames, which is what users of `merge_asof` ask for.
//!
//! The operator must hold rows until they can be given out, and then gather them. Here every row has its place already,
//! and the answer for a row of A is just a position in B. So one walk over both sides is enough, in which each key
//! remembers its newest version. A second thread looks the keys up ahead of that walk.
//!
//! Any other join of frames goes through the operator, and a test holds the two to the same result.

use std::hint::select_unpredictable;
use std::sync::mpsc::{self, Sender};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::ScalarBuffer;
use datafusion::common::Result;

use super::input::{BATCH_ROWS, Numbered};
use super::positions::{ABSENT, Positions};
use crate::columnar::{KeyHasher, KeyIds};
use crate::definition::{Origin, TypedJoin};
use crate::exec::{JoinCounts, SideCounts};
use crate::joiner::KeyId;
use crate::spec::{Direction, How, PerSide, RuleSpec, Side};

/// The places in the table of versions for rows without a key. Those of A read one that is never written, and those of
/// B write one that is never read.
const NO_KEY: PerSide<KeyId> = PerSide { a: 0, b: 1 };
const FIRST_KEY: KeyId = 2;

/// A join that can be done in one walk.
#[derive(Clone, Copy)]
pub(super) struct AsOf {
    is_strict: bool,
    tolerance: u64,
    keeps_unmatched: bool,
}

/// One batch of a side.
struct Block {
    ticks: ScalarBuffer<i64>,
    /// Places in the table of versions.
    keys: Vec<KeyId>,
    /// All of those are below this.
    key_limit: usize,
}

impl Block {
    fn if_ascending(self) -> Option<Self> {
        self.ticks.is_sorted().then_some(self)
    }
}

struct Found {
    /// For each row of A, the position of its version.
    versions: Vec<i64>,
    /// For no version, and then for each row of B.
    is_used: Vec<bool>,
    pairs: usize,
}

#[derive(Clone, Copy)]
struct Version {
    position: i64,
    tick: i64,
}

impl AsOf {
    /// `columns` are those that the join must give: the positions, and then whatever is computed.
    pub fn of(join: &TypedJoin, columns: &[Origin]) -> Option<Self> {
        let (
            spec,
            RuleSpec::Temporal {
                direction: Direction::Backward,
                strict,
                tolerance,
            },
        ) = (&join.spec, join.rule)
        else {
            return None;
        };
        let is_plain = spec.condition.is_none()
            && join.calendar_bounds.is_none()
            && join.inputs.b.valid_to.is_none()
            && join.inputs.b.deleted.is_none()
            && matches!(spec.how, How::Inner | How::Left)
            && spec.sides.iter().all(|side| side.lateness.is_none())
            && matches!(columns, [Origin::A(_), Origin::B(_)]);
        is_plain.then(|| Self {
            is_strict: strict,
            tolerance: tolerance
                .and_then(|ticks| ticks.try_into().ok())
                .unwrap_or(u64::MAX),
            keeps_unmatched: spec.how == How::Left,
        })
    }

    /// The rows of the result in each frame. `None` unless the times of both ascend, and have no NULL. It blocks.
    pub fn run(
        self,
        join: &TypedJoin,
        inputs: &PerSide<Numbered>,
        in_two_threads: bool,
    ) -> Result<Option<([Positions; 2], JoinCounts)>> {
        let ((to_a, a), (to_b, b)) = (mpsc::channel(), mpsc::channel());
        let rows = inputs.each_ref().map(|input| input.rows);
        let look_up = || send_blocks(join, inputs, PerSide::new(to_a, to_b));
        let walk = || self.walk(a.into_iter(), b.into_iter(), rows);
        let (invalid, found) = match in_two_threads && rows.a.min(rows.b) > BATCH_ROWS {
            true => std::thread::scope(|scope| {
                let (looking_up, found) = (scope.spawn(look_up), walk());
                (
                    looking_up
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                    found,
                )
            }),
            false => (look_up(), walk()),
        };
        let Some((invalid, found)) = invalid?.zip(found) else {
            return Ok(None);
        };

        let used = found.is_used[1..]
            .iter()
            .filter(|is_used| **is_used)
            .count();
        let (pairs, matched) = (found.pairs, PerSide::new(found.pairs, used));
        let PerSide { a, b } = PerSide::from_fn(|side| SideCounts {
            rows: rows[side],
            invalid: invalid[side],
            matched: matched[side],
            unmatched: rows[side] - invalid[side] - matched[side],
            ..SideCounts::default()
        });
        Ok(Some((
            self.positions(found),
            JoinCounts {
                pairs,
                a,
                b,
                ..JoinCounts::default()
            },
        )))
    }

    /// `None` if the ticks within a block fall. It is this thread that checks, since it needs them in its cache anyway.
    fn walk(
        self,
        a: impl Iterator<Item = Block>,
        b: impl Iterator<Item = Block>,
        rows: PerSide<usize>,
    ) -> Option<Found> {
        let none = Version {
            position: ABSENT,
            tick: 0,
        };
        let mut found = Found {
            versions: Vec::with_capacity(rows.a),
            is_used: vec![false; rows.b + 1],
            pairs: 0,
        };
        let merge = if self.is_strict {
            Self::merge::<true>
        } else {
            Self::merge::<false>
        };
        let mut b = b.map(Block::if_ascending);
        let (mut newest, mut versions, mut start, mut next) = (Vec::new(), b.next(), 0, 0);
        for block in a {
            let (block, answered, mut row) = (block.if_ascending()?, found.versions.len(), 0);
            found.versions.resize(answered + block.keys.len(), ABSENT);
            let answers = &mut found.versions[answered..];
            newest.resize(newest.len().max(block.key_limit), none);
            while let Some(own) = versions.as_ref().filter(|_| row < answers.len()) {
                let own = own.as_ref()?;
                newest.resize(newest.len().max(own.key_limit), none);
                (row, next) = merge(self, &block, own, (row, next), start, &mut newest, answers);
                if next == own.keys.len() {
                    (start, next, versions) = (start + next as i64, 0, b.next());
                }
            }
            for row in row..answers.len() {
                answers[row] = self.answer(newest[block.keys[row] as usize], block.ticks[row]);
            }
            found.pairs += answers.iter().filter(|version| **version != ABSENT).count();
            answers
                .iter()
                .for_each(|version| found.is_used[(version - ABSENT) as usize] = true);
        }
        // A row of B that no row of A has reached may still belong further up.
        versions
            .into_iter()
            .chain(b)
            .all(|block| block.is_some())
            .then_some(found)
    }

    /// Goes on from these rows until one of the two blocks ends. `start` is the position of B's.
    ///
    /// Which side comes next is a coin flip, so it takes no branch on that. A row of A is answered again at each step,
    /// and the last answer stands.
    #[inline(never)]
    fn merge<const IS_STRICT: bool>(
        self,
        a: &Block,
        b: &Block,
        (mut row, mut next): (usize, usize),
        start: i64,
        newest: &mut [Version],
        answers: &mut [i64],
    ) -> (usize, usize) {
        let (a_ticks, a_keys) = (&a.ticks[..answers.len()], &a.keys[..answers.len()]);
        let (b_ticks, b_keys) = (&b.ticks[..b.keys.len()], &b.keys[..]);
        let mut step = |row: usize, next: usize, asked: i64, tick: i64| {
            let is_b = if IS_STRICT {
                tick < asked
            } else {
                tick <= asked
            };
            answers[row] = self.answer(newest[a_keys[row] as usize], asked);
            let position = start + next as i64;
            newest[select_unpredictable(is_b, b_keys[next], NO_KEY.b) as usize] =
                Version { position, tick };
            is_b
        };

        // Both next ticks are read before it is known which is needed, so that no step waits for a read.
        let (mut asked, mut tick) = (a_ticks[row], b_ticks[next]);
        while row + 1 < a_ticks.len() && next + 1 < b_ticks.len() {
            let (next_asked, next_tick) = (a_ticks[row + 1], b_ticks[next + 1]);
            let is_b = step(row, next, asked, tick);
            (row, asked) = (
                row + usize::from(!is_b),
                select_unpredictable(is_b, asked, next_asked),
            );
            (next, tick) = (
                next + usize::from(is_b),
                select_unpredictable(is_b, next_tick, tick),
            );
        }
        while row < a_ticks.len() && next < b_ticks.len() {
            let is_b = step(row, next, a_ticks[row], b_ticks[next]);
            (row, next) = (row + usize::from(!is_b), next + usize::from(is_b));
        }
        (row, next)
    }

    #[inline(always)]
    fn answer(self, version: Version, asked: i64) -> i64 {
        let holds = asked.wrapping_sub(version.tick) as u64 <= self.tolerance;
        select_unpredictable(holds, version.position, ABSENT)
    }

    fn positions(
        self,
        Found {
            mut versions,
            pairs,
            ..
        }: Found,
    ) -> [Positions; 2] {
        if self.keeps_unmatched || pairs == versions.len() {
            return [Positions::First(versions.len()), Positions::of(versions)];
        }
        let mut rows = Vec::with_capacity(pairs);
        rows.extend(
            (0..)
                .zip(&versions)
                .filter(|(_, version)| **version != ABSENT)
                .map(|(row, _)| row),
        );
        versions.retain(|version| *version != ABSENT);
        [rows, versions].map(Positions::of)
    }
}

/// Sends the blocks in about the order in which the walk needs them. Returns each side's rows without a key, or
/// `None` if a time is NULL, a block starts before the last one's end, or the walk has given up.
fn send_blocks(
    join: &TypedJoin,
    inputs: &PerSide<Numbered>,
    senders: PerSide<Sender<Block>>,
) -> Result<Option<PerSide<usize>>> {
    let (mut ids, mut invalid) = (KeyIds::default(), PerSide::both(0));
    let (mut batches, mut reached) = (
        inputs.each_ref().map(Numbered::compared),
        PerSide::both(None),
    );
    loop {
        let behind = if reached.a <= reached.b {
            Side::A
        } else {
            Side::B
        };
        let mut next = [behind, behind.other()]
            .into_iter()
            .filter_map(|side| Some((side, batches[side].next()?)));
        let Some((side, batch)) = next.next() else {
            return Ok(Some(invalid));
        };
        let block = block_of(&batch?, side, join, &mut ids, &mut invalid[side])?;
        let Some(block) = block.filter(|block| reached[side] <= block.ticks.first().copied())
        else {
            return Ok(None);
        };
        reached[side] = block.ticks.last().copied();
        if senders[side].send(block).is_err() {
            return Ok(None);
        }
    }
}

fn block_of(
    batch: &RecordBatch,
    side: Side,
    join: &TypedJoin,
    ids: &mut KeyIds,
    invalid: &mut usize,
) -> Result<Option<Block>> {
    let (roles, parts) = (&join.inputs[side], &join.key_parts);
    let ticks = join
        .scale
        .ticks(join.scale.column(side), batch.column(roles.time.column))?;
    if ticks.null_count() > 0 {
        return Ok(None);
    }
    let values = parts
        .iter()
        .map(|part| part.values(side, batch.column(roles.keys[part.key].column)));
    let values = values.collect::<Result<Vec<ArrayRef>>>()?;

    let mut keys = Vec::with_capacity(batch.num_rows());
    match &values[..] {
        [] => keys.resize(batch.num_rows(), 0),
        _ if KeyHasher::must_encode(parts) => {
            ids.assign(&KeyHasher::encode(&values)?, &mut keys)?
        }
        [only, ..] => ids.assign(only, &mut keys)?,
    }
    keys.iter_mut().for_each(|key| *key += FIRST_KEY);
    for (part, values) in parts.iter().zip(&values) {
        let lacking = part.lacking(values)?.map(|has_key| !has_key.inner());
        for row in lacking.iter().flat_map(|rows| rows.set_indices()) {
            *invalid +=
                usize::from(std::mem::replace(&mut keys[row], NO_KEY[side]) != NO_KEY[side]);
        }
    }
    Ok(Some(Block {
        ticks: ticks.into_parts().1,
        keys,
        key_limit: ids.limit() + FIRST_KEY as usize,
    }))
}
