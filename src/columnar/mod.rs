//! Arrow in and out: key ids, time ticks, sorting, retained rows and the gather.

mod footprint;
mod key_ids;
mod key_type;
mod parked;
mod picks;
mod retained;
mod sort;
mod spill_error;
mod ticks;
mod time_scale;

pub(crate) use footprint::footprint;
pub(crate) use key_ids::KeyIds;
pub(crate) use key_type::common_key_type;
pub(crate) use picks::Picks;
pub(crate) use retained::{Retained, with_own_buffers};
pub(crate) use sort::{SortColumns, concat, int_values};
pub(crate) use spill_error::{naming_spill_folder, no_room_in};
pub(crate) use time_scale::{NOT_A_TIME, TimeColumn, TimeScale};
