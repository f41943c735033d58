//! A number of bytes as people write it.
//!
//! The command and Python both read their memory limit with this, so `2G` means the same in each.

use std::num::NonZeroUsize;

/// A text that is no number of bytes.
#[derive(Debug, thiserror::Error)]
#[error("give a size like 256M or 2G")]
pub struct NoSize;

/// Reads `256M`, `1.5 GiB` or `4096`. A unit is a power of 1024.
///
/// # Errors
///
/// If the text is no such size, or is zero.
pub fn parse_size(text: &str) -> Result<usize, NoSize> {
    let upper = text.to_uppercase();
    let (number, unit) = upper.split_at(
        upper
            .find(|c: char| c.is_alphabetic())
            .unwrap_or(upper.len()),
    );
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|known| *known == unit.trim_end_matches('B').trim_end_matches('I'));
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| (number * 1024_f64.powi(power as i32)) as usize);
    bytes
        .and_then(NonZeroUsize::new)
        .map(usize::from)
        .ok_or(NoSize)
}
