//! Aligned columns for a terminal. The first rows set the widths, so that the rest can stream.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;
use unicode_width::UnicodeWidthStr;

use super::Encode;
use super::cells::{Cells, printable, simplified};
use crate::columnar::footprint;

const MEASURED_ROWS: usize = 1000;
const MEASURED_BYTES: usize = 1 << 20;

pub(super) struct Table {
    header: Option<Vec<String>>,
    widths: Vec<usize>,
    to_the_right: Vec<bool>,
    pending: Vec<Vec<String>>,
    live: bool,
    /// A plan from `EXPLAIN` keeps its lines.
    is_plan: bool,
}

impl Table {
    pub fn new(schema: &Schema, live: bool) -> Self {
        let header: Vec<String> = schema.fields().iter().map(|field| printable(field.name())).collect();
        let (widths, is_plan) =
            (header.iter().map(|name| name.width()).collect(), header == ["plan_type", "plan"]);
        Self {
            to_the_right: vec![false; header.len()],
            header: Some(header),
            widths,
            pending: Vec::new(),
            live,
            is_plan,
        }
    }

    fn line(&self, cells: &[String], out: &mut Vec<u8>) {
        let padded = cells.iter().zip(&self.widths).zip(&self.to_the_right).map(|((cell, width), right)| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if *right { padding + cell } else { format!("{cell}{padding}") }
        });
        out.extend_from_slice(padded.collect::<Vec<_>>().join("  ").trim_end().as_bytes());
        out.push(b'\n');
    }
}

impl Encode for Table {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for (column, (field, array)) in batch.schema_ref().fields().iter().zip(batch.columns()).enumerate() {
            let array = simplified(array)?;
            let cells = Cells::new(field, &array)?;
            self.to_the_right[column] = cells.is_number;
            for (row, texts) in rows.iter_mut().enumerate() {
                let mut text = Vec::new();
                cells.write(row, &mut text)?;
                texts.push(String::from_utf8_lossy(&text).into_owned());
            }
        }
        for row in rows {
            match &row[..] {
                [kind, plan] if self.is_plan => {
                    let kinds = std::iter::once(kind.as_str()).chain(std::iter::repeat(""));
                    self.pending.extend(
                        kinds.zip(plan.lines()).map(|(kind, line)| vec![printable(kind), printable(line)]),
                    );
                }
                cells => self.pending.push(cells.iter().map(|cell| printable(cell)).collect()),
            }
        }
        if self.live
            || self.header.is_none()
            || self.pending.len() >= MEASURED_ROWS
            || footprint(batch.columns()) >= MEASURED_BYTES
        {
            self.end(out)
        } else {
            Ok(())
        }
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if let Some(header) = self.header.take() {
            for row in &self.pending {
                self.widths
                    .iter_mut()
                    .zip(row)
                    .for_each(|(width, cell)| *width = cell.width().min(100).max(*width));
            }
            self.line(&header, out);
            self.line(&self.widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>(), out);
        }
        std::mem::take(&mut self.pending).iter().for_each(|row| self.line(row, out));
        Ok(())
    }
}
