//! The output formats, and what each of them offers the writer.
//!
//! A format implements [`Encode`], which turns batches into bytes and knows nothing of where they go. A new one also
//! gets a name in [`Format`], and a line in `writer`.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};

use super::formulas::Formulas;

pub(crate) trait Encode: Send {
    fn batch(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;

    /// For a format whose rows name their own columns.
    fn change_columns(&mut self, _schema: &SchemaRef) {}

    fn end(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Arrow,
    ArrowStream,
    Table,
    Avro,
    Xlsx,
}

impl Format {
    pub const NAMES: [&str; 9] = [
        "csv", "tsv", "jsonl", "parquet", "arrow", "arrows", "table", "avro", "xlsx",
    ];

    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "ipc" | "feather" => Self::Arrow,
            "arrows" => Self::ArrowStream,
            "avro" => Self::Avro,
            "xlsx" => Self::Xlsx,
            "table" | "txt" => Self::Table,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// By extension; CSV if there is none.
    pub fn of_path(path: &str) -> Result<Self> {
        let plain = path.trim_end_matches(".gz").trim_end_matches(".zst");
        match std::path::Path::new(plain)
            .extension()
            .map(|extension| extension.to_string_lossy())
        {
            None => Ok(Self::Csv),
            Some(extension) => match Self::named(&extension) {
                Some(format) => Ok(format),
                None => plan_err!(
                    "the format of {path} is unknown: end it in .csv, .tsv, .jsonl, .parquet, .arrow, .arrows, .avro or .xlsx, or give `format`"
                ),
            },
        }
    }

    /// Whether one stream of it can hold rows of different types.
    pub fn is_text(self) -> bool {
        self.is_untyped() || self == Self::Jsonl
    }

    /// Such a format has a header, which fixes its columns.
    pub fn is_untyped(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Table)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Style {
    pub format: Format,
    pub formulas: Formulas,
    /// Each batch is passed on as soon as it is written.
    pub live: bool,

    /// The text goes on from an earlier one, which has the header.
    pub continues: bool,
    pub threads: usize,
    pub memory_limit: Option<usize>,
}
