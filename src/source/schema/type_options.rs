//! The options for reading that bear on the types of text, checked and parsed.
//!
//! They are plain data, and part of a `ReadSchema`. Their methods are the rules that inference and conversion must
//! share: which cells are NULL, which instant a written time is, and which Arrow type a kind has.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::{Result, plan_err};

use super::declared::parse_schema;
use super::kind::{JSON_TEXT, KEY_NULL_MARKS, Kind, Spelling, TimeShape};
use super::parse::time_pattern::Pattern;
use super::parse::times::{self, Moment, Read};
use super::parse::zone::Zone;
use super::problem::CellProblem;
use crate::columnar::{
    CDC_DELETED, CDC_TIME, FROM_TEXT, OF_A_CHANGE, TRIM_ZEROS, WHOLE_DAYS, list_note,
};
use crate::source::options::read_options::ReadOptions;
use crate::source::options::roles::Roles;
use crate::source::options::values::BadTimes;
use crate::source::options::values::TypeChange;
use crate::spec::Edition;

#[derive(Debug)]
pub(crate) struct TypeOptions {
    pub(crate) mark: Option<u8>,
    pub(crate) spelling: Spelling,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) zone: Option<Zone>,
    pub(crate) declared: Vec<(String, Kind)>,
    pub(crate) tolerates_bad_times: bool,
    /// What `null` lists.
    pub(crate) null_marks: Option<Vec<String>>,
    pub(crate) sets_bad_rows_aside: bool,
    pub(crate) is_change_log: bool,
    pub(crate) floats: bool,
    pub(crate) passes_text_through: bool,
    pub(crate) time_format: Option<String>,
    /// A cell that does not fit asks for a wider type.
    pub(crate) widens: bool,
    /// The changes that the job's query cannot take.
    pub(crate) refused: Vec<TypeChange>,
    pub(crate) edition: Edition,
    pub(crate) roles: Roles,
}

impl TypeOptions {
    pub fn new(options: &ReadOptions) -> Result<Self> {
        let mark = match options.decimal {
            None => None,
            Some(mark @ ('.' | ',')) => Some(mark as u8),
            Some(other) => return plan_err!("`decimal` is '{other}', but must be . or ,"),
        };
        let (spelling, pattern) = match options
            .time_format
            .as_deref()
            .map(|format| (format, Pattern::new(format)))
        {
            None => (Spelling::Plain, None),
            Some(("day-first" | "dmy", _)) => (Spelling::DayFirst, None),
            Some(("month-first" | "mdy", _)) => (Spelling::MonthFirst, None),
            Some((_, Some(pattern))) => (Spelling::Plain, Some(pattern)),
            Some((other, None)) => {
                return plan_err!(
                    "`time_format` is '{other}', but must be day-first, month-first or a pattern like '%d/%m/%Y %H:%M'"
                );
            }
        };
        let mut declared = options
            .schema
            .as_deref()
            .map(parse_schema)
            .transpose()?
            .unwrap_or_default();
        // Where `schema` lists all the fields to read, these two need not be among them.
        if options.cdc.is_some() && !declared.is_empty() {
            let own = parse_schema(&format!("{CDC_DELETED} BOOLEAN, {CDC_TIME} TIMESTAMPTZ(6)"))?;
            declared.retain(|(name, _)| own.iter().all(|(other, _)| name != other));
            declared.extend(own);
        }
        Ok(Self {
            is_change_log: options.cdc.is_some(),
            mark,
            spelling,
            pattern,
            zone: Zone::of(options)?,
            declared,
            roles: options.roles.clone(),
            tolerates_bad_times: options.bad_times == BadTimes::Invalid,
            null_marks: options.null.as_deref().map(|marks| {
                let marks = marks
                    .split(',')
                    .map(str::trim)
                    .filter(|mark| !mark.is_empty());
                marks.map(str::to_owned).collect()
            }),
            sets_bad_rows_aside: options.bad_rows.is_some(),
            floats: options.floats,
            passes_text_through: options.passes_text_through,
            time_format: options.time_format.clone(),
            widens: options.widens,
            refused: options.refused.clone(),
            edition: options.edition,
        })
    }

    /// Whether `null` lists the cell.
    #[inline]
    pub(crate) fn is_null(&self, cell: &[u8]) -> bool {
        self.null_marks
            .as_ref()
            .is_some_and(|marks| marks.iter().any(|mark| mark.as_bytes() == cell))
    }

    pub fn declared_names(&self) -> Vec<String> {
        self.declared.iter().map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn declared_kind(&self, column: &str) -> Option<Kind> {
        let is_alike = |name: &str| {
            name.chars()
                .flat_map(char::to_lowercase)
                .eq(column.chars().flat_map(char::to_lowercase))
        };
        self.declared
            .iter()
            .rfind(|(name, _)| is_alike(name))
            .map(|(_, kind)| *kind)
    }

    /// Reads a cell as a time that is written in this way.
    #[inline]
    pub(crate) fn moment(&self, cell: &[u8], spelling: Spelling) -> Result<Moment, CellProblem> {
        if let (Spelling::Pattern, Some(pattern)) = (spelling, &self.pattern) {
            return pattern.read(cell).ok_or(CellProblem::NotThePattern);
        }
        Self::choose(times::read(cell), spelling)
    }

    #[inline]
    pub(crate) fn choose(read: Option<Read>, spelling: Spelling) -> Result<Moment, CellProblem> {
        match (read.ok_or(CellProblem::NoTime)?, spelling) {
            (Read::Certain(moment), _) => Ok(moment),
            (Read::ByOrder([day_first, _]), Spelling::DayFirst) => {
                day_first.ok_or(CellProblem::NotDayFirst)
            }
            (Read::ByOrder([_, month_first]), Spelling::MonthFirst) => {
                month_first.ok_or(CellProblem::NotMonthFirst)
            }
            (Read::ByOrder([Some(only), None] | [None, Some(only)]), _) => Ok(only),
            (Read::ByOrder(_), _) => Err(CellProblem::WhichFirst),
        }
    }

    #[inline]
    pub(crate) fn shape(&self, moment: Moment) -> TimeShape {
        match moment {
            Moment { day: None, .. } => TimeShape::TimeOfDay,
            _ if moment.offset.is_some()
                || moment.abbreviation.is_some()
                || self.zone.is_some() =>
            {
                TimeShape::Zoned
            }
            Moment { clock: None, .. } => TimeShape::Date,
            _ => TimeShape::Local,
        }
    }

    /// Whole seconds from the epoch, or from midnight.
    #[inline(always)]
    pub(crate) fn seconds(&self, moment: Moment) -> Result<i64, CellProblem> {
        let local = moment.local_seconds();
        let ahead = match (moment.offset, moment.abbreviation, &self.zone) {
            (Some(offset), ..) => offset,
            (None, Some(abbreviation), Some(zone)) => zone.offset_named(local, abbreviation)?,
            (None, Some(_), None) => {
                return Err(CellProblem::AbbreviationWithoutZone);
            }
            (None, None, Some(zone)) if moment.day.is_some() => zone.offset(local)?,
            _ => 0,
        };
        Ok(local - i64::from(ahead))
    }

    pub(crate) fn field(&self, name: &str, kind: Kind) -> Field {
        let data_type = match kind {
            Kind::Null => DataType::Null,
            Kind::Text | Kind::DeclaredText | Kind::AsTyped | Kind::Json => DataType::Utf8View,
            Kind::Boolean => DataType::Boolean,
            Kind::Integer { .. } => DataType::Int64,
            Kind::Decimal {
                precision, places, ..
            } => DataType::Decimal128(precision, places as i8),
            Kind::Float { .. } => DataType::Float64,
            Kind::Time { shape, unit, .. } => match shape {
                TimeShape::Date => DataType::Date32,
                TimeShape::TimeOfDay if unit <= TimeUnit::Millisecond => DataType::Time32(unit),
                TimeShape::TimeOfDay => DataType::Time64(unit),
                TimeShape::Local => DataType::Timestamp(unit, None),
                TimeShape::Zoned | TimeShape::ZonedDate => {
                    let zone = self.zone.as_ref().map(|zone| Arc::clone(&zone.name));
                    DataType::Timestamp(unit, zone.or(Some("UTC".into())))
                }
            },
        };
        let note = match kind {
            Kind::Json => Some(JSON_TEXT),
            Kind::Decimal { trim: true, .. } => Some(TRIM_ZEROS),
            Kind::Time {
                shape: TimeShape::ZonedDate,
                ..
            } => Some(WHOLE_DAYS),
            _ => None,
        };
        let mut notes = HashMap::from_iter(note.map(|note| (note.to_owned(), String::new())));
        if self.is_change_log && [CDC_DELETED, CDC_TIME].contains(&name) {
            notes.insert(OF_A_CHANGE.to_owned(), String::new());
        }
        // These are the columns that a key can compare as text.
        if self.edition > Edition::First && (data_type.is_string() || data_type.is_integer()) {
            let marks = self
                .null_marks
                .clone()
                .unwrap_or_else(|| KEY_NULL_MARKS.map(str::to_owned).into());
            notes.insert(FROM_TEXT.to_owned(), list_note(&marks));
        }
        Field::new(name, data_type, true).with_metadata(notes)
    }
}
