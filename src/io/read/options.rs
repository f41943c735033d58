//! Overrides for the guesses made when a table is read.

use crate::exec::{HIDDEN, is_hidden};
use crate::spec::{JoinOptions, Side};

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
    /// In a repeated hour, rows are in summer time until the clock steps back. It is an error if it never does.
    InOrder,
}

/// What becomes of a cell in a join's time column that is no time, such as `Pending` or `Total`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum BadTimes {
    /// It is an error.
    #[default]
    Error,
    /// Its row is [`Invalid`](crate::Status::Invalid). The column is then text, as it was typed.
    Invalid,
}

/// Two columns that are read as one time.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DateAndTime {
    pub date: String,
    pub time: String,
}

impl DateAndTime {
    /// How messages name it.
    pub fn name(&self) -> String {
        format!("{} + {}", self.date, self.time)
    }

    /// The column that the table gains for it, which no join shows.
    pub fn column(&self) -> String {
        format!("{HIDDEN}joined:{}", self.name())
    }
}

/// The columns that are known to have a part in some join.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Roles {
    pub keys: Vec<String>,
    pub times: Vec<String>,
    /// Those of `valid_to`.
    pub ends: Vec<String>,
    pub dates_and_times: Vec<DateAndTime>,
}

impl Roles {
    /// Without repeats, as one table may be both sides.
    pub fn distinct_dates_and_times(&self) -> impl Iterator<Item = &DateAndTime> {
        let all = &self.dates_and_times;
        all.iter().enumerate().filter(|(at, one)| !all[..*at].contains(one)).map(|(_, one)| one)
    }

    pub fn add(&mut self, join: &JoinOptions, side: Side) {
        let named = |option| join.texts_for(side, option).iter().filter(|name| !is_hidden(name)).cloned();
        self.keys.extend(named("key"));
        self.times.extend(named("time"));
        self.ends.extend(named("valid_to"));
    }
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
    pub(crate) sheet: Option<String>,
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
    pub(crate) bad_times: BadTimes,
    pub(crate) live: bool,
    /// The line end of text that we wrote ourselves.
    pub(crate) newline: Option<u8>,
    /// The columns that are computed with, if the others only go back out as text. Those stay as typed.
    pub(crate) computed_with: Option<Vec<String>>,
    /// All that one join compares. They are the columns of JSON Lines without any row.
    pub(crate) compared: Vec<String>,
    pub(crate) roles: Roles,
    /// How long a live input may be silent before its types are taken from `schema` alone.
    pub(crate) idle_timeout: Option<std::time::Duration>,
    #[cfg(feature = "kafka")]
    pub(crate) kafka: crate::io::KafkaOptions,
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
        /// `csv`, `jsonl`, `parquet`, `arrow` or `xlsx`.
        input_format,
        /// The sheet of a workbook. The default is the first.
        sheet,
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
        /// What becomes of a cell in a join's time column that is no time.
        bad_times: BadTimes,
        /// Reads a pipe as it arrives, as an unbounded table, and not to its end first.
        live: bool,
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
        self.roles.add(join, side);
        let compared = ["key", "time", "arrival"].into_iter().flat_map(|option| join.texts_for(side, option));
        self.compared.extend(compared.filter(|name| !is_hidden(name)).cloned());
        self
    }

    /// The options of one reading that serves both, unless the user's own differ.
    pub(crate) fn shared_with(&self, other: &Self) -> Option<Self> {
        let both = |own: &[String], others: &[String]| [own, others].concat();
        let [own, others] = [self, other].map(|options| Self {
            live: self.live && other.live,
            computed_with: self
                .computed_with
                .as_ref()
                .zip(other.computed_with.as_ref())
                .map(|(a, b)| both(a, b)),
            compared: both(&self.compared, &other.compared),
            roles: Roles {
                keys: both(&self.roles.keys, &other.roles.keys),
                times: both(&self.roles.times, &other.roles.times),
                ends: both(&self.roles.ends, &other.roles.ends),
                dates_and_times: [&self.roles.dates_and_times[..], &other.roles.dates_and_times].concat(),
            },
            ..options.clone()
        });
        (own == others).then_some(own)
    }

    /// How a `kafka://` location is read.
    #[cfg(feature = "kafka")]
    pub fn kafka(mut self, options: super::kafka::KafkaOptions) -> Self {
        self.kafka = options;
        self
    }
}
