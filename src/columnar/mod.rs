//! Arrow in and out: key ids, time ticks, sorting, the row store and the gather.

mod dictionary;
mod footprint;
mod key_bits;
mod key_hasher;
mod key_ids;
mod key_part;
mod key_type;
mod row_indices;
mod row_sizes;
mod row_store;
mod schema;
mod sort;
mod spill_error;
mod spilled_rows;
mod stored_rows;
mod ticks;
mod time_scale;
mod views;

pub(crate) use dictionary::{Packer, has_too_many_values, with_dictionaries, with_wide_codes};
pub(crate) use footprint::footprint;
pub(crate) use key_bits::HashSeed;
pub(crate) use key_hasher::KeyHasher;
pub(crate) use key_ids::KeyIds;
pub(crate) use key_part::KeyPart;
pub(crate) use key_type::{common_key_type, values_of};
pub(crate) use row_indices::RowIndices;
pub(crate) use row_sizes::{count_fitting, slices};
pub(crate) use row_store::{Matches, RowStore, Spilled};
pub(crate) use schema::names_of;
pub use schema::without_notes;
pub(crate) use sort::{Position, SortColumns, concat, int_values};
pub(crate) use spill_error::{naming_spill_folder, no_room_in};
pub(crate) use stored_rows::StoredRows;
pub(crate) use time_scale::{NOT_A_TIME, TimeColumn, TimeScale};
pub(crate) use views::{Waste, compacted, compacted_batch};
