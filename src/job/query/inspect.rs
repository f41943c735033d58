//! Says how a file is read, or what a checkpoint holds.
//!
//! It opens an input just as a join would, and gives the format, each column's type and order, and every guess. So a
//! user can see the effect of an option before running a long job.

use std::fmt::Write;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;

use super::profile::{Profile, TimeOrder};
use crate::exec::Interrupt;
use crate::job::checkpoint::description::description;
use crate::job::checkpoint::folder::{is_checkpoint, read_checkpoint};
use crate::job::definition::JobInput;
use crate::job::observer::Observer;
use crate::sink::printable;
use crate::source::{BadCell, CellProblem};
use crate::spec::{counted, with_options};

/// `time` names the one column whose order is reported. `spell` writes an option as the front end has it.
pub(crate) async fn inspect(
    input: JobInput,
    time: Option<&str>,
    spell: fn(&str) -> String,
    observer: Arc<dyn Observer>,
    interrupt: &Interrupt,
) -> Result<String> {
    let location = input.location.clone();
    if is_checkpoint(&location) {
        return Ok(description(&read_checkpoint(location.as_ref())?) + "\n");
    }
    let profile = Profile::of(input, time, observer, interrupt).await?;
    Ok(report_on(&location, &profile, spell))
}

fn report_on(location: &str, profile: &Profile, spell: fn(&str) -> String) -> String {
    let (source, schema) = (&profile.opened.source, profile.opened.table().schema());
    let mut report = format!(
        "{location}: {}\n{}\n",
        source.description(),
        counted(profile.rows, "row")
    );
    let widths = schema
        .fields()
        .iter()
        .map(|field| field.name().chars().count());
    let width = widths.max().unwrap_or(0);
    for (column, field) in schema.fields().iter().enumerate() {
        _ = write!(
            report,
            "  {:width$}  {}",
            printable(field.name()),
            type_name(field)
        );
        if let nulls @ 1.. = profile.nulls[column] {
            _ = write!(report, "; {nulls} NULL");
        }
        let order = profile.orders.iter().find(|order| order.column == column);
        if let Some(order) = order.and_then(order_in_words) {
            _ = write!(report, "; {order}");
        }
        let objection = source
            .read_schema()
            .and_then(|read| read.objection_to(field.name()));
        if let Some(objection) = objection.filter(|objection| is_informative(&objection.cell)) {
            let objection = with_options(&objection.to_string(), spell);
            _ = write!(report, " ({})", printable(&objection));
        }
        report.push('\n');
    }
    for guess in profile.opened.guesses() {
        _ = writeln!(report, "{}", printable(&guess.as_line(spell)));
    }
    report
}

/// That plain text is no date is not worth saying, unless the cell looks meant to be one.
fn is_informative(BadCell { cell, problem, .. }: &BadCell) -> bool {
    let looks_like_a_date = cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.matches(['-', '/', '.', ':']).count() >= 2;
    *problem != CellProblem::NoTime || looks_like_a_date
}

fn order_in_words(order: &TimeOrder) -> Option<String> {
    let [first, last] = <[i64; 2]>::from(order.range?).map(|tick| order.scale.show(tick));
    let behind = order.scale.show_length(order.furthest_behind.into());
    Some(match order.rows_behind {
        0 => format!("from {first} to {last}; in time order"),
        rows => format!(
            "from {first} to {last}; {} out of order, by up to {behind}",
            counted(rows, "row")
        ),
    })
}

fn type_name(field: &Field) -> String {
    let unit = |unit: &arrow::datatypes::TimeUnit| ["s", "ms", "us", "ns"][*unit as usize];
    match field.data_type() {
        DataType::Null => "empty".into(),
        DataType::Boolean => "boolean".into(),
        DataType::Date32 | DataType::Date64 => "date".into(),
        DataType::Time32(precision) | DataType::Time64(precision) => {
            format!("time of day ({})", unit(precision))
        }
        DataType::Timestamp(precision, zone) => {
            format!(
                "timestamp ({}, {})",
                unit(precision),
                zone.as_deref().unwrap_or("no zone")
            )
        }
        DataType::Decimal128(precision, places) => format!("decimal ({precision}, {places})"),
        text if text.is_string() => "text".into(),
        integer if integer.is_integer() => "integer".into(),
        float if float.is_floating() => "float".into(),
        other => printable(&other.to_string()),
    }
}
