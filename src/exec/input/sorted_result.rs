//! Puts a join's result in an order of the caller's, with the sorter that its inputs use.
//!
//! That sorter is stable, spills under the memory limit, and copies little of rows that are nearly in order already.
//! The result of a join of sorted inputs is nearly in the order of A.

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};

use super::sort::{Merge, Sorter};
use crate::columnar::{SortColumns, concat, footprint, naming_spill_folder};
use crate::exec::resources::resources_in;

const BATCH_BYTES: usize = 4 << 20;

/// The columns of `sort` hold 64-bit integers without NULL, and no column is a dictionary.
pub(crate) fn sorted_result(
    mut batches: SendableRecordBatchStream,
    sort: SortColumns,
    context: &TaskContext,
) -> SendableRecordBatchStream {
    let (schema, runtime) = (batches.schema(), context.runtime_env());
    let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
    let spills = SpillManager::new(context.runtime_env(), metrics, batches.schema());
    let mut sorter = Sorter::new("the result", sort, spills, &resources_in(context, 1));
    let sorting = async move {
        let explained = |error| naming_spill_folder(&runtime.disk_manager, error);
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 {
                sorter.push(batch).await.map_err(explained)?;
            }
        }
        let merge = sorter.finish().await.map_err(explained)?;
        // The sorter stays, since it counts the memory that the merge holds.
        let batches = stream::try_unfold((merge, sorter), |(mut merge, sorter)| async {
            let batch = next_batch(&mut merge).await?;
            Ok(batch.map(|batch| (batch, (merge, sorter)))) as Result<_>
        });
        Ok(batches) as Result<_>
    };
    Box::pin(RecordBatchStreamAdapter::new(
        schema,
        stream::once(sorting).try_flatten(),
    ))
}

/// The merge gives small pieces, and each batch is costly for the caller.
async fn next_batch(merge: &mut Merge) -> Result<Option<RecordBatch>> {
    let (mut pieces, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(slice) = merge.next().await?
    {
        bytes += slice
            .iter()
            .map(|piece| footprint(piece.columns()))
            .sum::<usize>();
        pieces.extend(slice);
    }
    (!pieces.is_empty()).then(|| concat(&pieces)).transpose()
}
