//! Overrides for the guesses made when a table is read, each listed once for Rust, the flags and Python.
//!
//! To add an option, add it to the list below, and obey it where it applies. The builder method, the flag, the parser
//! and the help all come from that entry.

use datafusion::common::{Result, plan_datafusion_err, plan_err};

use super::roles::Roles;
use super::values::{BadTimes, ClockChange, FromText};
use crate::spec::{Edition, JoinOptions, OptionInfo, Side, Takes};

/// Makes `READ_OPTIONS`, and `ReadOptions` with its builder methods and its parser.
macro_rules! read_options {
    (
        texts {$($(#[doc = $text_help:literal])+ $text:ident: $type_name:literal;)+}
        $($(#[doc = $help:literal])+ $name:ident: $type:ty => $stored:ty;)+
    ) => {
        /// Every option for reading.
        pub const READ_OPTIONS: &[OptionInfo] = &[
            $(OptionInfo {
                name: stringify!($text),
                takes: Takes::One($type_name),
                help: concat!($($text_help, "\n"),+),
            },)+
            $(OptionInfo { name: stringify!($name), takes: <$type>::TAKES, help: concat!($($help, "\n"),+) },)+
            OptionInfo { name: "no_header", takes: Takes::Nothing, help: "The first row is data." },
            OptionInfo { name: "columns", takes: Takes::One("NAMES"), help: "Names for the columns, separated by commas." },
        ];

        /// How [`open_table`](crate::open_table) reads. Whatever is not set is found from the data.
        ///
        /// ```
        /// use datafusion_timejoin::ReadOptions;
        ///
        /// let options = ReadOptions::new().delimiter(';').time_format("day-first").timezone("Europe/Berlin");
        /// ```
        #[derive(Debug, Clone, Default, PartialEq)]
        #[must_use]
        pub struct ReadOptions {
            $(pub(crate) $text: Option<String>,)+
            $(pub(crate) $name: $stored,)+
            pub(crate) columns: Vec<String>,
            pub(crate) live: bool,
            /// The line end of text that we wrote ourselves.
            pub(crate) newline: Option<u8>,
            /// The columns that no join computes with only go back out as text, so they stay as they were typed.
            pub(crate) passes_text_through: bool,
            pub(crate) roles: Roles,
            /// The input belongs to a job that can plan anew when a live or growing input needs wider types.
            pub(crate) widens: bool,
            /// The changes of type that such a job cannot take.
            pub(crate) refused: Vec<super::values::TypeChange>,
            pub(crate) edition: Edition,
            /// How long a live input may be silent before its types are taken from `schema` alone.
            pub(crate) idle_timeout: Option<std::time::Duration>,
            #[cfg(feature = "kafka")]
            pub(crate) kafka: crate::source::kafka::options::KafkaOptions,
        }

        impl ReadOptions {
            $(
                $(#[doc = $text_help])+
                pub fn $text(mut self, value: impl Into<String>) -> Self {
                    self.$text = Some(value.into());
                    self
                }
            )+
            $(
                $(#[doc = $help])+
                pub fn $name(mut self, value: $type) -> Self {
                    self.$name = value.into();
                    self
                }
            )+

            /// Sets an option by its name, from text.
            pub(crate) fn set(self, name: &str, text: &str) -> Result<Self> {
                Ok(match name {
                    $(stringify!($text) => self.$text(text),)+
                    $(stringify!($name) => self.$name(parsed(name, text)?),)+
                    "no_header" => self.header(!parsed::<bool>(name, text)?),
                    "columns" => self.columns(text.split(',').map(str::trim)),
                    _ => return plan_err!("unknown option `{name}` for reading"),
                })
            }
        }
    };
}

read_options! {
    texts {
        /// The format: "csv", "jsonl", "parquet", "arrow", "avro" or "xlsx".
        input_format: "FORMAT";
        /// The sheet of a workbook. The default is the first.
        sheet: "NAME";
        /// The encoding of text, such as "utf-8", "utf-16le" or "windows-1252".
        encoding: "NAME";
        /// What every comment line starts with, or "none".
        comment: "TEXT";
        /// The character around cells, or "none". The default is a double quote.
        quote: "CHAR";
        /// Types for some or all columns, as in 'id TEXT, t TIMESTAMP, price DECIMAL(10, 2)'.
        schema: "TYPES";
        /// How times are written: "day-first", "month-first", or a pattern such as '%d/%m/%Y %H:%M'.
        time_format: "FORMAT";
        /// The zone of times that have none, such as "Europe/Berlin" or "+02:00". Given for all inputs of the
        /// command or of Python, it is also the zone of expressions and of tumbling windows.
        timezone: "ZONE";
        /// The cells that stand for no value, in every column, separated by commas. Without it, N/A, #N/A,
        /// NULL and \N do so in a key.
        null: "MARKS";
        /// Sets each row of text or message that cannot be read aside in this file or topic, as JSON with its
        /// input, place, cause and raw text.
        bad_rows: "FILE";
        /// The input is a change log in this form: "debezium". Each change is read as its row, with the
        /// columns cdc_deleted and cdc_time.
        cdc: "FORMAT";
    }

    /// The character between cells, or "tab" or "space". A space stands for any run of spaces and tabs.
    delimiter: char => Option<char>;
    /// The first row names the columns.
    header: bool => Option<bool>;
    /// The number of lines above the table.
    skip_lines: usize => Option<usize>;
    /// Rows may lack their last cells. Those are missing values.
    short_rows: bool => bool;
    /// The decimal sign: a point or a comma.
    decimal: char => Option<char>;
    /// Reads numbers with a decimal sign as floats, and not as exact decimals.
    floats: bool => bool;
    /// The input has its newest row first, so its row order is reversed.
    newest_first: bool => bool;
    /// What a time cell that is no time does: "error" (the default), or "invalid" to make its row invalid.
    bad_times: BadTimes => BadTimes;
    /// For a local time that a clock change skips or repeats: "error" (the default), "earlier",
    /// "later", or "in-order" to go by the order of the rows.
    clock_change: ClockChange => ClockChange;
}

fn parsed<T: FromText>(name: &str, text: &str) -> Result<T> {
    T::from_text(text)
        .ok_or_else(|| plan_datafusion_err!("`{name}` is '{text}', but must be {}", T::ALLOWED))
}

impl ReadOptions {
    /// Everything is found from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a pipe as it arrives, as an unbounded table, and not to its end first.
    pub fn live(mut self, value: bool) -> Self {
        self.live = value;
        self
    }

    /// Names the columns, in place of the header or of `column_1`, `column_2` and so on.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = names.into_iter().map(Into::into).collect();
        self
    }

    /// Says that the table will be this side of a join with these options.
    ///
    /// Text must know that beforehand for a dotted name in JSON, and, if it is live, for keys and times that
    /// are not what their first rows suggest.
    pub fn for_join(mut self, join: &JoinOptions, side: Side) -> Self {
        self.roles.add_side(join, side);
        self
    }

    /// The options of one reading that serves both, unless the user's own differ.
    pub(crate) fn shared_with(&self, other: &Self) -> Option<Self> {
        let [own, others] = [self, other].map(|options| Self {
            live: self.live && other.live,
            passes_text_through: self.passes_text_through && other.passes_text_through,
            roles: self.roles.with(&other.roles),
            ..options.clone()
        });
        (own == others).then_some(own)
    }

    /// How a `kafka://` location is read.
    #[cfg(feature = "kafka")]
    pub fn kafka(mut self, options: crate::source::kafka::options::KafkaOptions) -> Self {
        self.kafka = options;
        self
    }
}
