//! Chooses between one join over all rows and one for each partition of the keys.
//!
//! Partitions cost a shuffle, and the inputs must then be sorted. So by default only large, keyed joins that sort both
//! inputs anyway are partitioned. The pairs are the same either way.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Result, plan_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

use super::config::TimeJoinConfig;
use crate::columnar::{KeyPart, Packer};
use crate::engine::{affordable_partitions, limit_of};
use crate::exec::{
    NumberRowsExec, OperatorConfig, PartitionMode, TimeJoinExec, has_row_order, only_file_scan,
};
use crate::spec::PerSide;

type Plan = Arc<dyn ExecutionPlan>;

/// The single mode already sorts both inputs side by side and joins on a third thread.
const FEWEST_PARTITIONS: usize = 4;
const FEWEST_ROWS: usize = 1_000_000;

pub(super) fn choose(
    inputs: PerSide<Plan>,
    config: OperatorConfig,
    session: &dyn Session,
) -> Result<TimeJoinExec> {
    let options = session.config_options();
    let settings = TimeJoinConfig::of(options);
    let mode = if settings.cluster {
        PartitionMode::SingleTask
    } else {
        PartitionMode::Single
    };
    let single = TimeJoinExec::from_config(
        inputs.clone(),
        OperatorConfig {
            mode,
            ..config.clone()
        },
    )?;
    let partitions = options.execution.target_partitions;
    let affordable = affordable_partitions(limit_of(session.runtime_env().memory_pool.as_ref()));
    let wanted = match settings.partitioning.to_lowercase().as_str() {
        "single" => false,
        "partitioned" => true,
        "auto" => {
            settings.cluster
                || (partitions.min(affordable) >= FEWEST_PARTITIONS
                    && inputs.iter().filter_map(rows_in).sum::<usize>() >= FEWEST_ROWS)
        }
        other => {
            return plan_err!(
                "timejoin.partitioning is '{other}', but must be auto, single or partitioned"
            );
        }
    };
    // On a cluster only a file scan can tell a task which stretch of the rows it has.
    let can_number = |input: &Plan| {
        !settings.cluster || !has_row_order(input) || only_file_scan(input).is_some()
    };
    // The shuffle would join the dictionaries of many batches.
    let has_dictionary = |input: &Plan| {
        input
            .schema()
            .fields()
            .iter()
            .any(|field| Packer::of(field.data_type()).is_some())
    };
    let wanted = wanted && !inputs.iter().any(has_dictionary);
    let can_hash = single.typed.key_parts.iter().all(KeyPart::can_partition);
    if !(wanted && single.splits_by_key() && can_hash && inputs.iter().all(can_number)) {
        return Ok(single);
    }
    let numbered = inputs.try_map(|input| -> Result<Plan> {
        if !has_row_order(&input) {
            return Ok(input);
        }
        Ok(Arc::new(NumberRowsExec::try_new(
            input,
            partitions,
            options.optimizer.repartition_file_min_size,
        )?))
    });
    TimeJoinExec::from_config(
        numbered?,
        OperatorConfig {
            mode: PartitionMode::Partitioned,
            local_partitions: (!settings.cluster).then_some(affordable),
            ..config
        },
    )
}

/// An estimate, where there is one.
pub(crate) fn rows_in(input: &Plan) -> Option<usize> {
    let statistics = StatisticsContext::new().compute(input.as_ref(), &StatisticsArgs::new());
    statistics
        .ok()
        .and_then(|statistics| statistics.num_rows.get_value().copied())
}
