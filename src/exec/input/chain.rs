//! How far out of order a time join's output can be, for the join that it feeds.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;

use super::dropped_rows::FilteredSource;
use crate::exec::operator::TimeJoinExec;
use crate::spec::Side;

/// What `lateness` to give `side`, if its rows come from a time join. `time` is the place of its time.
pub(crate) fn advice_for_chain(
    input: &Arc<dyn ExecutionPlan>,
    time: usize,
    side: Side,
) -> Result<Option<String>> {
    let below = FilteredSource::of(input, time)?;
    let Some(join) = below.source.downcast_ref::<TimeJoinExec>() else { return Ok(None) };
    let definition = &join.config.definition;
    let shown = below
        .time
        .downcast_ref::<Column>()
        .and_then(|column| definition.columns[column.index()].origin.source());
    let own_time = shown.filter(|column| definition.inputs[column.side].time.column == column.index);

    let (option, rule) = (side.option("lateness"), join.typed.rule);
    let enough = |of: Side| rule.disorder(of).map(|ticks| join.typed.scale.show_length(ticks));
    Ok(Some(
        match own_time.map_or_else(
            || (enough(Side::B).or(enough(Side::A)), false),
            |column| (enough(column.side), true),
        ) {
            (Some(length), true) => format!("give {option} => '{length}', which is enough"),
            (Some(length), false) if enough(Side::B).is_some() => {
                format!("give `{option}`; '{length}' is enough for that join's own times")
            }
            (Some(length), false) => {
                format!("give `{option}`; '{length}' is enough for the time of that join's A")
            }
            (None, _) => format!(
                "give `{option}`. No value is sure to be enough, as that join can hold a row for any time; a \
             `tolerance`, or a `policy` other than closest_first, would limit that"
            ),
        },
    ))
}
