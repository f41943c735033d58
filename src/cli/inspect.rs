//! `timejoin inspect`: how a file is read.

use std::fmt::Write as _;
use std::io::Write;

use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use futures::TryStreamExt;

use super::checkpoint_report::description;
use super::flags::{FlagsFor, Input, text};
use super::guesses;
use super::job::Job;
use super::read_flags::read_options;
use super::spelling::as_flag;
use crate::columnar::{TimeColumn, TimeScale, names_of};
use crate::definition::find_column;
use crate::job::checkpoint::folder::{is_checkpoint, read_checkpoint};
use crate::sink::format::cells::printable;
use crate::source::{BadCell, CellProblem};
use crate::spec::{PerSide, Side, counted, with_options};

/// What one column shows as a time.
struct Order {
    column: usize,
    scale: TimeScale,
    range: Option<(i64, i64)>,
    rows_behind: usize,
    furthest_behind: u64,
}

pub(super) async fn run(job: &Job<'_>) -> Result<()> {
    let location = text(job.matches, "FILE").unwrap_or_default();
    if is_checkpoint(location) {
        return Ok(writeln!(
            std::io::stdout(),
            "{}",
            description(&read_checkpoint(location.as_ref())?)
        )?);
    }
    let options = read_options(FlagsFor {
        matches: job.matches,
        input: Input::Only,
    })?;
    job.start_bad_rows([(location, &options)].into_iter())?;
    let opened = job.open_in_silence(location, &options).await?;
    let schema = opened.table().schema();
    let names = names_of(schema.fields());
    let of_type = |is: fn(&DataType) -> bool| {
        (0..names.len())
            .filter(|column| is(schema.field(*column).data_type()))
            .collect::<Vec<_>>()
    };
    let times = match (
        text(job.matches, "time"),
        of_type(|data_type| data_type.is_temporal() && !matches!(data_type, DataType::Interval(_))),
    ) {
        (Some(name), _) => vec![find_column(&names, name, "time", location)?],
        (None, temporal) if temporal.is_empty() => of_type(DataType::is_numeric),
        (None, temporal) => temporal,
    };
    let order = |column: usize| {
        let time = TimeColumn::new(
            format!("column '{}'", names[column]),
            schema.field(column),
            None,
        )?;
        Ok(Order {
            column,
            scale: TimeScale::new(PerSide::both(time), [])?,
            range: None,
            rows_behind: 0,
            furthest_behind: 0,
        })
    };
    let mut orders = times.into_iter().map(order).collect::<Result<Vec<_>>>()?;

    // One partition, so that rows come in their own order.
    job.ctx
        .state_ref()
        .write()
        .config_mut()
        .options_mut()
        .execution
        .target_partitions = 1;
    let mut batches = job.ctx.read_table(opened.table())?.execute_stream().await?;
    let (mut rows, mut nulls) = (0, vec![0; names.len()]);
    while let Some(batch) = job.interrupt.unless_signalled(batches.try_next()).await? {
        rows += batch.num_rows();
        nulls
            .iter_mut()
            .zip(batch.columns())
            .for_each(|(nulls, column)| *nulls += column.logical_null_count());
        // A number too large to be a time is simply not reported as one.
        orders.retain_mut(|order| {
            let ticks = order
                .scale
                .ticks(order.scale.column(Side::A), batch.column(order.column));
            ticks
                .map(|ticks| ticks.iter().flatten().for_each(|tick| order.see(tick)))
                .is_ok()
        });
    }

    let mut report = format!(
        "{location}: {}\n{}\n",
        opened.source.description(),
        counted(rows, "row")
    );
    let width = names
        .iter()
        .map(|name| name.chars().count())
        .max()
        .unwrap_or(0);
    for (column, field) in schema.fields().iter().enumerate() {
        _ = write!(
            report,
            "  {:width$}  {}",
            printable(field.name()),
            type_name(field)
        );
        let null_note = (nulls[column] > 0).then(|| format!("{} NULL", nulls[column]));
        let order_note = orders
            .iter()
            .find(|order| order.column == column)
            .and_then(Order::describe);
        [null_note, order_note]
            .into_iter()
            .flatten()
            .for_each(|note| _ = write!(report, "; {note}"));
        let read = opened
            .source
            .read_schema()
            .and_then(|read| read.objection_to(field.name()));
        if let Some(objection) = read.filter(|objection| is_informative(&objection.cell)) {
            _ = write!(
                report,
                " ({})",
                printable(&with_options(&objection.to_string(), as_flag))
            );
        }
        report.push('\n');
    }
    opened
        .guesses()
        .iter()
        .for_each(|guess| _ = writeln!(report, "{}", printable(&guesses::line(guess))));
    job.progress.hide();
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

/// That plain text is no date is not worth saying, unless the cell looks meant to be one.
fn is_informative(BadCell { cell, problem, .. }: &BadCell) -> bool {
    let looks_like_a_date = cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.matches(['-', '/', '.', ':']).count() >= 2;
    *problem != CellProblem::NoTime || looks_like_a_date
}

impl Order {
    fn see(&mut self, tick: i64) {
        let (first, newest) = self.range.unwrap_or((tick, tick));
        if tick < newest {
            self.rows_behind += 1;
            self.furthest_behind = self.furthest_behind.max(newest.abs_diff(tick));
        }
        self.range = Some((first.min(tick), newest.max(tick)));
    }

    fn describe(&self) -> Option<String> {
        let (first, last) = self
            .range
            .map(|(first, last)| (self.scale.show(first), self.scale.show(last)))?;
        Some(
            match (
                self.rows_behind,
                self.scale.show_length(self.furthest_behind.into()),
            ) {
                (0, _) => format!("from {first} to {last}; in time order"),
                (rows, behind) => {
                    format!(
                        "from {first} to {last}; {} out of order, by up to {behind}",
                        counted(rows, "row")
                    )
                }
            },
        )
    }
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
