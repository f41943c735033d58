//! Joins the compared columns and the rows' positions.
//!
//! The result says, for each output row, which row of each frame it is made from. The Python package then takes those
//! rows with pandas or Polars. Only computed columns, such as the gap, come back as values.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::execution::TaskContext;

use super::as_of::AsOf;
use super::input::{Frame, Numbered};
use super::positions::Positions;
use super::row_order::run_in_order;
use crate::columnar::{batch_of, int_values};
use crate::definition::{InputNames, JoinDefinition, Origin, OutputColumn, Scope, TypedJoin};
use crate::engine::{Diagnosis, LateRows};
use crate::error::lock;
use crate::exec::{CountGaps, JoinCounts, OperatorConfig, TimeJoinExec};
use crate::expression::{Functions, ValueRules};
use crate::spec::{JoinKind, JoinOptions, PerSide, Side, Status};

/// Where a column of the result comes from.
pub enum Source {
    /// A column of a frame.
    Frame {
        /// Whose frame.
        side: Side,
        /// The place in it.
        place: usize,
    },
    /// A key.
    Key {
        /// Its place in A.
        in_a: usize,
        /// Its place in B.
        in_b: usize,
        /// Its place among the computed columns, or `None` if the values of A's column will do.
        values: Option<usize>,
    },
    /// The computed column at this place.
    Computed(usize),
}

/// Rows that were late, or overflowed.
pub struct LatePositions {
    /// Whose rows they are.
    pub side: Side,
    /// Which of the two happened.
    pub reason: Status,
    /// Their places in the frame.
    pub positions: Vec<i64>,
}

/// A join's result.
pub struct Joined {
    /// Each with its name.
    pub columns: Vec<(String, Source)>,
    /// Of each frame.
    pub rows: [usize; 2],
    /// For each of its rows, the row of A and the row of B. B's are empty if the join returns only A.
    pub positions: [Positions; 2],
    /// What the join has computed, in one batch or more.
    pub computed: Vec<RecordBatch>,
    /// The rows by status.
    pub counts: JoinCounts,
    /// Empty unless it was asked for.
    pub late: Vec<LatePositions>,
    /// If both inputs have rows and none matched: why, as far as can be told.
    pub cause_of_no_match: Option<String>,
}

pub(crate) struct Settings {
    /// The zone of the run.
    pub timezone: Option<String>,
    pub keeps_late: bool,
    pub has_one_thread: bool,
    pub context: Arc<TaskContext>,
}

/// What either way of joining gives.
struct Ran {
    positions: [Positions; 2],
    computed: Vec<RecordBatch>,
    counts: JoinCounts,
    late: Vec<LatePositions>,
    operator: Option<TimeJoinExec>,
}

/// Joins two frames, and also returns the operator if one has run. It needs a Tokio runtime.
///
/// # Errors
///
/// If the options do not fit the join or the frames' columns, or if the join fails on their values.
pub(crate) async fn join(
    kind: JoinKind,
    options: JoinOptions,
    frames: PerSide<Frame>,
    settings: Settings,
) -> Result<(Joined, Option<TimeJoinExec>)> {
    let names = frames.each_ref().map(|frame| InputNames {
        columns: frame.names.iter().map(String::as_str).collect(),
        table: None,
    });
    let whole = JoinDefinition::new(kind, options, &names)?.with_rules(ValueRules {
        timezone: settings.timezone.clone(),
        ..ValueRules::default()
    });
    let inputs = frames.each_ref().map(Numbered::of);
    let (definition, typed) = narrowed(&whole, &inputs)?;
    let computed_origins = Vec::from_iter(definition.columns.iter().map(|column| column.origin));

    // The walk takes every row, and keeps no histogram.
    let is_whole = Side::BOTH
        .into_iter()
        .all(|side| inputs[side].rows == frames[side].rows);
    let counts_gaps = settings
        .context
        .session_config()
        .get_extension::<CountGaps>()
        .is_some();
    let as_of = AsOf::of(&typed, &computed_origins).filter(|_| is_whole && !counts_gaps);
    let walked = as_of.map(|as_of| as_of.run(&typed, &inputs, !settings.has_one_thread));
    let Ran {
        positions,
        computed,
        counts,
        late,
        operator,
    } = match walked.transpose()?.flatten() {
        Some((positions, counts)) => Ran {
            computed: vec![batch_of(
                &Arc::new(Schema::empty()),
                [].into_iter(),
                positions[0].count(),
            )?],
            positions,
            counts,
            late: Vec::new(),
            operator: None,
        },
        None => {
            let definition = with_known_order(definition, &typed, &inputs);
            run_operator(
                definition,
                names.map(|names| names.columns),
                &inputs,
                frames.a.rows,
                settings,
            )
            .await?
        }
    };

    // `narrowed` puts the computed columns last, in the order that they have in the result.
    let origins = &computed_origins[computed_origins.len() - computed[0].num_columns()..];
    let place_of = |wanted: Origin| {
        let is_same = |origin: &Origin| match (origin, wanted) {
            (Origin::Key { index, .. }, Origin::Key { index: other, .. }) => *index == other,
            _ => *origin == wanted,
        };
        origins.iter().position(is_same)
    };
    let columns = whole
        .columns
        .into_iter()
        .filter_map(|OutputColumn { name, origin }| {
            let source = match origin {
                Origin::A(place) => Source::Frame {
                    side: Side::A,
                    place,
                },
                Origin::B(place) => Source::Frame {
                    side: Side::B,
                    place,
                },
                Origin::Key { index, shown } => Source::Key {
                    in_a: shown,
                    in_b: whole.inputs.b.keys[index].column,
                    values: place_of(origin),
                },
                _ => Source::Computed(place_of(origin)?),
            };
            Some((name, source))
        });

    let has_no_match = counts.a.matched == 0 && inputs.iter().all(|input| input.rows > 0);
    let cause_of_no_match = has_no_match
        .then(|| likely_cause(typed, &inputs))
        .transpose()?;
    let joined = Joined {
        columns: columns.collect(),
        rows: [frames.a.rows, frames.b.rows],
        positions,
        computed,
        counts,
        late,
        cause_of_no_match,
    };
    Ok((joined, operator))
}

/// `names` are those of all columns, which the SQL in an option may mention.
async fn run_operator(
    definition: JoinDefinition,
    names: PerSide<Vec<&str>>,
    inputs: &PerSide<Numbered>,
    rows_of_a: usize,
    settings: Settings,
) -> Result<Ran> {
    let late = Arc::new(Mutex::new(Vec::new()));
    let schemas = inputs.each_ref().map(|input| input.schema.as_ref());
    let scope = Scope::new(&definition, schemas).with_names(names);
    let config = OperatorConfig::planned(definition.clone(), &scope, Functions::BuiltIn)?;
    let mut join = TimeJoinExec::from_config(inputs.each_ref().try_map(Numbered::scan)?, config)?;
    if settings.keeps_late {
        let late = Arc::clone(&late);
        join = join.with_late_handler(move |LateRows { side, reason, rows }| {
            let positions = int_values(&rows, rows.num_columns() - 1).to_vec();
            lock(&late).push(LatePositions {
                side,
                reason,
                positions,
            });
            Ok(())
        });
    }
    let (positions, computed) = run_in_order(&join, rows_of_a, settings.context).await?;
    let late = std::mem::take(&mut *lock(&late));
    Ok(Ran {
        positions,
        computed,
        counts: join.counts(),
        late,
        operator: Some(join),
    })
}

/// Promises `sorted` for each side that is, which saves the operator its sort.
fn with_known_order(
    mut definition: JoinDefinition,
    typed: &TypedJoin,
    inputs: &PerSide<Numbered>,
) -> JoinDefinition {
    for side in Side::BOTH {
        let may_be_sorted =
            typed.spec.is_in_time_order() && typed.spec.sides[side].lateness.is_none();
        if may_be_sorted && inputs[side].ascends(typed.inputs[side].time.column, side, &typed.scale)
        {
            definition.options = definition.options.set(&side.option("sorted"), ["true"]);
        }
    }
    definition
}

/// The same join of the numbered inputs. It returns the positions, and then what must be computed. Its typed form has no
/// columns.
fn narrowed(
    whole: &JoinDefinition,
    inputs: &PerSide<Numbered>,
) -> Result<(JoinDefinition, TypedJoin)> {
    let schemas = inputs.each_ref().map(|input| input.schema.as_ref());
    let mut narrow = JoinDefinition::without_output(
        whole.kind,
        whole.options.clone(),
        &schemas.map(InputNames::of),
    )?
    .with_rules(whole.rules.clone());
    let typed = TypedJoin::new(&narrow, schemas)?;
    let TypedJoin {
        spec, key_parts, ..
    } = &typed;

    let sides = Side::BOTH
        .into_iter()
        .filter(|side| *side == Side::A || !spec.shows_only_a());
    let positions = sides.map(|side| Origin::column(side, schemas[side].fields().len() - 1));
    let computed = whole
        .columns
        .iter()
        .filter_map(|column| match column.origin {
            Origin::A(_) | Origin::B(_) => None,
            Origin::Key { index, .. } => {
                let shown = narrow.inputs.a.keys[index].column;
                let own = schemas.a.field(shown).data_type();
                let common = &key_parts[index].data_type;
                let is_as_in_a = !spec.how.keeps_single(Side::B)
                    && (own == common || (own.is_string() && common.is_string()));
                (!is_as_in_a).then_some(Origin::Key { index, shown })
            }
            other => Some(other),
        });
    let columns = positions.chain(computed).enumerate();
    narrow.columns = columns
        .map(|(place, origin)| OutputColumn {
            name: place.to_string(),
            origin,
        })
        .collect();
    Ok((narrow, typed))
}

fn likely_cause(join: TypedJoin, inputs: &PerSide<Numbered>) -> Result<String> {
    let mut diagnosis = Diagnosis::new(Arc::new(join));
    for (side, input) in Side::BOTH.into_iter().zip(inputs.iter()) {
        input
            .batches()
            .try_for_each(|batch| diagnosis.see(side, &batch?))?;
    }
    Ok(diagnosis.likely_cause("`timezone`").unwrap_or_default())
}
