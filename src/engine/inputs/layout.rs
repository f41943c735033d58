//! The columns that one side's rows carry on their way through the join.
//!
//! Those that are gathered later come first, and only they go into the row store.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Field, Schema, SchemaRef};
use datafusion::common::Result;

use crate::columnar::{Packer, SortColumns};
use crate::definition::{Origin, PairExpr, ROW_NUMBER, TypedJoin, is_hidden};
use crate::spec::{PerSide, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ColumnRole {
    /// The input's own column at this place.
    Input(usize),
    /// One of the keys' parts.
    Key(usize),
    /// The time in ticks; NULL if it has none.
    Tick,
    /// The tick at which a range or a version ends; NULL if it does not.
    End,
    /// For a row of A under calendar bounds: the earliest and the latest time of a partner, as ticks in 128 bits.
    Earliest,
    Latest,
    /// What the rows are put in order by. In time order it is the tick, except that a row which
    /// cannot match gets one that fixes its place in the output.
    Order,
    /// Why the row cannot match, if it cannot.
    Exclusion,
}

/// What is asked of a join besides its output.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    pub pair_filter: Option<&'a PairExpr>,
    pub condition: Option<&'a PairExpr>,
    pub rank: Option<&'a PairExpr>,
    /// Late and overflowed rows, with all their columns.
    pub late_rows: bool,
    /// The gap of every pair.
    pub gaps: bool,
    /// Whether the default policy has been hasty.
    pub haste: bool,
    /// The rows that it holds, with all their columns, for a checkpoint.
    pub held_rows: bool,
}

/// The input's own columns, for the rows that are handed over whole.
#[derive(Debug)]
pub(crate) struct WholeRows {
    pub schema: SchemaRef,
    pub columns: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) roles: Vec<ColumnRole>,
    places: HashMap<ColumnRole, usize>,
    /// For each dictionary column, which travels unpacked.
    packers: Vec<Option<Packer>>,
    /// How many of the columns are stored.
    pub(crate) stored: usize,
    pub(crate) whole_rows: Option<WholeRows>,
    pub(crate) input: SchemaRef,
    pub schema: SchemaRef,
    pub sort: SortColumns,
}

impl Layout {
    pub fn of_both(
        join: &TypedJoin,
        inputs: PerSide<&Schema>,
        extras: Extras,
    ) -> PerSide<Arc<Self>> {
        PerSide::from_fn(|side| Arc::new(Self::new(side, join, inputs[side], extras)))
    }

    fn new(side: Side, join: &TypedJoin, input: &Schema, extras: Extras) -> Self {
        let whole_rows = extras.late_rows.then(|| {
            let columns = 0..input.fields().len();
            let columns: Vec<_> = columns
                .filter(|index| !is_hidden(input.field(*index).name()))
                .collect();
            let fields: Vec<_> = columns
                .iter()
                .map(|index| Arc::clone(&input.fields()[*index]))
                .collect();
            WholeRows {
                schema: Arc::new(Schema::new(fields)),
                columns,
            }
        });

        let (mut roles, mut places) = (Vec::new(), HashMap::new());
        let mut place = |role: ColumnRole| {
            *places.entry(role).or_insert_with(|| {
                roles.push(role);
                roles.len() - 1
            })
        };
        let whole = whole_rows
            .iter()
            .flat_map(|whole| &whole.columns)
            .copied()
            .chain((0..input.fields().len()).filter(|_| extras.held_rows))
            .map(ColumnRole::Input);
        let stored = gathered(side, join, extras)
            .chain(whole)
            .map(|role| place(role) + 1)
            .max()
            .unwrap_or(0);

        let keys = (0..join.key_parts.len()).map(ColumnRole::Key);
        let own_tick = (!join.spec.is_in_time_order()).then_some(ColumnRole::Tick);
        let end = join.ends[side].as_ref().map(|_| ColumnRole::End);
        keys.chain(own_tick)
            .chain(end)
            .chain([ColumnRole::Exclusion])
            .for_each(|role| _ = place(role));
        let tie = input
            .index_of(ROW_NUMBER)
            .ok()
            .map(|index| place(ColumnRole::Input(index)));
        let sort = SortColumns {
            order: place(ColumnRole::Order),
            tie,
        };

        let type_of = |role: &ColumnRole| match role {
            ColumnRole::Input(index) => input.field(*index).data_type().clone(),
            ColumnRole::Key(index) => join.key_parts[*index].data_type.clone(),
            ColumnRole::Tick | ColumnRole::End | ColumnRole::Order => DataType::Int64,
            ColumnRole::Earliest | ColumnRole::Latest => Decimal128Type::DATA_TYPE,
            ColumnRole::Exclusion => DataType::UInt8,
        };
        let packers: Vec<_> = roles
            .iter()
            .map(|role| Packer::of(&type_of(role)))
            .collect();
        let field = |(role, packer): (&ColumnRole, &Option<Packer>)| {
            let data_type = packer
                .as_ref()
                .map_or_else(|| type_of(role), |packer| packer.plain.clone());
            Field::new(format!("{role:?}"), data_type, true)
        };
        let schema = Arc::new(Schema::new(
            roles.iter().zip(&packers).map(field).collect::<Vec<_>>(),
        ));
        Self {
            roles,
            places,
            packers,
            stored,
            whole_rows,
            input: Arc::new(input.clone()),
            schema,
            sort,
        }
    }

    pub fn has_dictionaries(&self) -> bool {
        self.packers[..self.stored].iter().any(Option::is_some)
    }

    /// The place of a column that the layout was built to hold.
    pub(crate) fn place(&self, role: ColumnRole) -> usize {
        self.places[&role]
    }

    /// An input's column as it travels.
    pub(crate) fn unpacked(&self, place: usize, column: ArrayRef) -> Result<ArrayRef> {
        self.packers[place]
            .as_ref()
            .map_or(Ok(Arc::clone(&column)), |packer| packer.unpack(&column))
    }

    /// Gathered values in the type that the input had.
    pub(crate) fn packed(&self, role: ColumnRole, values: ArrayRef) -> Result<ArrayRef> {
        self.packers[self.place(role)]
            .as_ref()
            .map_or(Ok(Arc::clone(&values)), |packer| packer.pack(&values))
    }

    pub(crate) fn stored_types(&self) -> Vec<DataType> {
        self.schema.fields()[..self.stored]
            .iter()
            .map(|field| field.data_type().clone())
            .collect()
    }
}

/// The columns of `side` that the output shows, or that expressions read.
fn gathered<'a>(
    side: Side,
    join: &'a TypedJoin,
    extras: Extras<'a>,
) -> impl Iterator<Item = ColumnRole> {
    let stands_alone = side == Side::A || join.spec.how.keeps_single(Side::B);
    let shown = join
        .columns
        .iter()
        .filter_map(move |column| match (column.origin, side) {
            (Origin::A(index), Side::A) | (Origin::B(index), Side::B) => {
                Some(ColumnRole::Input(index))
            }
            (Origin::Key { index, .. }, _) if stands_alone => {
                Some(match join.key_parts[index].is_cleaned() {
                    true => ColumnRole::Input(join.inputs[side].keys[index].column),
                    false => ColumnRole::Key(index),
                })
            }
            (Origin::WindowStart | Origin::WindowEnd, _) if stands_alone => Some(ColumnRole::Tick),
            (Origin::Gap | Origin::Interpolated(_), _) => Some(ColumnRole::Tick),
            _ => None,
        });
    let tested = [extras.pair_filter, extras.condition, extras.rank]
        .into_iter()
        .flatten()
        .flat_map(|expr| &expr.columns)
        .chain(
            join.aggregation
                .iter()
                .flat_map(|aggregation| &aggregation.columns),
        );
    let tested = tested
        .filter(move |column| column.side == side)
        .map(|column| ColumnRole::Input(column.index));
    let interpolated = join.inputs[side].interpolated.iter();
    let version_end = PerSide::new(ColumnRole::Tick, ColumnRole::End)[side];
    let reads_ranges = (join.tests_calendar_bounds() && side == Side::B)
        || join.columns.iter().any(|own| own.origin == Origin::Overlap)
        || (join.aggregation.as_ref()).is_some_and(|own| own.reads_overlap() || own.weighs_time());
    let end = join.ends[side].as_ref().map(|_| ColumnRole::End);
    let range = [ColumnRole::Tick].into_iter().chain(end);
    let partner_times = [ColumnRole::Earliest, ColumnRole::Latest].into_iter();
    shown
        .chain(tested)
        .chain(interpolated.map(|role| ColumnRole::Input(role.column)))
        .chain(range.filter(move |_| reads_ranges))
        .chain(partner_times.filter(move |_| join.tests_calendar_bounds() && side == Side::A))
        .chain(join.spec.ends_versions().then_some(version_end))
        .chain(extras.gaps.then_some(ColumnRole::Tick))
}
