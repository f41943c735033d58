//! One sheet of an `.xlsx` workbook as CSV, so that the rules for text find its header and types.

mod cells;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};

use calamine::{Reader, SheetType, SheetVisible, Xlsx, XlsxCellFormulaMetadataRecord};
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};

use super::guess::{Guess, Guesses};
use super::listing::{DataFile, cannot_read};
use super::options::ReadOptions;
use crate::io::scratch::Scratch;
use cells::Detail;

/// The texts of a workbook are held in memory, and are part of this.
const MOST_UNPACKED: u64 = 256 << 20;
/// Many cells may share one long text.
const MOST_AS_TEXT: usize = 1 << 30;
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

/// The options for reading what [`as_text`] writes.
pub(super) fn text_options(options: &ReadOptions) -> ReadOptions {
    ReadOptions {
        input_format: Some("csv".into()),
        encoding: Some("utf-8".into()),
        delimiter: Some(','),
        quote: None,
        newline: Some(b'\r'),
        // Every cell is in quotes.
        comment: options
            .comment
            .as_ref()
            .filter(|start| !["", "none"].contains(&start.as_str()))
            .map(|start| format!("\"{start}")),
        decimal: options.decimal.or(Some('.')),
        ..options.clone()
    }
}

pub(super) fn as_text(
    file: &DataFile,
    options: &ReadOptions,
    guesses: &Guesses,
) -> Result<DataFile> {
    check_size(file)?;
    let mut book = Xlsx::new(BufReader::new(File::open(&file.path)?)).map_err(|error| {
        exec_datafusion_err!(
            "{} is a ZIP archive but no .xlsx workbook ({error}): unpack it, or save it as .xlsx or CSV",
            file.name
        )
    })?;
    let name = pick_sheet(&book, &file.name, options, guesses)?;
    let mut sheet = Sheet {
        book: &mut book,
        name,
        file: &file.name,
        mark: options.decimal.unwrap_or('.'),
    };
    let extent = sheet.measure(guesses)?;

    let (copy, path) = Scratch::create().map_err(|error| cannot_read(&file.name, error))?;
    sheet.write(&extent, BufWriter::new(copy))?;
    Ok(DataFile::copy(
        file.name.clone(),
        file.partitions.clone(),
        path,
    ))
}

/// The sizes that an archive states may be false, so its parts are unpacked and counted.
fn check_size(file: &DataFile) -> Result<()> {
    let count = || -> io::Result<u64> {
        let (mut archive, mut bytes) = (
            zip::ZipArchive::new(BufReader::new(File::open(&file.path)?))?,
            0,
        );
        for part in 0..archive.len() {
            bytes += io::copy(
                &mut archive.by_index(part)?.take(MOST_UNPACKED + 1 - bytes),
                &mut io::sink(),
            )?;
        }
        Ok(bytes)
    };
    if count().map_err(|error| cannot_read(&file.name, error))? > MOST_UNPACKED {
        return exec_err!(
            "{} unpacks to more than the limit of {} MiB: save the sheet as CSV",
            file.name,
            MOST_UNPACKED >> 20
        );
    }
    Ok(())
}

type Book = Xlsx<BufReader<File>>;

fn pick_sheet(book: &Book, file: &str, options: &ReadOptions, guesses: &Guesses) -> Result<String> {
    let sheets: Vec<_> = book
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .collect();
    let names = sheets
        .iter()
        .map(|sheet| sheet.name.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    let picked = match &options.sheet {
        Some(wanted) => sheets
            .iter()
            .find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase()),
        None => sheets
            .iter()
            .find(|sheet| sheet.visible == SheetVisible::Visible),
    };
    let Some(picked) = picked else {
        let wanted = options
            .sheet
            .as_ref()
            .map_or("that is shown".to_owned(), |wanted| format!("'{wanted}'"));
        return plan_err!("`sheet`: {file} has no sheet {wanted}; its sheets are: {names}");
    };
    if options.sheet.is_none() && sheets.len() > 1 {
        let finding = format!("the sheet '{}' is read, out of: {names}", picked.name);
        guesses.tell(
            file,
            Guess::warning("sheet", finding, "pick one with `sheet`"),
        );
    }
    Ok(picked.name.clone())
}

/// The columns from the first to the last that holds anything.
struct Extent {
    first_column: usize,
    /// For each column of the sheet, up to that last.
    details: Vec<Detail>,
}

struct Sheet<'a> {
    book: &'a mut Book,
    name: String,
    file: &'a str,
    mark: char,
}

impl Sheet<'_> {
    fn for_each_cell(
        &mut self,
        mut take: impl FnMut(XlsxCellFormulaMetadataRecord) -> Result<()>,
    ) -> Result<()> {
        let damaged = |error| cannot_read(self.file, error);
        let (mut cells, mut last) = (
            self.book
                .worksheet_cells_reader(&self.name)
                .map_err(damaged)?,
            None,
        );
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let (row, column) = cell.pos;
            if last.replace(cell.pos) >= Some(cell.pos)
                || row >= MOST_ROWS
                || column >= MOST_COLUMNS
            {
                return Err(cannot_read(
                    self.file,
                    format!("the cells of sheet '{}' are out of place", self.name),
                ));
            }
            take(cell)?;
        }
        Ok(())
    }

    fn measure(&mut self, guesses: &Guesses) -> Result<Extent> {
        let mut extent = Extent {
            first_column: usize::MAX,
            details: Vec::new(),
        };
        let (file, mut text, mut text_bytes, mut rows, mut last_row) =
            (self.file, String::new(), 0, 0, None);
        let mut first_without_value = None;
        self.for_each_cell(|cell| {
            let (row, column) = (cell.pos.0, cell.pos.1 as usize);
            if cell.formula.is_some() && cell.value == calamine::DataRef::Empty {
                first_without_value.get_or_insert(row + 1);
            }
            if cells::is_blank(&cell.value) {
                return Ok(());
            }
            extent.first_column = extent.first_column.min(column);
            extent
                .details
                .resize(extent.details.len().max(column + 1), Detail::default());
            extent.details[column] = extent.details[column].max(Detail::of(&cell.value));

            text.clear();
            cells::write(&cell.value, Detail::Millis, '.', &mut text);
            (text_bytes, rows) = (
                text_bytes + text.len(),
                rows + usize::from(last_row.replace(row) != Some(row)),
            );
            if text_bytes + rows * extent.details.len() > MOST_AS_TEXT {
                return exec_err!(
                    "{file} holds more text than the limit of {} GiB: save the sheet as CSV",
                    MOST_AS_TEXT >> 30
                );
            }
            Ok(())
        })?;

        if let Some(row) = first_without_value {
            let finding =
                format!("formulas, from line {row}, have no stored result and are read as NULL");
            guesses.tell(
                file,
                Guess::warning("formulas", finding, "open the workbook and save it again"),
            );
        }
        if rows == 0 {
            let sheets = self.book.sheet_names().join(", ");
            return exec_err!(
                "the sheet '{}' of {file} is empty; with `sheet`, pick one of: {sheets}",
                self.name
            );
        }
        Ok(extent)
    }

    fn write(&mut self, extent: &Extent, mut out: impl Write) -> Result<()> {
        let (mark, first, last) = (self.mark, extent.first_column, extent.details.len() - 1);
        // The text of the row that is being written reaches up to this column.
        let (mut text, mut row, mut column) = (String::new(), 0, first);
        let mut end_rows = |text: &mut String, column: usize, count: usize| {
            text.extend(std::iter::repeat_n(
                ',',
                if text.is_empty() { 0 } else { last - column },
            ));
            text.extend(std::iter::repeat_n('\r', count));
            out.write_all(text.as_bytes()).map(|()| text.clear())
        };
        self.for_each_cell(|cell| {
            let (own_row, own_column) = (cell.pos.0 as usize, cell.pos.1 as usize);
            if cells::is_blank(&cell.value) {
                return Ok(());
            }
            if own_row > row {
                end_rows(&mut text, column, own_row - row)?;
                (row, column) = (own_row, first);
            }
            text.extend(std::iter::repeat_n(',', own_column - column));
            cells::write(&cell.value, extent.details[own_column], mark, &mut text);
            column = own_column;
            Ok(())
        })?;
        end_rows(&mut text, column, 1)?;
        Ok(out.flush()?)
    }
}
