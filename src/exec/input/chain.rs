//! What a join can know of the order of an input that is the output of another time join.
//!
//! A join's output is mostly only near to time order, by an amount that follows from its bounds. When a live join reads
//! another, this works out the `lateness` that the error should advise.

use crate::definition::TypedJoin;
use crate::spec::Side;

/// The time join under an input's filters and projections.
pub(crate) struct FeedingJoin<'a> {
    pub join: &'a TypedJoin,
    /// The place in its output of the input's time, unless that is computed.
    pub time: Option<usize>,
}

impl FeedingJoin<'_> {
    /// What `lateness` to give the input, which is `side` of the join above.
    pub(super) fn advice(&self, side: Side) -> String {
        let (join, option) = (self.join, side.option("lateness"));
        let enough = |of: Side| {
            join.rule
                .disorder(of)
                .map(|ticks| join.scale.show_length(ticks))
        };
        let shown = self
            .time
            .and_then(|place| join.columns[place].origin.source());
        let own_time = shown.filter(|column| join.inputs[column.side].time.column == column.index);

        match (
            own_time.map(|time| enough(time.side)),
            enough(Side::A),
            enough(Side::B),
        ) {
            (Some(Some(length)), ..) => format!("give {option} => '{length}', which is enough"),
            (None, _, Some(length)) => {
                format!("give `{option}`; '{length}' is enough for that join's own times")
            }
            (None, Some(length), None) => {
                format!("give `{option}`; '{length}' is enough for the time of that join's A")
            }
            _ => format!(
                "give `{option}`. No value is sure to be enough, as that join can hold a row for any time; a \
                 `tolerance`, a `policy` that does not look ahead, or rows without an `end` would limit that"
            ),
        }
    }
}
