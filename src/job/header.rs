//! Keeps a job's rows under the header that it has written, while the columns of its inputs come and go.
//!
//! A name is not enough to find a column again: when B gains a column that A has too, A's gets a suffix. So the header
//! remembers for each of its columns which column of which input fills it.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use crate::columnar::batch_of;
use crate::spec::Side;

/// A checkpoint stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeaderColumn {
    pub name: String,
    /// The columns of the inputs that fill it, such as `A.price`. One that is computed has none.
    pub sources: Vec<String>,
}

pub(crate) fn source_name(side: Side, column: &str) -> String {
    format!("{side}.{column}")
}

/// Picks the columns of a header from those of a query.
pub(crate) struct UnderHeader {
    pub schema: SchemaRef,
    /// `None` for a column that the query no longer has.
    places: Vec<Option<usize>>,
}

impl UnderHeader {
    /// `now` describes the columns of `query`.
    pub fn new(header: &[HeaderColumn], now: &[HeaderColumn], query: &Schema) -> Self {
        let mut places = vec![None; header.len()];
        let mut is_taken = vec![false; now.len()];
        let ways: [fn(&HeaderColumn, &HeaderColumn) -> bool; 3] = [
            |then, now| then == now,
            |then, now| !then.sources.is_empty() && then.sources == now.sources,
            // Whether a cast is computed, or is the column itself, depends on the types.
            |then, now| {
                then.name == now.name && (then.sources.is_empty() || now.sources.is_empty())
            },
        ];
        for is_same in ways {
            for (own, (then, place)) in header
                .iter()
                .zip(&mut places)
                .enumerate()
                .filter(|(_, (_, place))| place.is_none())
            {
                // Most columns are where they were, or a little further on.
                let mut candidates = (own.min(now.len())..now.len()).chain(0..own.min(now.len()));
                *place = candidates.find(|other| !is_taken[*other] && is_same(then, &now[*other]));
                place.iter().for_each(|place| is_taken[*place] = true);
            }
        }
        let field = |(column, place): (&HeaderColumn, &Option<usize>)| match place {
            Some(place) => query.field(*place).clone().with_name(&column.name),
            None => Field::new(&column.name, DataType::Null, true),
        };
        Self {
            schema: Arc::new(Schema::new(Vec::from_iter(
                header.iter().zip(&places).map(field),
            ))),
            places,
        }
    }

    /// The query's columns that the header has no place for.
    pub fn left_out<'a>(&self, now: &'a [HeaderColumn]) -> Vec<&'a str> {
        let mut names = Vec::from_iter(now.iter().map(|column| Some(column.name.as_str())));
        self.places
            .iter()
            .flatten()
            .for_each(|place| names[*place] = None);
        names.into_iter().flatten().collect()
    }

    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let column = |place: &Option<usize>| -> Result<_> {
            Ok(place.map_or_else(
                || new_null_array(&DataType::Null, rows.num_rows()),
                |place| Arc::clone(rows.column(place)),
            ))
        };
        batch_of(
            &self.schema,
            self.places.iter().map(column),
            rows.num_rows(),
        )
    }
}
