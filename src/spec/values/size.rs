//! A number of bytes as people write it.

use std::num::NonZeroUsize;

/// Reads `256M`, `1.5 GiB` or `4096`. The error says what to give.
pub fn parse_size(text: &str) -> Result<usize, String> {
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
        .ok_or_else(|| "give a size like 256M or 2G".to_owned())
}
