//! An `.xlsx` workbook of one sheet, with a frozen header and filters.
//!
//! A spreadsheet holds numbers and times as floats. A value gets such a cell where that shows it right, and is otherwise
//! the text that CSV has for it. Text is only ever stored as text, so none can be taken for a formula or a number.
//!
//! The rows wait in a temporary file, and the workbook is packed at the end.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use datafusion::common::Result;
use rust_xlsxwriter::{ColNum, Format, RowNum, XlsxError};

use super::cells::{Cells, simplified};
use super::style::Encode;
use crate::columnar::{TRIM_ZEROS, scale_of, values_of};
use crate::sink::error::WriteError;

/// The limits of a sheet. The header is one of its rows.
const MOST_ROWS: RowNum = 1 << 20;
const MOST_COLUMNS: usize = 1 << 14;
/// A spreadsheet rounds a number to so many digits.
const DIGITS: usize = 15;

const WIDEST_COLUMN: usize = 60;
/// Beside the text of a column's widest cell, for a filter's button.
const MARGIN: usize = 3;
/// About what the markup of a cell takes. Beyond 4 GB, a sheet needs a form of ZIP that not every program reads.
const CELL_BYTES: u64 = 80;

/// Dates count days from here. Spreadsheets disagree on those before March 1900.
const DAY_ZERO: NaiveDate = NaiveDate::from_ymd_opt(1899, 12, 30).unwrap();
const DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

/// What a column's cells are, where their values allow it.
enum Kind {
    Text,
    Boolean,
    Float,
    /// With its format.
    Exact(String),
    Date,
    Time,
    Timestamp,
}

struct Column {
    name: String,
    kind: Kind,
    /// From the first time with a fraction of a second on, all show milliseconds.
    has_fractions: bool,
    width: usize,
}

fn in_days(length: TimeDelta) -> f64 {
    length.as_seconds_f64() / 86_400.0
}

fn serial(time: NaiveDateTime) -> Option<f64> {
    Some(in_days(time - DAY_ZERO.and_time(NaiveTime::MIN))).filter(|days| DAYS.contains(days))
}

/// Without the zeros that only place the decimal point.
fn digits_in(number: &str) -> usize {
    let needed = match number.contains('.') {
        true => number.trim_end_matches('0'),
        false => number,
    };
    needed
        .trim_start_matches(['-', '0', '.'])
        .bytes()
        .filter(u8::is_ascii_digit)
        .count()
}

impl Column {
    fn new(field: &Field) -> Self {
        let kind = match values_of(field.data_type()) {
            DataType::Boolean => Kind::Boolean,
            DataType::Date32 => Kind::Date,
            DataType::Time32(_) | DataType::Time64(_) => Kind::Time,
            DataType::Timestamp(..) | DataType::Date64 => Kind::Timestamp,
            // A spreadsheet cannot show a negative time, so a duration is a number of seconds.
            DataType::Duration(_) => Kind::Exact("General".into()),
            float if float.is_floating() => Kind::Float,
            exact if exact.is_numeric() => Kind::Exact(match scale_of(exact) as isize {
                // The general format would show twelve digits as 1.2E+11.
                ..=0 => "0".into(),
                places @ ..=9 if !field.metadata().contains_key(TRIM_ZEROS) => {
                    format!("0.{}", "0".repeat(places as usize))
                }
                _ => "General".into(),
            }),
            _ => Kind::Text,
        };
        Self {
            name: field.name().clone(),
            kind,
            has_fractions: false,
            width: field.name().chars().count(),
        }
    }

    /// The number that a spreadsheet has for a cell's text, and the format that shows it.
    fn number(&mut self, text: &str) -> Option<(f64, String)> {
        let mut clock = |time: NaiveTime| {
            self.has_fractions |= time.nanosecond() > 0;
            if self.has_fractions {
                "hh:mm:ss.000"
            } else {
                "hh:mm:ss"
            }
        };
        match &self.kind {
            Kind::Text | Kind::Boolean => None,
            Kind::Float => Some((
                text.parse().ok().filter(|float: &f64| float.is_finite())?,
                "General".into(),
            )),
            Kind::Exact(_) if digits_in(text) > DIGITS => None,
            Kind::Exact(format) => Some((text.parse().ok()?, format.clone())),
            Kind::Date => Some((
                serial(text.parse::<NaiveDate>().ok()?.into())?,
                "yyyy-mm-dd".into(),
            )),
            Kind::Time => {
                let time: NaiveTime = text.parse().ok()?;
                Some((in_days(time - NaiveTime::MIN), clock(time).into()))
            }
            // A cell has no zone, so it holds the local time, and its format shows the offset.
            Kind::Timestamp => {
                let (time, offset) =
                    NaiveDateTime::parse_and_remainder(text, "%Y-%m-%dT%H:%M:%S%.f").ok()?;
                let zone = match offset {
                    "" => String::new(),
                    "Z" => "\" UTC\"".into(),
                    _ => format!("\" {offset}\""),
                };
                Some((
                    serial(time)?,
                    format!("yyyy-mm-dd {}{zone}", clock(time.time())),
                ))
            }
        }
    }
}

pub(crate) struct Workbook {
    book: rust_xlsxwriter::Workbook,
    columns: Vec<Column>,
    formats: HashMap<String, Format>,
    /// With the header.
    rows: RowNum,
    bytes: u64,
}

impl Workbook {
    pub fn new(schema: &Schema) -> Result<Self> {
        if schema.fields().len() > MOST_COLUMNS {
            return Err(WriteError::TooMuchForASheet(MOST_COLUMNS, "columns").into());
        }
        let mut own = Self {
            book: rust_xlsxwriter::Workbook::new(),
            columns: schema
                .fields()
                .iter()
                .map(|field| Column::new(field))
                .collect(),
            formats: HashMap::new(),
            rows: 1,
            bytes: 0,
        };
        own.begin().map_err(WriteError::Workbook)?;
        Ok(own)
    }

    fn begin(&mut self) -> Result<(), XlsxError> {
        let (sheet, bold) = (
            self.book.add_worksheet_with_constant_memory()?,
            Format::new().set_bold(),
        );
        for (place, column) in (0..).zip(&self.columns) {
            sheet.write_string_with_format(0, place, &column.name, &bold)?;
        }
        sheet.set_freeze_panes(1, 0).map(drop)
    }

    fn write_cell(&mut self, place: usize, text: &str) -> Result<(), XlsxError> {
        let (sheet, column) = (self.book.worksheet_from_index(0)?, &mut self.columns[place]);
        // In the format for text, a cell stays text even after somebody has edited it.
        let (number, format) = column.number(text).unzip();
        let format = format.unwrap_or_else(|| "@".into());
        let width = match column.kind {
            Kind::Time | Kind::Timestamp if number.is_some() => format.len(),
            _ => text.chars().count(),
        };
        column.width = column.width.max(width);
        self.bytes += text.len() as u64 + CELL_BYTES;

        let format = self
            .formats
            .entry(format)
            .or_insert_with_key(|format| Format::new().set_num_format(format));
        let (row, place) = (self.rows, place as ColNum);
        match (&column.kind, number) {
            (Kind::Boolean, _) => sheet.write_boolean(row, place, text == "true"),
            (_, Some(number)) => sheet.write_number_with_format(row, place, number, format),
            (_, None) => sheet.write_string_with_format(row, place, text, format),
        }
        .map(drop)
    }

    fn pack(&mut self, out: &mut Vec<u8>) -> Result<(), XlsxError> {
        let sheet = self.book.worksheet_from_index(0)?;
        sheet.autofilter(0, 0, self.rows - 1, self.columns.len() as ColNum - 1)?;
        for (place, column) in (0..).zip(&self.columns) {
            sheet.set_column_width(place, (column.width.min(WIDEST_COLUMN) + MARGIN) as f64)?;
        }
        self.book.use_zip_large_file(self.bytes > u32::MAX.into());
        self.book.save_to_writer(out)
    }
}

impl Encode for Workbook {
    fn batch(&mut self, batch: &RecordBatch, _out: &mut Vec<u8>) -> Result<()> {
        if self.rows as usize + batch.num_rows() > MOST_ROWS as usize {
            return Err(WriteError::TooMuchForASheet(MOST_ROWS as usize - 1, "rows").into());
        }
        let arrays = batch
            .columns()
            .iter()
            .map(simplified)
            .collect::<Result<Vec<_>>>()?;
        let cells = batch
            .schema_ref()
            .fields()
            .iter()
            .zip(&arrays)
            .map(|(field, array)| Cells::new(field, array));
        let (cells, mut text) = (cells.collect::<Result<Vec<_>>>()?, Vec::new());
        for row in 0..batch.num_rows() {
            for (place, cells) in cells.iter().enumerate() {
                text.clear();
                if !cells.write(row, &mut text)? {
                    continue;
                }
                self.write_cell(place, &String::from_utf8_lossy(&text))
                    .map_err(|error| match error {
                        XlsxError::MaxStringLengthExceeded => {
                            WriteError::TooLongForACell(self.rows, self.columns[place].name.clone())
                        }
                        other => WriteError::Workbook(other),
                    })?;
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.pack(out).map_err(WriteError::Workbook)?)
    }
}
