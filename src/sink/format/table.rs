//! Aligned columns for a terminal. The first rows set the widths, so that the rest can stream.
//!
//! This is for people to read, and no program should parse it. Control characters in a cell are escaped, and numbers
//! stand to the right.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use comfy_table::{CellAlignment, ColumnConstraint, Width, presets};
use datafusion::common::Result;

use super::cells::{Cells, printable, simplified};
use super::style::{Encode, Style};
use crate::columnar::footprint;

const MEASURED_ROWS: usize = 1000;
const MEASURED_BYTES: usize = 1 << 20;
/// A wider cell is printed whole, and does not widen its column.
const WIDEST: u16 = 100;

pub(crate) struct Table {
    header: Option<Vec<String>>,
    widths: Vec<u16>,
    to_the_right: Vec<bool>,
    pending: Vec<Vec<String>>,
    live: bool,
    /// A plan from `EXPLAIN` keeps its lines.
    is_plan: bool,
}

impl Table {
    pub fn new(schema: &Schema, &Style { live, .. }: &Style) -> Self {
        let header: Vec<String> = schema
            .fields()
            .iter()
            .map(|field| printable(field.name()))
            .collect();
        let (to_the_right, is_plan) = (vec![false; header.len()], header == ["plan_type", "plan"]);
        Self {
            header: Some(header),
            widths: Vec::new(),
            to_the_right,
            pending: Vec::new(),
            live,
            is_plan,
        }
    }

    fn print(&self, row: &[String], out: &mut Vec<u8>) {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).add_row(row);
        for ((column, width), right) in table
            .column_iter_mut()
            .zip(&self.widths)
            .zip(&self.to_the_right)
        {
            column
                .set_padding((0, 2))
                .set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(width + 2)));
            column.set_cell_alignment(if *right {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        out.extend_from_slice(table.trim_fmt().as_bytes());
        out.push(b'\n');
    }
}

impl Encode for Table {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for (column, (field, array)) in batch
            .schema_ref()
            .fields()
            .iter()
            .zip(batch.columns())
            .enumerate()
        {
            let array = simplified(array)?;
            let cells = Cells::new(field, &array)?;
            self.to_the_right[column] = cells.is_number;
            for (row, texts) in rows.iter_mut().enumerate() {
                let mut text = Vec::new();
                cells.write(row, &mut text)?;
                let text = String::from_utf8_lossy(&text);
                texts.push(match self.is_plan {
                    true => text.lines().map(printable).collect::<Vec<_>>().join("\n"),
                    false => printable(&text),
                });
            }
        }
        self.pending.append(&mut rows);
        let is_measured =
            self.pending.len() >= MEASURED_ROWS || footprint(batch.columns()) >= MEASURED_BYTES;
        if self.live || self.header.is_none() || is_measured {
            self.end(out)
        } else {
            Ok(())
        }
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if let Some(header) = self.header.take() {
            let mut measured = comfy_table::Table::new();
            measured.add_row(&header).add_rows(&self.pending);
            self.widths = measured
                .column_max_content_widths()
                .into_iter()
                .map(|width| width.min(WIDEST))
                .collect();
            let quoting: Vec<_> = self
                .widths
                .iter()
                .map(|width| "-".repeat(usize::from(*width)))
                .collect();
            self.pending.splice(..0, [header, quoting]);
        }
        std::mem::take(&mut self.pending)
            .iter()
            .for_each(|row| self.print(row, out));
        Ok(())
    }
}
