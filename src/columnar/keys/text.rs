//! Text as it is compared beside a key from a text file.
//!
//! The reader drops the padding around cells, while a database pads `CHAR(6)`. macOS writes `ü` as two
//! characters, and Windows as one. And two rows that both say `N/A` have no reference in common.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::DataType;
use datafusion::common::Result;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::columnar::strict_cast::strict_cast;

/// `None` for a mark of NULL.
fn cleaned<'a>(text: &'a str, null_marks: &[String]) -> Option<Cow<'a, str>> {
    let text = text.trim();
    match text {
        _ if null_marks.iter().any(|mark| mark == text) => None,
        _ if text.is_ascii() || is_nfc(text) => Some(text.into()),
        _ => Some(text.nfc().collect()),
    }
}

/// The texts without their padding, in Unicode's composed form (NFC), and with NULL for each of the marks.
pub(crate) fn cleaned_texts(column: &ArrayRef, null_marks: &[String]) -> Result<ArrayRef> {
    let column = strict_cast(column, &DataType::Utf8View)?;
    let texts = column.as_string_view();
    // Nearly every key is clean, and this look at its bytes is all that it costs.
    let mut starts_a_mark = [false; 256];
    null_marks
        .iter()
        .filter_map(|mark| mark.bytes().next())
        .for_each(|first| starts_a_mark[usize::from(first)] = true);
    let is_plain = |text: &str| match text.as_bytes() {
        bytes @ [first, ..] => {
            bytes.is_ascii()
                && *first > b' '
                && bytes[bytes.len() - 1] > b' '
                && !starts_a_mark[usize::from(*first)]
        }
        [] => true,
    };
    let is_clean =
        |text| is_plain(text) || cleaned(text, null_marks).is_some_and(|cleaned| cleaned == text);
    if texts.iter().flatten().all(is_clean) {
        return Ok(column);
    }
    Ok(Arc::new(StringViewArray::from_iter(
        texts.iter().map(|text| cleaned(text?, null_marks)),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_forms_and_marks_are_settled() {
        let typed = ["AB1  ", "\u{a0}x", "Zu\u{308}rich", " N/A", "NA", ""];
        let column: ArrayRef = Arc::new(StringViewArray::from_iter_values(typed));
        let cleaned = cleaned_texts(&column, &["N/A".to_owned()]).unwrap();
        let expected = [
            Some("AB1"),
            Some("x"),
            Some("Zürich"),
            None,
            Some("NA"),
            Some(""),
        ];
        assert_eq!(Vec::from_iter(cleaned.as_string_view()), expected);
    }
}
