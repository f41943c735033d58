//! Tells the formats apart, by the first bytes of a file or a pipe.
//!
//! An extension or `input_format` is only held against what the bytes show. The one exception is that a user can
//! declare anything to be text.

use datafusion::common::{Result, plan_err};

use crate::source::error::{ReadError, cannot_read};
use crate::source::options::read_options::ReadOptions;
use crate::source::store::bytes::{Bytes, peek};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum InputFormat {
    Text,
    Parquet,
    ArrowFile,
    ArrowStream,
    Avro,
    Workbook,
}

impl InputFormat {
    /// Whether it is read from its end, and so must be a plain file.
    pub fn needs_seeking(self) -> bool {
        matches!(self, Self::Parquet | Self::ArrowFile | Self::Workbook)
    }

    /// Whether files of the two formats can be one table.
    pub fn goes_with(self, other: Self) -> bool {
        let is_arrow = |format| matches!(format, Self::ArrowFile | Self::ArrowStream);
        self == other || (is_arrow(self) && is_arrow(other))
    }
}

/// The format, and the whole stream again.
pub(crate) fn format_of(
    name: &str,
    bytes: Bytes,
    options: &ReadOptions,
) -> Result<(InputFormat, Bytes)> {
    let (head, bytes) = peek(bytes, 4).map_err(|error| cannot_read(name, error))?;
    let (head, bytes) = match head == b"ARRO" || head == b"PAR1" {
        true => peek(bytes, 8).map_err(|error| cannot_read(name, error))?,
        false => (head, bytes),
    };
    let found = match head[..] {
        // A header such as `PAR1,PAR2` goes on in printable characters.
        [b'P', b'A', b'R', b'1', ref rest @ ..]
            if rest.is_empty()
                || rest
                    .iter()
                    .any(|byte| *byte < b'\t' || (14..32).contains(byte)) =>
        {
            InputFormat::Parquet
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => InputFormat::ArrowFile,
        [0xff, 0xff, 0xff, 0xff] => InputFormat::ArrowStream,
        [b'O', b'b', b'j', 1] => InputFormat::Avro,
        [b'P', b'K', 3, 4] => InputFormat::Workbook,
        [0xd0, 0xcf, 0x11, 0xe0] => {
            return Err(ReadError::OldWorkbook(name.to_owned()).into());
        }
        _ => InputFormat::Text,
    };
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase());
    let expected = match (options.input_format.as_deref(), extension.as_deref()) {
        (Some("csv" | "tsv" | "jsonl"), _) => return Ok((InputFormat::Text, bytes)),
        (Some("parquet"), _) | (None, Some("parquet")) if found != InputFormat::Parquet => {
            "Parquet"
        }
        (Some("arrow" | "arrows"), _) | (None, Some("arrow" | "arrows" | "feather" | "ipc"))
            if found == InputFormat::Text =>
        {
            "Arrow IPC"
        }
        (Some("avro"), _) | (None, Some("avro")) if found != InputFormat::Avro => "Avro",
        (Some("xlsx"), _) if found != InputFormat::Workbook => "a workbook",
        (None | Some("parquet" | "arrow" | "arrows" | "avro" | "xlsx"), _) => {
            if options.cdc.is_some() && !matches!(found, InputFormat::Text | InputFormat::Avro) {
                return plan_err!("`cdc` reads JSON and Avro, and {name} is neither");
            }
            return Ok((found, bytes));
        }
        (Some(other), _) => {
            return plan_err!(
                "`input_format` is '{other}', but must be csv, jsonl, parquet, arrow, avro or xlsx"
            );
        }
    };
    Err(ReadError::WrongFormat(name.to_owned(), expected).into())
}
