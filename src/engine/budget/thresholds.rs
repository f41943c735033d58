//! The sizes at which a join tidies up, cuts batches and spills.
//!
//! They affect speed and memory, and never the result. The tests rely on that: they set them very low, and compare the
//! pairs with the model's.

/// As an extension of a `SessionConfig`, it lets tests reach with few rows what takes millions.
#[derive(Debug, Clone, Copy)]
pub struct Thresholds {
    /// A sweep waits for at least this much new garbage, and for as much as survived the last one.
    pub sweep_bytes: usize,
    /// The same for keys.
    pub sweep_keys: usize,
    /// No batch is larger, unless one row is.
    pub batch_bytes: usize,
    /// An unordered input is sorted in runs of this many rows.
    pub run_rows: usize,
    /// Spill as if the pool were no larger.
    pub pool_bytes: usize,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            sweep_bytes: 2 << 20,
            sweep_keys: 1 << 14,
            batch_bytes: 2 << 20,
            run_rows: 1 << 17,
            pool_bytes: usize::MAX / 4,
        }
    }
}
