//! The times at which a file starts, by which the files of a folder are put in order.
//!
//! Names do not sort as times do: `part-10` comes before `part-9`. So an input with `sorted` or `lateness` reads its
//! files in the order of their first times, in a plain run as in a job. Only a file's first rows are read for this.
//! A time that cannot be worked out is no error here. The join meets the row again, and says what is wrong with it.

use std::collections::BTreeSet;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, Schema, TimeUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;

use crate::columnar::{names_of, strict_cast, values_of};
use crate::definition::find_column;
use crate::plan::{Reserve, TimeJoinConfig};
use crate::source::options::roles::Roles;
use crate::sql::{parse_expression, plan_over};

/// So many of a file's rows with a time are looked at.
pub(crate) const SAMPLED_ROWS: usize = 1024;

/// The first and the last time among some rows, in billionths of a second or of the column's own numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub first: i128,
    pub last: i128,
}

/// Finds the join's time in the rows of a table.
#[derive(Debug, Clone)]
pub(crate) struct FirstTimes {
    roles: Roles,
    pub state: SessionState,
}

impl FirstTimes {
    /// `None` if the input's files are read by their paths.
    pub fn new(roles: &Roles, state: &SessionState) -> Option<Self> {
        roles.is_in_time_order.then(|| Self {
            roles: roles.clone(),
            state: state.clone(),
        })
    }

    /// The places of the columns that the time is made from. There are none if the table lacks it.
    pub fn columns_in(&self, schema: &Schema) -> Vec<usize> {
        let names = names_of(schema.fields());
        let place = |name: &str| find_column(&names, name, "", "").ok();
        if self.roles.time_expression.is_some() {
            return Vec::from_iter(BTreeSet::from_iter(
                self.roles.compared.iter().filter_map(|name| place(name)),
            ));
        }
        // A time among other cells has a reading of its own, and so has a member of an object.
        let reading = |name: &str| {
            let member = || place(&Reserve::Member.of(name));
            place(&Reserve::Time.of(name))
                .or_else(|| place(name))
                .or_else(member)
        };
        match self.roles.dates_and_times.first() {
            Some(both) if let Some(joined) = reading(&both.column()) => vec![joined],
            Some(both) => [&both.date, &both.time]
                .into_iter()
                .filter_map(|name| place(name))
                .collect(),
            None => Vec::from_iter(self.roles.times.iter().find_map(|name| reading(name))),
        }
    }

    /// Of rows with just those columns.
    pub fn span_of(&self, rows: &RecordBatch) -> Option<Span> {
        let parts = match &self.roles.time_expression {
            Some(sql) => vec![self.computed(sql, rows).ok()?],
            None => rows.columns().to_vec(),
        };
        let parts = parts.iter().map(billionths).collect::<Option<Vec<_>>>()?;
        let time = |row: usize| {
            parts
                .iter()
                .map(|part| part[row])
                .reduce(|sum, part| Some(sum? + part?))?
        };
        let mut times = (0..rows.num_rows()).filter_map(time);
        let first = times.next()?;
        Some(Span {
            first,
            last: times.next_back().unwrap_or(first),
        })
    }

    fn computed(&self, sql: &str, rows: &RecordBatch) -> Result<ArrayRef> {
        let (state, schema) = (&self.state, DFSchema::try_from(rows.schema())?);
        let rules = TimeJoinConfig::of(state.config_options()).value_rules();
        let expr = rules.apply(
            plan_over(state, parse_expression(state, sql)?, &schema)?,
            &schema,
        )?;
        state
            .create_physical_expr(expr, &schema)?
            .evaluate(rows)?
            .into_array(rows.num_rows())
    }
}

/// `None` for a type that holds no times.
fn billionths(times: &ArrayRef) -> Option<Vec<Option<i128>>> {
    let each = match values_of(times.data_type()) {
        DataType::Date32 => 86_400_000_000_000,
        DataType::Date64 => 1_000_000,
        DataType::Timestamp(unit, _)
        | DataType::Time32(unit)
        | DataType::Time64(unit)
        | DataType::Duration(unit) => 1000_i128.pow(TimeUnit::Nanosecond as u32 - *unit as u32),
        number if number.is_numeric() => {
            // NaN and infinity are no times, and must not hide the rows beside them.
            let time = |row| {
                let one = strict_cast(&times.slice(row, 1), &DataType::Decimal128(38, 9)).ok()?;
                one.as_primitive::<Decimal128Type>().iter().next()?
            };
            return Some(match strict_cast(times, &DataType::Decimal128(38, 9)) {
                Ok(all) => all.as_primitive::<Decimal128Type>().iter().collect(),
                Err(_) => (0..times.len()).map(time).collect(),
            });
        }
        _ => return None,
    };
    let counts = strict_cast(times, &DataType::Int64).ok()?;
    let time = |count: Option<i64>| Some(i128::from(count?) * each);
    Some(
        counts
            .as_primitive::<Int64Type>()
            .iter()
            .map(time)
            .collect(),
    )
}

/// Puts files that stand in the order of their paths in that of their first times, and says whether any has moved.
/// One without a time stays behind the file before it.
pub(crate) fn sort_by_first_times<T>(
    files: &mut Vec<T>,
    spans: &[Option<Span>],
    newest_first: bool,
) -> bool {
    // The rows of such an input are reversed as a whole, and its files with them.
    let sign = if newest_first { -1 } else { 1 };
    let firsts = spans.iter().scan(i128::MIN, |before, span| {
        *before = span.map_or(*before, |span| sign * span.first);
        Some(*before)
    });
    let mut timed = Vec::from_iter(firsts.zip(files.drain(..)));
    let has_moved = !timed.is_sorted_by_key(|(first, _)| *first);
    timed.sort_by_key(|(first, _)| *first);
    files.extend(timed.into_iter().map(|(_, file)| file));
    has_moved
}
