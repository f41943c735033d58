//! The columns that one side's rows carry on their way through the operator.
//!
//! Those that are gathered later come first, and only they are retained.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;

use crate::columnar::{Packer, SortColumns};
use crate::definition::TypedJoin;
use crate::definition::{Origin, is_hidden};
use crate::exec::operator::OperatorConfig;
use crate::exec::row_order::number_rows::ROW_NUMBER;
use crate::spec::Side;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ColumnRole {
    Column(usize),
    /// One of the keys' parts.
    Key(usize),
    /// The time in ticks; NULL if it has none.
    Tick,
    /// The tick at which a version ends; NULL if it does not.
    End,
    /// What the rows are put in order by. In time order it is the tick, except that a row which
    /// cannot match gets one that fixes its place in the output.
    Order,
    /// Zero for a row that can match, else why it cannot.
    Fate,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub parts: Vec<ColumnRole>,
    places: HashMap<ColumnRole, usize>,
    /// For each part that is a dictionary column, which travels unpacked.
    packers: Vec<Option<Packer>>,
    pub retained: usize,
    pub schema: SchemaRef,
    pub sort: SortColumns,
    /// The input's own columns, and their places here, if late rows are handed over whole.
    pub whole_rows: Option<(SchemaRef, Vec<usize>)>,
}

impl Layout {
    pub fn new(
        side: Side,
        join: &OperatorConfig,
        typed: &TypedJoin,
        input: &Schema,
        counts_gaps: bool,
    ) -> Self {
        let (mut parts, mut places) = (Vec::new(), HashMap::new());
        let mut need = |part: ColumnRole| {
            *places.entry(part).or_insert_with(|| {
                parts.push(part);
                parts.len() - 1
            })
        };
        let how = typed.spec.how;
        let stands_alone = side == Side::A || how.keeps_single(Side::B);
        let ends = typed.spec.valid_to.is_some() || typed.spec.deleted.is_some();
        let shown = join.definition.columns.iter().filter_map(|column| match (column.origin, side) {
            (Origin::A(index), Side::A) | (Origin::B(index), Side::B) => Some(ColumnRole::Column(index)),
            (Origin::Key { index, .. }, _) if stands_alone => Some(ColumnRole::Key(index)),
            (Origin::WindowStart | Origin::WindowEnd, _) if stands_alone => Some(ColumnRole::Tick),
            (Origin::Gap, _) => Some(ColumnRole::Tick),
            _ => None,
        });
        let tested = join.condition.iter().flat_map(|condition| &condition.columns);
        let tested =
            tested.filter(|column| column.side == side).map(|column| ColumnRole::Column(column.index));
        let version_end = ends.then_some(if side == Side::A { ColumnRole::Tick } else { ColumnRole::End });
        let gathered = shown.chain(tested).chain(version_end).chain(counts_gaps.then_some(ColumnRole::Tick));
        let mut retained = gathered.map(|part| need(part) + 1).max().unwrap_or(0);

        let whole_rows = join.late_handler.as_ref().map(|_| {
            let visible = input.fields().iter().enumerate().filter(|(_, field)| !is_hidden(field.name()));
            let (places, fields): (Vec<_>, Vec<_>) =
                visible.map(|(i, field)| (need(ColumnRole::Column(i)), field.clone())).unzip();
            retained = places.iter().map(|place| place + 1).fold(retained, usize::max);
            (Arc::new(Schema::new(fields)), places)
        });

        let keys = (0..typed.key_parts.len()).map(ColumnRole::Key);
        let own_tick = (!typed.spec.is_in_time_order()).then_some(ColumnRole::Tick);
        keys.chain(own_tick).chain([ColumnRole::Fate]).for_each(|part| _ = need(part));
        let tie = input.index_of(ROW_NUMBER).ok().map(|index| need(ColumnRole::Column(index)));
        let sort = SortColumns { order: need(ColumnRole::Order), tie };

        let type_of = |part: &ColumnRole| match part {
            ColumnRole::Column(index) => input.field(*index).data_type().clone(),
            ColumnRole::Key(index) => typed.key_parts[*index].data_type.clone(),
            ColumnRole::Tick | ColumnRole::End | ColumnRole::Order => DataType::Int64,
            ColumnRole::Fate => DataType::UInt8,
        };
        let packers: Vec<_> = parts.iter().map(|part| Packer::of(&type_of(part))).collect();
        let field = |(part, packer): (&ColumnRole, &Option<Packer>)| {
            let data_type = packer.as_ref().map_or_else(|| type_of(part), |packer| packer.plain.clone());
            Field::new(format!("{part:?}"), data_type, true)
        };
        let fields: Vec<_> = parts.iter().zip(&packers).map(field).collect();
        Self { parts, places, packers, retained, schema: Arc::new(Schema::new(fields)), sort, whole_rows }
    }

    /// The place of a part that the layout was built to hold.
    pub fn place(&self, part: ColumnRole) -> usize {
        self.places[&part]
    }

    /// An input's column as it travels.
    pub fn unpacked(&self, place: usize, column: ArrayRef) -> Result<ArrayRef> {
        self.packers[place].as_ref().map_or(Ok(Arc::clone(&column)), |packer| packer.unpack(&column))
    }

    /// Gathered values in the type that the input had.
    pub fn packed(&self, place: usize, values: ArrayRef) -> Result<ArrayRef> {
        self.packers[place].as_ref().map_or(Ok(Arc::clone(&values)), |packer| packer.pack(&values))
    }

    pub fn retained_types(&self) -> Vec<DataType> {
        self.schema.fields()[..self.retained].iter().map(|field| field.data_type().clone()).collect()
    }
}
