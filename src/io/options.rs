//! Overrides for the guesses made when a table is read.

/// What becomes of a local time that a clock change skips or repeats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum ClockChange {
    /// It is an error.
    #[default]
    Error,
    /// It is the earlier of the two instants that it could mean.
    Earlier,
    /// It is the later of the two.
    Later,
}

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
    pub(crate) input_format: Option<String>,
    pub(crate) delimiter: Option<char>,
    pub(crate) encoding: Option<String>,
    pub(crate) header: Option<bool>,
    pub(crate) skip_lines: Option<usize>,
    pub(crate) comment: Option<String>,
    pub(crate) quote: Option<String>,
    pub(crate) columns: Vec<String>,
    pub(crate) short_rows: bool,
    pub(crate) decimal: Option<char>,
    pub(crate) floats: bool,
    pub(crate) schema: Option<String>,
    pub(crate) time_format: Option<String>,
    pub(crate) timezone: Option<String>,
    pub(crate) clock_change: ClockChange,
    pub(crate) live: bool,
    /// The line end of text that we wrote ourselves.
    pub(crate) newline: Option<u8>,
    /// The columns that are computed with, if the others only go back out as text. Those stay as typed.
    pub(crate) computed_with: Option<Vec<String>>,
    /// The join's keys and times. They are the columns of JSON Lines without any row.
    pub(crate) compared: Vec<String>,
    /// How long a live input may be silent before its types are taken from `schema` alone.
    pub(crate) idle_timeout: Option<std::time::Duration>,
    /// A column that may hold 9999-12-31, which nanoseconds cannot.
    pub(crate) open_ended: Option<String>,
    #[cfg(feature = "kafka")]
    pub(crate) kafka: super::KafkaOptions,
}

macro_rules! setters {
    ($($(#[$doc:meta])+ $name:ident: $argument:ty,)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, value: $argument) -> Self {
            self.$name = value.into();
            self
        }
    )+};
}

macro_rules! text_setters {
    ($($(#[$doc:meta])+ $name:ident,)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, value: impl Into<String>) -> Self {
            self.$name = Some(value.into());
            self
        }
    )+};
}

impl ReadOptions {
    /// Everything is found from the data.
    pub fn new() -> Self {
        Self::default()
    }

    text_setters! {
        /// `csv`, `jsonl`, `parquet` or `arrow`.
        input_format,
        /// A label such as `utf-8`, `utf-16le` or `windows-1252`.
        encoding,
        /// What every comment line starts with, or `none`.
        comment,
        /// The character that encloses cells, or `none`. The default is `"`.
        quote,
        /// Types for some or all columns, as in `id TEXT, t TIMESTAMP, price DECIMAL(10, 2)`.
        schema,
        /// `day-first`, `month-first`, or a pattern such as `%d/%m/%Y %H:%M`.
        time_format,
        /// The zone of times that have none, such as `Europe/Berlin` or `+02:00`.
        timezone,
    }

    setters! {
        /// The character between cells. A space stands for any run of spaces and tabs.
        delimiter: char,
        /// Whether the first row names the columns.
        header: bool,
        /// How many lines stand above the table.
        skip_lines: usize,
        /// Whether a row may have fewer cells than the header. The missing ones are NULL.
        short_rows: bool,
        /// The decimal mark: `.` or `,`.
        decimal: char,
        /// Reads numbers with a decimal mark as floats, and not as exact decimals.
        floats: bool,
        /// What becomes of a local time that a clock change skips or repeats.
        clock_change: ClockChange,
        /// Reads a pipe as it arrives, as an unbounded table, and not to its end first.
        live: bool,
    }

    /// Names the columns, in place of the header or of `column_1`, `column_2` and so on.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = names.into_iter().map(Into::into).collect();
        self
    }

    /// How a `kafka://` location is read.
    #[cfg(feature = "kafka")]
    pub fn kafka(mut self, options: super::KafkaOptions) -> Self {
        self.kafka = options;
        self
    }
}
