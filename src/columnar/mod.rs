//! Arrow in and out: key ids, time ticks, sorting, the row store and the gather.
//!
//! These are the kernels that the engine is built from. They work on whole columns, and look at a column's type once
//! for each batch. None of them knows which join is running.

mod categories;
mod coded_columns;
mod dictionary;
mod footprint;
#[cfg(feature = "io")]
mod json_floats;
mod keys;
mod nested;
mod numbers;
mod rows;
mod same_values;
mod schema;
mod sort;
mod strict_cast;
mod time;
mod views;

pub(crate) use categories::lacks_its_order;
pub use categories::with_category_orders;
pub(crate) use coded_columns::{Codebook, Coder};
pub(crate) use dictionary::{Packer, has_too_many_values, with_dictionaries, with_wide_codes};
pub(crate) use footprint::footprint;
#[cfg(feature = "io")]
pub(crate) use json_floats::json_floats;
pub(crate) use keys::bits::HashSeed;
pub(crate) use keys::common_type::{common_key_type, values_of};
pub(crate) use keys::hasher::KeyHasher;
pub(crate) use keys::ids::KeyIds;
pub(crate) use keys::part::{KeyPart, uuid_text};
pub(crate) use nested::{FieldAndValues, with_children};
pub(crate) use numbers::{Numbers, Operation, scale_of};
pub(crate) use rows::indices::RowIndices;
#[cfg(feature = "io")]
pub(crate) use rows::sizes::RowSizes;
pub(crate) use rows::sizes::{count_fitting, slices};
pub(crate) use rows::spill_error::{naming_spill_folder, no_room_in};
pub(crate) use rows::store::{Matches, RowStore, Spilled};
pub(crate) use rows::stored::StoredRows;
pub(crate) use same_values::same_values_as;
pub use schema::without_notes;
pub(crate) use schema::{
    CATEGORIES, CDC_DELETED, CDC_TIME, FROM_TEXT, NOT_A_TIME, ODD_CELL, OF_A_CHANGE, TRIM_ZEROS,
    WHOLE_DAYS, WHOLE_DIVISION, batch_of, column_of_a_change, has_spare_places, list_note,
    listed_in, names_of, retyped, with_fields,
};
pub(crate) use sort::{Position, SortColumns, concat, int_values};
pub(crate) use strict_cast::strict_cast;
pub(crate) use time::business_days::BusinessDays;
#[cfg(feature = "cli")]
pub(crate) use time::business_days::holiday_in;
pub(crate) use time::calendar::{CalendarBounds, LocalCalendar};
pub(crate) use time::horizons::Moves;
pub(crate) use time::local_days::{LocalDays, WindowSize};
pub(crate) use time::range_ends::{RangeEnds, stretches};
#[cfg(feature = "io")]
pub(crate) use time::scale::decimal_text;
pub(crate) use time::scale::{Axis, TimeColumn, TimeScale};
pub(crate) use time::zone::{LocalTime, ZoneRules};
pub(crate) use views::{Waste, compacted, compacted_batch};
