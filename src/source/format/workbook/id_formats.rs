//! Number formats that make ids, such as `00000` for a postcode, which is stored as 2134 and shown as 02134.
//!
//! The library that reads the cells does not give their formats, so this reads them from the workbook's XML. Without
//! it, such a key would lose its zeros and match nothing.

use std::io::{Read, Seek};

use calamine::{DataRef, XlsxCellReader, XlsxError};
use datafusion::common::Result;

/// What a format shows for each of its characters. `None` is a digit.
type Mask = Vec<Option<char>>;

#[derive(Default)]
pub(crate) struct IdFormats {
    /// For each style, if it has such a format.
    masks: Vec<Option<Mask>>,
    /// The cells that have one, in their order, each with its style.
    cells: Vec<((u32, u32), usize)>,
}

/// `None` unless the format is two or more zeros, with nothing among them but fixed characters.
fn mask_of(format: &str) -> Option<Mask> {
    let (mut mask, mut characters) = (Mask::new(), format.split(';').next()?.chars());
    while let Some(character) = characters.next() {
        match character {
            '0' => mask.push(None),
            '-' | ' ' => mask.push(Some(character)),
            '\\' => mask.push(Some(characters.next()?)),
            '"' => mask.extend(
                characters
                    .by_ref()
                    .take_while(|next| *next != '"')
                    .map(Some),
            ),
            _ => return None,
        }
    }
    // Text after the digits is a unit, and the cell still a number.
    (mask.iter().filter(|shown| shown.is_none()).count() > 1 && mask.last()?.is_none())
        .then_some(mask)
}

impl IdFormats {
    pub fn of(mut sheet: XlsxCellReader<impl Read + Seek>) -> Result<Self, XlsxError> {
        let styles = sheet.styles().iter();
        let masks: Vec<_> = styles
            .map(|style| mask_of(&style.number_format.as_ref()?.format_code))
            .collect();
        let mut cells = Vec::new();
        if masks.iter().any(Option::is_some) {
            while let Some((row, column, style)) = sheet.next_style_id()? {
                cells.extend(masks[style].is_some().then_some(((row, column), style)));
            }
        }
        Ok(Self { masks, cells })
    }

    /// The id that a cell shows. `None` if it shows none.
    pub fn shown(&self, place: (u32, u32), value: &DataRef) -> Option<String> {
        let found = self
            .cells
            .binary_search_by_key(&place, |(place, _)| *place)
            .ok()?;
        let mask = self.masks[self.cells[found].1].as_ref()?;
        let number = match *value {
            DataRef::Float(number @ 0.0..1e18) if number.fract() == 0.0 => number as u64,
            DataRef::Int(number) => number.try_into().ok()?,
            _ => return None,
        };
        let width = mask.iter().filter(|shown| shown.is_none()).count();
        let digits = format!("{number:0width$}");
        // The first zero takes all the digits that the format has no room for.
        let mut groups = [&digits[..=digits.len() - width]]
            .into_iter()
            .chain((digits.len() - width + 1..digits.len()).map(|at| &digits[at..=at]));
        Some(
            mask.iter()
                .map(|shown| {
                    shown.map_or_else(
                        || groups.next().unwrap_or_default().to_owned(),
                        String::from,
                    )
                })
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_of_zeros_shows_an_id() {
        let shown = |format, number| {
            let ids = IdFormats {
                masks: vec![mask_of(format)],
                cells: vec![((0, 0), 0)],
            };
            ids.shown((0, 0), &DataRef::Float(number))
        };
        assert_eq!(shown("00000", 2134.0).as_deref(), Some("02134"));
        assert_eq!(shown("000", 12345.0).as_deref(), Some("12345"));
        assert_eq!(
            shown(r"00000\-0000", 21_341_001.0).as_deref(),
            Some("02134-1001")
        );
        assert_eq!(shown("\"INV-\"0000", 7.0).as_deref(), Some("INV-0007"));
        for format in ["0", "0.00", "#,##0", "00%", "General", "00\" kg\""] {
            assert_eq!(shown(format, 7.0), None, "{format}");
        }
    }
}
