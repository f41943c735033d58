//! A failure to spill, told so that the user knows which disk it was.
//!
//! A bare "No space left on device" would point the user at the output's disk. The message made here names the folder
//! for temporary files instead.

use std::fmt::Display;
use std::path::Path;

use datafusion::common::DataFusionError;
use datafusion::execution::DiskManager;

use crate::error::causes;

pub(crate) fn no_room_in(folder: &Path, cause: impl Display) -> String {
    format!(
        "cannot write a temporary file in {}: {cause}; make room there, or set TMPDIR to another folder",
        folder.display()
    )
}

/// Names the spill folder in an error of the file system, and leaves other errors alone.
pub(crate) fn naming_spill_folder(disk: &DiskManager, error: DataFusionError) -> DataFusionError {
    // One error of the system may be wrapped in others, and the innermost says it best.
    let of_system = causes(&error).filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    let Some(cause) = of_system.last() else {
        return error;
    };
    let folders = disk.temp_dir_paths();
    let folder = folders
        .first()
        .and_then(|own| own.parent())
        .map_or_else(std::env::temp_dir, Path::to_owned);
    DataFusionError::Execution(no_room_in(&folder, cause))
}
