//! Which rules for values a job follows. It follows the same ones from its first run to its last.
//!
//! A job that changed its rules halfway would write an output that no single run could give. So a checkpoint keeps the
//! edition that it began with, and every new job has the latest.

/// A checkpoint stores it. One that does not is of the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Hash)]
#[cfg_attr(
    feature = "datafusion",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub(crate) enum Edition {
    /// Expressions are DataFusion's own, `timezone` places only the times in files, keys are compared byte for
    /// byte, a workbook is read as it is stored, and formulas are written raw.
    First,
    #[default]
    Second,
}
