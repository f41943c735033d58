//! Column types that the user gives, as in `id TEXT, t TIMESTAMP`.
//!
//! The list is in SQL's syntax, and may leave columns out. A declared column has that type whatever its cells look
//! like, and a cell that does not fit it is an error.

use arrow::datatypes::TimeUnit;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{DataType, ExactNumberInfo, TimezoneInfo};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::kind::{Kind, Spelling, TimeShape};

const TYPES: &str =
    "TEXT, BIGINT, DOUBLE, DECIMAL(p, s), BOOLEAN, DATE, TIME, TIMESTAMP, TIMESTAMPTZ and JSON";

pub(crate) fn parse_schema(schema: &str) -> Result<Vec<(String, Kind)>> {
    let columns = Parser::new(&GenericDialect)
        .try_with_sql(schema)
        .and_then(|mut parser| {
            let columns = parser.parse_comma_separated(|parser| {
                let mut name = parser.parse_identifier()?.value;
                while parser.consume_token(&Token::Period) {
                    name = format!("{name}.{}", parser.parse_identifier()?.value);
                }
                _ = parser.consume_token(&Token::Colon);
                Ok((name, parser.parse_data_type()?))
            })?;
            parser.expect_token(&Token::EOF).map(|_| columns)
        });
    let columns = columns.map_err(|error| {
        plan_datafusion_err!("`schema` reads like 'id TEXT, t TIMESTAMP': {error}")
    })?;
    columns
        .into_iter()
        .map(|(name, data_type)| Ok((name, kind_of(&data_type)?)))
        .collect()
}

fn kind_of(data_type: &DataType) -> Result<Kind> {
    let time = |shape, digits: &Option<u64>| Kind::Time {
        shape,
        unit: unit_for(digits.map_or(9, |digits| digits.min(9) as u32)),
        spelling: Spelling::Plain,
    };
    let decimal = |precision: u64, places: i64| {
        let fits = (1..=38).contains(&precision) && (0..=precision as i64).contains(&places);
        fits.then_some(Kind::Decimal {
            mark: b'.',
            precision: precision as u8,
            places: places as u8,
            trim: false,
        })
    };
    let kind = match data_type {
        DataType::Text | DataType::Varchar(_) | DataType::String(_) | DataType::Char(_) => {
            Some(Kind::DeclaredText)
        }
        DataType::JSON => Some(Kind::Json),
        DataType::Boolean | DataType::Bool => Some(Kind::Boolean),
        DataType::BigInt(_) | DataType::Int(_) | DataType::Integer(_) | DataType::Int64 => {
            Some(Kind::Integer { mark: b'.' })
        }
        DataType::Double(_)
        | DataType::DoublePrecision
        | DataType::Float(_)
        | DataType::Float64
        | DataType::Real => Some(Kind::Float { mark: b'.' }),
        DataType::Decimal(size) | DataType::Numeric(size) => match size {
            ExactNumberInfo::PrecisionAndScale(precision, places) => decimal(*precision, *places),
            ExactNumberInfo::Precision(precision) => decimal(*precision, 0),
            ExactNumberInfo::None => decimal(38, 9),
        },
        DataType::Date => Some(time(TimeShape::Date, &Some(0))),
        DataType::Time(digits, TimezoneInfo::None) => Some(time(TimeShape::TimeOfDay, digits)),
        DataType::Timestamp(digits, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
            Some(time(TimeShape::Zoned, digits))
        }
        DataType::Timestamp(digits, _) | DataType::Datetime(digits) => {
            Some(time(TimeShape::Local, digits))
        }
        _ => None,
    };
    kind.map_or_else(
        || plan_err!("`schema`: the type {data_type} is not supported; the types are {TYPES}"),
        Ok,
    )
}

/// The coarsest unit that holds this many digits of a second.
pub(crate) fn unit_for(digits: u32) -> TimeUnit {
    match digits {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}
