//! The engine against the brute-force model, with no runtime.
//!
//! The inputs are cut into pushes at random places, and the thresholds are so low that a few rows are swept and spilled.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use fastrand::Rng;

use super::*;
use crate::columnar::int_values;
use crate::definition::{Criteria, InputNames, JoinDefinition, Scope, TypedJoin};
use crate::expression::Functions;
use crate::spec::{PerSide, Side, Status};
use crate::support::model::{self, Case, Sequence};
use crate::support::model_batches::{batch, outputs, slices, sorted};
use crate::support::random::{calendar_case, case, pick, ranges_case};

/// All rows of a side, prepared in small batches and put in order.
fn prepared(
    case: &Case,
    join: &Arc<TypedJoin>,
    engine: &Engine,
    side: Side,
    rows: &RecordBatch,
) -> RecordBatch {
    let method = match (case.rule, case.lateness) {
        (
            model::Rule::Window {
                sequence: Sequence::Stream,
                ..
            },
            _,
        ) => OrderMethod::AsItComes,
        (_, Some(lateness)) => OrderMethod::Reorder(lateness.into()),
        _ => OrderMethod::Sort,
    };
    let layout = &engine.layouts()[side];
    let mut preparer = Preparer::new(Arc::clone(join), Arc::clone(layout), side, method);
    let batches = slices(rows, 7)
        .into_iter()
        .map(|rows| preparer.prepare(&rows).unwrap());
    let in_order = layout.sort.sort(batches.collect()).unwrap();
    arrow::compute::concat_batches(&layout.schema, &in_order).unwrap()
}

#[derive(Default)]
struct Seen {
    /// Gathered only at the end, long after the engine has moved on.
    decided: Vec<DecidedRows>,
    set_aside: Arc<Mutex<HashSet<(usize, usize)>>>,
    statuses: PerSide<ByStatus<usize>>,
    spilled_rows: usize,
}

impl Seen {
    fn drain(&mut self, engine: &mut Engine) {
        let set_aside = Arc::clone(&self.set_aside);
        let handler = move |late: LateRows| {
            let numbers = late.rows.column(5).as_primitive::<Int64Type>().values();
            let side = usize::from(late.side == Side::B);
            set_aside
                .lock()
                .unwrap()
                .extend(numbers.iter().map(|row| (side, *row as usize)));
            Ok(())
        };
        loop {
            match engine.next_output().unwrap() {
                Output::Rows(rows) => self.decided.push(rows),
                Output::SetAside(rows) => rows.hand_to(&handler).unwrap(),
                Output::Working => {}
                Output::NeedsRoom => engine.make_room().unwrap(),
                Output::NeedsInput | Output::Done => break,
            }
        }
        if engine.tidy(0).unwrap() == Room::Short {
            engine.make_room().unwrap();
        }

        let tally = engine.take_tally();
        self.spilled_rows += tally.spilled.rows;
        for side in Side::BOTH {
            Status::EVERY
                .iter()
                .for_each(|status| self.statuses[side][*status] += tally.rows[side][*status]);
        }
    }
}

fn joined(case: &Case, rng: &mut Rng) -> Seen {
    let inputs = PerSide::new(batch(0, &case.sides[0]), batch(1, &case.sides[1]));
    let (schemas, (kind, options)) = (
        inputs.each_ref().map(|rows| &**rows.schema_ref()),
        case.options(),
    );
    let definition = JoinDefinition::new(kind, options, &schemas.map(InputNames::of)).unwrap();
    let join = Arc::new(TypedJoin::new(&definition, schemas).unwrap());
    let scope = Scope::new(&definition, schemas);
    let criteria = Criteria::plan(&join.spec, &scope, &mut Functions::BuiltIn).unwrap();
    let criteria = criteria
        .compile(&scope, &Functions::BuiltIn.config())
        .unwrap();
    let thresholds = Thresholds {
        sweep_bytes: 0,
        sweep_keys: 2,
        pool_bytes: pick(rng, &[1 << 10, 1 << 30]),
        ..Thresholds::default()
    };
    let mut engine = Engine::new(EngineConfig {
        join: Arc::clone(&join),
        inputs: schemas,
        extras: Extras {
            late_rows: true,
            condition: criteria.condition.as_ref(),
            rank: criteria.rank.as_ref(),
            ..Extras::default()
        },
        resources: Resources::new(Arc::default(), thresholds, 1),
        batch_size: pick(rng, &[1, 5, 8192]),
        is_live: rng.bool(),
    })
    .unwrap();

    let mut rest = PerSide::from_fn(|side| prepared(case, &join, &engine, side, &inputs[side]));
    let order = engine.layouts().each_ref().map(|layout| layout.sort.order);
    let mut cuts = sorted([int_values(&rest.a, order.a), int_values(&rest.b, order.b)].concat());
    cuts.retain(|_| rng.u8(0..8) == 0);

    let mut seen = Seen::default();
    for watermark in cuts.into_iter().chain([i64::MAX]) {
        let rows = PerSide::from_fn(|side| {
            let count =
                int_values(&rest[side], order[side]).partition_point(|order| *order <= watermark);
            let rows = rest[side].slice(0, count);
            rest[side] = rest[side].slice(count, rest[side].num_rows() - count);
            (count > 0).then(|| engine.hashed_keys(side).add_to(rows).unwrap())
        });
        engine.push(OrderedRows { rows, watermark }).unwrap();
        seen.drain(&mut engine);
    }
    engine.finish();
    seen.drain(&mut engine);
    seen
}

/// Returns whether it spilled.
fn check(case: &Case, rng: &mut Rng, seed: u64) -> bool {
    let (seen, expected) = (joined(case, rng), case.expected());

    let batches: Vec<_> = seen
        .decided
        .into_iter()
        .flat_map(|rows| rows.gather().unwrap())
        .collect();
    assert_eq!(
        sorted(outputs(&batches)),
        expected.rows(case.how),
        "seed {seed}"
    );
    assert_eq!(
        *seen.set_aside.lock().unwrap(),
        &expected.late | &expected.overflowed,
        "seed {seed}"
    );
    for (counted, statuses) in seen.statuses.iter().zip(&expected.statuses) {
        let count = |status: Status| {
            statuses
                .iter()
                .filter(|own| **own == status.to_string())
                .count()
        };
        assert_eq!(*counted, ByStatus::from_fn(count), "seed {seed}");
    }
    seen.spilled_rows > 0
}

#[test]
fn every_join_equals_the_model_wherever_its_input_is_cut() {
    let spills = (0..1000).filter(|seed| {
        let rng = &mut Rng::with_seed(*seed);
        check(&case(rng, seed % 4 == 0), rng, *seed)
    });
    assert!(spills.count() > 100);
}

#[test]
fn ranges_equal_the_model_wherever_their_input_is_cut() {
    let spills = (0..1000).filter(|seed| {
        let rng = &mut Rng::with_seed(*seed);
        check(&ranges_case(rng, seed % 4 == 0), rng, *seed)
    });
    assert!(spills.count() > 100);
}

#[test]
fn calendar_lengths_equal_the_model_in_every_join() {
    for seed in 0..700 {
        let rng = &mut Rng::with_seed(seed);
        check(&calendar_case(rng, seed % 4 == 0), rng, seed);
    }
}

#[test]
fn every_policy_and_how_chooses_among_candidates_as_the_model_does_even_from_disk() {
    let mut spilled = HashSet::new();
    for seed in 1000..2500 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = case(rng, seed % 4 == 0);
        case.add_criteria(rng);
        let (has_spilled, criteria) = (check(&case, rng, seed), case.criteria);
        if let (model::Rule::Window { policy, .. }, true) = (case.rule, has_spilled) {
            let given = [
                ("condition", criteria.one_in.is_some()),
                ("rank", criteria.is_ranked),
                ("candidates", criteria.counts),
                ("capacity", criteria.capacity.is_some()),
            ];
            spilled.extend(
                given
                    .into_iter()
                    .filter(|(_, is_given)| *is_given)
                    .map(|(option, _)| (option, policy, case.how)),
            );
        }
    }
    // Three policies and six forms; `rank` and a capacity have one policy, and `candidates` four forms.
    assert_eq!(spilled.len(), 3 * 6 + 2 * 6 + 3 * 4);
}
