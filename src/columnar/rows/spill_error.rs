//! A failure to spill, told so that the user knows which disk it was.

use std::fmt::Display;
use std::path::Path;

use datafusion::common::{DataFusionError, exec_datafusion_err};
use datafusion::execution::DiskManager;

pub(crate) fn no_room_in(folder: &Path, cause: impl Display) -> String {
    format!(
        "cannot write a temporary file in {}: {cause}; make room there, or set TMPDIR to another folder",
        folder.display()
    )
}

/// Names the spill folder in an error of the file system, and leaves other errors alone.
pub(crate) fn naming_spill_folder(disk: &DiskManager, error: DataFusionError) -> DataFusionError {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    let Some(cause) = causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()) else {
        return error;
    };
    let folders = disk.temp_dir_paths();
    let folder = folders
        .first()
        .and_then(|own| own.parent())
        .map_or_else(std::env::temp_dir, Path::to_owned);
    exec_datafusion_err!(
        "{}",
        no_room_in(&folder, cause.to_string().trim_start_matches("IO error: "))
    )
}
