//! Joins frames whose columns stay with their owner, for the Python package.
//!
//! The owner hands over the names of all columns, and the values of just those that are compared. It gets
//! back the positions of the rows, and what the join computes. No session is built, and no plan optimized.

mod chunks;
mod input;
mod join;
pub mod options;
mod positions;
mod row_order;

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::DataFrame;

use crate::definition::{InputNames, InputRoles, JoinDefinition, TypedJoin};
use crate::error::find;
use crate::exec::{JoinCounts, TimeJoinExec};
use crate::sink::{CopyStatement, Formulas};
use crate::source::{ReadError, check_outputs, files_read_by};
use crate::spec::{JoinKind, JoinOptions, PerSide, Side};

pub use crate::columnar::{with_category_orders, without_notes};
pub use crate::plan::notes_on;
pub use chunks::taken_in_chunks;
pub use input::Frame;
pub use join::{Joined, LatePositions, Source, join};
pub use positions::Positions;

/// The places among `names` of the columns that the join compares, in rising order. `others` are those of the
/// other side, as far as they are known.
///
/// # Errors
///
/// If the options do not make a join, or name a column that is not there.
pub fn compared_columns(
    kind: JoinKind,
    options: &JoinOptions,
    side: Side,
    names: &[&str],
    others: &[&str],
) -> Result<Vec<usize>> {
    let mut both = PerSide::both(others);
    both[side] = names;
    let spec = options.validate(kind)?;
    let input = InputRoles::resolve(side, side.to_string(), options, &spec, both)?;
    let mut places: Vec<_> = input.roles().map(|role| role.column).collect();
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

/// The inputs with their keys and times read as this join needs them, and the options that name those.
/// A file must pass through here before it becomes a frame.
///
/// # Errors
///
/// If the options do not make a join, or do not fit the columns' types.
pub fn with_readings(
    inputs: [DataFrame; 2],
    kind: JoinKind,
    options: JoinOptions,
) -> Result<([DataFrame; 2], JoinOptions)> {
    let [(a_state, a), (b_state, b)] = inputs.map(DataFrame::into_parts);
    let inputs = PerSide::new(a, b);
    let (PerSide { a, b }, options) = crate::plan::prepared_inputs(inputs, kind, options)?;
    let schemas = PerSide::new(a.schema().as_arrow(), b.schema().as_arrow());
    // So a mistake shows before the files are read again.
    let definition =
        JoinDefinition::without_output(kind, options.clone(), &schemas.map(InputNames::of))?;
    TypedJoin::new(&definition, schemas)?;
    Ok((
        [DataFrame::new(a_state, a), DataFrame::new(b_state, b)],
        options,
    ))
}

/// A statement that is ready to run. A `COPY` is checked against the inputs, and writes what the command's does.
///
/// # Errors
///
/// If a `COPY` would harm an input, or adds to a folder that holds files.
pub async fn with_safe_copy(statement: DataFrame, inputs: &[&str]) -> Result<DataFrame> {
    let (state, copy) = match statement.into_parts() {
        (state, LogicalPlan::Copy(copy)) => (state, CopyStatement(copy)),
        (state, other) => return Ok(DataFrame::new(state, other)),
    };
    let external = files_read_by(&copy.0.input)?;
    let inputs = inputs
        .iter()
        .copied()
        .chain(external.iter().map(String::as_str));
    check_outputs(&Vec::from_iter(inputs), &[copy.output(false)])?;
    copy.corrected(state, &Formulas::default(), false).await
}

/// Whether the error is that no file matches an input's location.
pub fn is_without_files(error: &DataFusionError) -> bool {
    matches!(find(error), Some(ReadError::NoFiles(_)))
}

/// Whether the error is that an input could not be read at all.
pub fn is_unreadable(error: &DataFusionError) -> bool {
    matches!(find(error), Some(ReadError::Unreadable { .. }))
}

/// Those of every time join in a plan that has run.
pub fn counts_in(plan: &Arc<dyn ExecutionPlan>) -> Vec<JoinCounts> {
    TimeJoinExec::all(plan)
        .into_iter()
        .map(TimeJoinExec::counts)
        .collect()
}
