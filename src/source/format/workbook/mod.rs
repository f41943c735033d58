//! One sheet of an `.xlsx` workbook as CSV, so that the rules for text find its header and types.
//!
//! The sheet is written to a temporary file with a line for each of its rows, so a message about a line names the right
//! row. `rows` fills in merged cells, and `cells` writes the values.

mod cells;
mod id_formats;
mod rows;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxCellFormulaMetadataRecord};
use datafusion::common::{Result, plan_err};

use super::text::files::TextFiles;
use crate::source::error::{ReadError, cannot_read};
use crate::source::input::Input;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guess;
use crate::source::schema::report::Report;
use crate::source::store::listing::DataFile;
use crate::source::store::scratch::Scratch;
use crate::spec::{Edition, counted};
use cells::Detail;
use id_formats::IdFormats;
use rows::{Rows, too_much_text};

/// The texts of a workbook are held in memory, and are part of this.
const MOST_UNPACKED: u64 = 256 << 20;
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

/// Writes the sheet of each workbook to a temporary file, and opens those as text.
pub(crate) fn open_workbooks(input: &Input, files: Vec<DataFile>) -> Result<TextFiles> {
    let sheets = files
        .iter()
        .map(|file| as_text(file, &input.options, &input.report));
    let sheets = sheets.collect::<Result<_>>()?;
    let as_csv = Input {
        options: text_options(&input.options),
        ..input.clone()
    };
    let mut source = TextFiles::whole(&as_csv, sheets)?;
    source.description = "a sheet of a workbook".to_owned();
    Ok(source)
}

/// The options for reading what [`as_text`] writes.
fn text_options(options: &ReadOptions) -> ReadOptions {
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

fn as_text(file: &DataFile, options: &ReadOptions, report: &Report) -> Result<DataFile> {
    check_size(file)?;
    let mut book = Xlsx::new(BufReader::new(File::open(&file.path)?))
        .map_err(|error| ReadError::NoWorkbook(file.name.clone(), error.to_string()))?;
    let name = pick_sheet(&book, &file.name, options, report)?;
    let mut sheet = Sheet {
        book: &mut book,
        name,
        file: &file.name,
        mark: options.decimal.unwrap_or('.'),
        is_read_as_shown: options.edition > Edition::First,
    };
    let extent = sheet.measure(awaits_calculation(file)?, report)?;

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
        let mut archive = zip::ZipArchive::new(BufReader::new(File::open(&file.path)?))?;
        let mut bytes = 0;
        for part in 0..archive.len() {
            bytes += io::copy(
                &mut archive.by_index(part)?.take(MOST_UNPACKED + 1 - bytes),
                &mut io::sink(),
            )?;
        }
        Ok(bytes)
    };
    if count().map_err(|error| cannot_read(&file.name, error))? > MOST_UNPACKED {
        return Err(ReadError::WorkbookTooLarge(file.name.clone(), MOST_UNPACKED >> 20).into());
    }
    Ok(())
}

/// Whether the program that wrote it asks a spreadsheet to compute its formulas. Excel never does.
fn awaits_calculation(file: &DataFile) -> Result<bool> {
    let mut archive =
        zip::ZipArchive::new(BufReader::new(File::open(&file.path)?)).map_err(io::Error::from)?;
    let settings = archive
        .by_name("xl/workbook.xml")
        .ok()
        .and_then(|part| io::read_to_string(part).ok());
    Ok(settings.is_some_and(|xml| {
        ["1", "true"]
            .iter()
            .any(|yes| xml.contains(&format!("fullCalcOnLoad=\"{yes}\"")))
    }))
}

/// Such as `C7`.
fn cell_name((row, column): (u32, u32)) -> String {
    let rests = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters: Vec<_> = rests
        .map(|rest| char::from(b'A' + (rest % 26) as u8))
        .collect();
    format!("{}{}", String::from_iter(letters.iter().rev()), row + 1)
}

type Book = Xlsx<BufReader<File>>;

fn pick_sheet(book: &Book, file: &str, options: &ReadOptions, report: &Report) -> Result<String> {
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
        report.tell(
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
    /// Otherwise it is read as it is stored, as the first edition does.
    is_read_as_shown: bool,
}

impl Sheet<'_> {
    fn for_each_cell(
        &mut self,
        mut take: impl FnMut(XlsxCellFormulaMetadataRecord) -> Result<()>,
    ) -> Result<()> {
        let damaged = |error| cannot_read(self.file, error);
        let mut cells = self
            .book
            .worksheet_cells_reader(&self.name)
            .map_err(damaged)?;
        let mut last = None;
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

    fn measure(&mut self, awaits_calculation: bool, report: &Report) -> Result<Extent> {
        let mut extent = Extent {
            first_column: usize::MAX,
            details: Vec::new(),
        };
        let (file, mut text, mut text_bytes, mut rows, mut last_row) =
            (self.file, String::new(), 0, 0, None);
        let (mut first_without_value, mut first_formula, mut formulas_are_zero) =
            (None, None, true);
        let (mut first_error, mut errors) = (None, 0);
        self.for_each_cell(|cell| {
            let (row, column) = (cell.pos.0, cell.pos.1 as usize);
            if cell.formula.is_some() {
                first_formula.get_or_insert(cell.pos);
                first_without_value =
                    first_without_value.or((cell.value == DataRef::Empty).then_some(cell.pos));
                formulas_are_zero &= cells::is_zero(&cell.value);
            }
            if let DataRef::Error(error) = &cell.value {
                first_error.get_or_insert_with(|| format!("{error} in {}", cell_name(cell.pos)));
                errors += 1;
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
            too_much_text(file, text_bytes + rows * extent.details.len())?;
            Ok(())
        })?;

        // Some libraries store no result for a formula, and others a zero.
        let uncomputed = first_without_value
            .or(first_formula.filter(|_| awaits_calculation && formulas_are_zero));
        if let Some(place) = uncomputed.filter(|_| self.is_read_as_shown) {
            return Err(ReadError::Uncomputed(file.to_owned(), cell_name(place)).into());
        }
        if let Some(first) = first_error.filter(|_| self.is_read_as_shown) {
            let finding = format!(
                "an error is read as NULL, in {} from {first}",
                counted(errors, "cell")
            );
            report.tell(
                file,
                Guess::warning("errors", finding, "mend the formulas if a value was meant"),
            );
        }
        if rows == 0 {
            let sheets = self.book.sheet_names().join(", ");
            let (file, sheet) = (file.to_owned(), self.name.clone());
            return Err(ReadError::EmptySheet {
                file,
                sheet,
                sheets,
            }
            .into());
        }
        Ok(extent)
    }

    fn write(&mut self, extent: &Extent, out: impl Write) -> Result<()> {
        let (file, mark, is_read_as_shown) = (self.file, self.mark, self.is_read_as_shown);
        let damaged = |error| cannot_read(file, error);
        let (merged, ids) = match is_read_as_shown {
            true => (
                self.book
                    .merge_cells_by_sheet_name(&self.name)
                    .map_err(damaged)?,
                IdFormats::of(
                    self.book
                        .worksheet_cells_reader(&self.name)
                        .map_err(damaged)?,
                )
                .map_err(damaged)?,
            ),
            false => Default::default(),
        };
        let mut rows = Rows::new(
            file,
            extent.first_column..extent.details.len(),
            &merged,
            out,
        );
        self.for_each_cell(|cell| {
            if cells::is_blank(&cell.value) {
                return Ok(());
            }
            let mut text = String::new();
            match ids.shown(cell.pos, &cell.value) {
                Some(id) => cells::write(&DataRef::String(id), Detail::Days, mark, &mut text),
                None if is_read_as_shown && matches!(cell.value, DataRef::Error(_)) => {}
                None => cells::write(
                    &cell.value,
                    extent.details[cell.pos.1 as usize],
                    mark,
                    &mut text,
                ),
            }
            rows.add(
                cell.pos,
                text,
                matches!(
                    cell.value,
                    DataRef::Float(_) | DataRef::Int(_) | DataRef::DateTime(_)
                ),
            )
        })?;
        rows.finish()
    }
}
