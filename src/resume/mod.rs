//! Checkpoints: the folder's format, saving and restoring. `docs/checkpoints.md` states the format.

mod checkpoint;
mod crash;
mod folder;
mod kept_output;
mod numbered_files;
mod restore;
mod rows_file;
mod save;
mod saver;
mod text_file;

pub(crate) use checkpoint::{Checkpoint, SavedCounts, SavedInput, SavedOutput, Written};
pub(crate) use folder::{Folder, is_checkpoint, read_checkpoint};
pub(crate) use kept_output::{KeptOutput, Target};
pub(crate) use restore::{earlier, publish_finished, read_sample, settled_checkpoint};
pub(crate) use save::Saves;
pub(crate) use saver::{Saver, begin};
