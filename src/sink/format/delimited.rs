//! CSV and TSV. NULL is an empty cell, and empty text is `""`.
//!
//! A cell is quoted only if it would not read back as it is. Text that a spreadsheet would run as a formula is marked
//! first, by `formulas`.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::Result;

use super::cells::{Cells, simplified};
use super::formulas::Formulas;
use super::style::{Encode, Style};

pub(crate) struct Delimited {
    delimiter: u8,
    quoting: csv_core::Writer,
    formulas: Formulas,
}

impl Delimited {
    pub fn new(delimiter: u8, style: &Style, schema: &Schema, out: &mut Vec<u8>) -> Self {
        let quoting = csv_core::WriterBuilder::new().delimiter(delimiter).build();
        let encoder = Self {
            delimiter,
            quoting,
            formulas: style.formulas.clone(),
        };
        for field in schema.fields() {
            let start = out.len();
            out.extend_from_slice(field.name().as_bytes());
            encoder.protect(start, out);
            out.push(delimiter);
        }
        out.pop();
        out.push(b'\n');
        encoder
    }

    /// Quotes the text from `start` on, if it would not be read back as it is.
    #[inline]
    fn protect(&self, start: usize, out: &mut Vec<u8>) {
        self.formulas.escape(start, out);
        let text = &out[start..];
        // The reader would drop padding, take `#` for a comment, and no text for NULL.
        let would_change = text.trim_ascii().len() < text.len() || matches!(text, [] | [b'#', ..]);
        if would_change || self.quoting.should_quote(text) {
            let text = out.split_off(start);
            out.resize(start + 2 * text.len() + 1, b'"');
            let (_, _, written) = csv_core::quote(&text, &mut out[start + 1..], b'"', b'"', true);
            out.truncate(start + 1 + written);
            out.push(b'"');
        }
    }
}

impl Encode for Delimited {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let arrays = batch
            .columns()
            .iter()
            .map(simplified)
            .collect::<Result<Vec<_>>>()?;
        let columns = batch
            .schema_ref()
            .fields()
            .iter()
            .zip(&arrays)
            .map(|(field, array)| Cells::new(field, array));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for cells in &columns {
                let start = out.len();
                let has_text = cells.write(row, out)?;
                // A blank line would not count as a row.
                if (has_text && cells.is_free_text) || (!has_text && columns.len() == 1) {
                    self.protect(start, out);
                }
                out.push(self.delimiter);
            }
            out.truncate(out.len() - usize::from(!columns.is_empty()));
            out.push(b'\n');
        }
        Ok(())
    }
}
