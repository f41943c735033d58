//! Cuts outcomes into batches that are small enough to gather.

use datafusion::common::Result;

use crate::columnar::{RowStore, count_fitting, has_too_many_values};
use crate::exec::stream::Run;
use crate::joiner::Outcome;
use crate::spec::Side;

/// What `gather` makes of each stretch. A stretch keeps to the batch size, in rows and in bytes, and
/// has no more values of a dictionary column than its codes can number.
pub(crate) fn in_batches<T>(
    run: &Run,
    retained: &[RowStore; 2],
    mut rest: &[Outcome],
    gather: impl Fn(&[Outcome]) -> Result<T>,
) -> impl Iterator<Item = Result<T>> {
    let (mut most_rows, most_bytes) = (run.batch_size, run.thresholds.batch_bytes);
    let widest: usize = retained.iter().map(RowStore::widest_row).sum();
    let bytes = |outcome: &Outcome| -> usize {
        Side::BOTH
            .iter()
            .filter_map(|side| Some(retained[*side as usize].row_bytes(outcome.row(*side)?)))
            .sum()
    };
    std::iter::from_fn(move || {
        let mut count = Some(rest.len().min(most_rows)).filter(|count| *count > 0)?;
        if count.saturating_mul(widest) > most_bytes {
            count = count_fitting(rest[..count].iter().map(bytes), most_bytes);
        }
        loop {
            match gather(&rest[..count]) {
                Err(error) if count > 1 && has_too_many_values(&error) => {
                    (count, most_rows) = (count / 2, count / 2)
                }
                gathered => {
                    rest = &rest[count..];
                    return Some(gathered);
                }
            }
        }
    })
}
