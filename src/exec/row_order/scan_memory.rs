//! What it takes to read one partition of some files. DataFusion's scans do not count that against the pool.
//!
//! Under a memory limit, the shuffle goes by this estimate when it decides how many partitions to read at once.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;

use super::footers::ParquetScan;
use super::number_rows::NumberRowsExec;
use super::trace::{only_file_scan, sources_of_order};

/// For the pages that are being decoded, and the batches that they give.
const DECODING_BYTES: usize = 8 << 20;

/// An estimate, or `None` unless all rows come straight from files. A scan of Parquet holds a row group as it is stored.
pub(crate) async fn bytes_to_scan(plan: &Arc<dyn ExecutionPlan>) -> Option<usize> {
    let mut sources = sources_of_order(plan);
    if let [numbered] = sources[..]
        && numbered.is::<NumberRowsExec>()
    {
        sources = sources_of_order(numbered.children()[0]);
    }

    let mut largest_group = 0;
    for source in sources {
        let groups = &only_file_scan(source)?.file_groups;
        let Some(scan) = ParquetScan::of(source.as_ref()) else {
            continue;
        };
        for file in groups.iter().flat_map(|group| group.files().first()) {
            let footer = scan.footer(file).await;
            let groups = footer.iter().flat_map(|footer| footer.row_groups());
            largest_group = groups.fold(largest_group, |most, group| {
                most.max(group.compressed_size())
            });
        }
    }
    Some(DECODING_BYTES + largest_group as usize)
}
