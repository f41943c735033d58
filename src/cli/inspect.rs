//! `timejoin inspect`: how a file is read, or what a checkpoint holds.
//!
//! It opens an input just as a join would, and prints the format, each column's type and order, and every guess. So a
//! user can see the effect of a flag before running a long job.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use clap::ArgMatches;
use datafusion::common::Result;

use super::flags::flag::{FlagsFor, text};
use super::report::console::{Console, guess_line};
use super::report::spelling::as_flag;
use crate::exec::Interrupt;
use crate::job::{JobInput, Profile, TimeOrder, description, is_checkpoint, read_checkpoint};
use crate::sink::printable;
use crate::source::{BadCell, CellProblem, ReadOptions};
use crate::spec::{counted, with_options};

pub(super) async fn inspect(
    matches: &ArgMatches,
    console: &Arc<Console>,
    interrupt: &Interrupt,
) -> Result<()> {
    let location = text(matches, "FILE").unwrap_or_default();
    let report = if is_checkpoint(location) {
        description(&read_checkpoint(location.as_ref())?) + "\n"
    } else {
        let options = ReadOptions::named(&FlagsFor::all(matches))?;
        let input = JobInput {
            location: location.to_owned(),
            options,
        };
        let profile = Profile::of(
            input,
            text(matches, "time"),
            Arc::clone(console) as _,
            interrupt,
        )
        .await?;
        report_on(location, &profile)
    };
    console.progress.hide();
    Ok(io::stdout().write_all(report.as_bytes())?)
}

fn report_on(location: &str, profile: &Profile) -> String {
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
            let objection = with_options(&objection.to_string(), as_flag);
            _ = write!(report, " ({})", printable(&objection));
        }
        report.push('\n');
    }
    for guess in profile.opened.guesses() {
        _ = writeln!(report, "{}", printable(&guess_line(&guess)));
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
