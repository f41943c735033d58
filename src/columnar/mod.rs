//! Arrow in and out: key ids, time ticks, sorting, the row store and the gather.

mod categories;
mod coded_columns;
mod dictionary;
mod footprint;
mod key_bits;
mod key_cache;
mod key_hasher;
mod key_ids;
mod key_part;
mod key_type;
mod local_days;
mod numbers;
mod row_indices;
mod row_sizes;
mod row_store;
mod schema;
mod sort;
mod spill_error;
mod spilled_rows;
mod stored_rows;
mod strict_cast;
mod text_key;
mod ticks;
mod time_scale;
mod views;
mod zone;

pub(crate) use categories::lacks_its_order;
pub use categories::with_category_orders;
pub(crate) use coded_columns::{Codebook, Coder};
pub(crate) use dictionary::{Packer, has_too_many_values, with_dictionaries, with_wide_codes};
pub(crate) use footprint::footprint;
pub(crate) use key_bits::HashSeed;
pub(crate) use key_hasher::KeyHasher;
pub(crate) use key_ids::KeyIds;
pub(crate) use key_part::KeyPart;
pub(crate) use key_type::{common_key_type, values_of};
pub(crate) use local_days::LocalDays;
pub(crate) use numbers::{Numbers, Operation, scale_of};
pub(crate) use row_indices::RowIndices;
#[cfg(feature = "io")]
pub(crate) use row_sizes::RowSizes;
pub(crate) use row_sizes::{count_fitting, slices};
pub(crate) use row_store::{Matches, RowStore, Spilled};
pub use schema::without_notes;
pub(crate) use schema::{
    CATEGORIES, FROM_TEXT, NOT_A_TIME, ODD_CELL, TRIM_ZEROS, WHOLE_DIVISION, has_spare_places,
    list_note, listed_in, names_of,
};
pub(crate) use sort::{Position, SortColumns, concat, int_values};
pub(crate) use spill_error::{naming_spill_folder, no_room_in};
pub(crate) use stored_rows::StoredRows;
pub(crate) use strict_cast::strict_cast;
pub(crate) use time_scale::{TimeColumn, TimeScale};
pub(crate) use views::{Waste, compacted, compacted_batch};
pub(crate) use zone::{LocalTime, ZoneRules};
