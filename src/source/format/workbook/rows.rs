//! Puts a sheet's cells together as lines of CSV, in which a merged cell fills its range.
//!
//! A title that is merged across the table would then look like a header. So a cell fills sideways only from the
//! first row on that is as wide as the sheet or holds a number.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::rc::Rc;

use calamine::Dimensions;
use datafusion::common::Result;

use crate::source::error::ReadError;

/// Many cells may share one long text.
const MOST_AS_TEXT: usize = 1 << 30;

pub(crate) fn too_much_text(file: &str, bytes: usize) -> Result<()> {
    if bytes > MOST_AS_TEXT {
        return Err(ReadError::SheetTooLarge(file.to_owned(), MOST_AS_TEXT >> 30).into());
    }
    Ok(())
}

/// A cell's text, and the last row and column that it reaches.
#[derive(Clone)]
struct Filling {
    text: Rc<str>,
    end: (u32, u32),
}

pub(crate) struct Rows<'a, W> {
    file: &'a str,
    columns: Range<usize>,
    /// The last cell of each merged range, by its first.
    merged: HashMap<(u32, u32), (u32, u32)>,
    /// For each column of the sheet, the last cell that began in it.
    cells: Vec<Option<Filling>>,
    /// The row that is being put together, and how many cells of its own it has.
    row: u32,
    own_cells: usize,
    is_in_table: bool,
    bytes: usize,
    out: W,
}

impl<'a, W: Write> Rows<'a, W> {
    pub fn new(file: &'a str, columns: Range<usize>, merged: &[Dimensions], out: W) -> Self {
        Self {
            file,
            merged: merged
                .iter()
                .map(|range| (range.start, range.end))
                .collect(),
            cells: vec![None; columns.end],
            columns,
            row: 0,
            own_cells: 0,
            is_in_table: false,
            bytes: 0,
            out,
        }
    }

    /// Cells come row by row, from left to right.
    pub fn add(&mut self, place: (u32, u32), text: String, is_number: bool) -> Result<()> {
        if place.0 > self.row {
            self.end_row()?;
            // Each row of the sheet is a line, so that messages can name it.
            self.out
                .write_all(&b"\r".repeat((place.0 - self.row - 1) as usize))?;
            self.row = place.0;
        }
        let end = self
            .merged
            .get(&place)
            .map_or(place, |end| (end.0.max(place.0), end.1));
        self.cells[place.1 as usize] = Some(Filling {
            text: text.into(),
            end,
        });
        self.own_cells += 1;
        self.is_in_table |= is_number;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_row()?;
        Ok(self.out.flush()?)
    }

    fn end_row(&mut self) -> Result<()> {
        let own_cells = std::mem::take(&mut self.own_cells);
        let spans_columns = |(column, cell): (usize, &Option<Filling>)| {
            cell.as_ref()
                .is_some_and(|cell| cell.end.0 >= self.row && cell.end.1 as usize > column)
        };
        // Beside the names of groups of columns, a tall cell belongs to the header below.
        let names_groups = !self.is_in_table && self.cells.iter().enumerate().any(spans_columns);
        let is_shown =
            |cell: &&Filling| cell.end.0 == self.row || (cell.end.0 > self.row && !names_groups);
        let starts_here = |column: usize| self.cells[column].as_ref().filter(is_shown);
        let starting = self.columns.clone().filter_map(starts_here).count();
        // A banner between two parts of the table is a cell alone in its row.
        let fills_sideways = self.is_in_table && starting > 1;
        let (mut line, mut from_the_left) = (String::new(), None);
        for column in self.columns.clone().filter(|_| own_cells > 0) {
            let reaches_here = |cell: &&Filling| fills_sideways && cell.end.1 as usize >= column;
            from_the_left = starts_here(column).or(from_the_left.filter(reaches_here));
            line.push_str(from_the_left.map_or("", |cell| &cell.text));
            line.push(',');
            too_much_text(self.file, self.bytes + line.len())?;
        }
        line.pop();
        line.push('\r');
        self.is_in_table |= starting == self.columns.len();
        self.bytes += line.len();
        Ok(self.out.write_all(line.as_bytes())?)
    }
}
