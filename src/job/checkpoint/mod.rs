//! Job/checkpoint.

pub(crate) mod coordinator;
pub(crate) mod crash;
pub(crate) mod folder;
pub(crate) mod format;
pub(crate) mod kept_output;
pub(crate) mod numbered_files;
pub(crate) mod restore;
pub(crate) mod rows_file;
pub(crate) mod save;
pub(crate) mod text_file;
