//! The joins as DataFrame methods, and the plan that they and the SQL functions share.
//!
//! [`time_join`] is where a call of either kind becomes the logical node. It fills in what the tables have declared,
//! resolves the columns and plans the options' SQL, so both front ends mean the same.

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;

use super::config::{LateHandling, TimeJoinConfig};
use super::deletes::with_deletes_of;
use super::event_time::{declared_event_time, with_views_inlined};
use super::node::{Details, TimeJoin};
use super::readings::with_readings;
use crate::definition::{InputNames, JoinDefinition, OptionExprs, Scope};
use crate::expression::{Functions, ValueRules};
use crate::spec::{JoinKind, JoinOptions, PerSide, Side, with_joins};

macro_rules! join_methods {
    ($(#[$about:meta] $kind:ident = $name:literal, $method:ident, $example:literal;)+) => {$(
        #[$about]
        fn $method(self, b: DataFrame, options: JoinOptions) -> Result<DataFrame> {
            self.time_join(b, JoinKind::$kind, options)
        }
    )+};
}

/// The joins as methods of a [`DataFrame`] from a session that has had [`install`](crate::install).
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::*;
/// use datafusion_timejoin::{JoinOptions, TimeJoinExt};
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// datafusion_timejoin::install(&ctx)?;
/// let views = ctx.sql("SELECT 'x' AS ad, 10 AS t").await?;
/// let clicks = ctx.sql("SELECT 'x' AS ad, 12 AS t").await?;
/// let pairs = views.window_join(clicks, JoinOptions::new().key("ad").time("t").within(5))?;
/// assert_eq!(pairs.count().await?, 1);
/// # Ok(()) }
/// ```
pub trait TimeJoinExt: sealed::Sealed + Sized {
    /// The join of this `kind`, with `self` as A.
    fn time_join(self, b: DataFrame, kind: JoinKind, options: JoinOptions) -> Result<DataFrame>;

    with_joins!(join_methods);
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for datafusion::prelude::DataFrame {}
}

impl TimeJoinExt for DataFrame {
    fn time_join(self, b: DataFrame, kind: JoinKind, options: JoinOptions) -> Result<DataFrame> {
        let (state, a) = self.into_parts();
        let plan = time_join(
            PerSide::new(a, b.into_unoptimized_plan()),
            kind,
            options,
            LateHandling::of(state.config()),
            Functions::Of(&state),
            TimeJoinConfig::of(state.config_options()).value_rules(),
        )?;
        Ok(DataFrame::new(state, plan))
    }
}

pub(crate) fn time_join(
    inputs: PerSide<LogicalPlan>,
    kind: JoinKind,
    options: JoinOptions,
    late: LateHandling,
    mut functions: Functions,
    rules: ValueRules,
) -> Result<LogicalPlan> {
    let (inputs, options) = prepared_inputs(inputs, kind, options)?;
    let definition =
        JoinDefinition::new(kind, options, &inputs.each_ref().map(names_in))?.with_rules(rules);
    let scope = Scope::new(
        &definition,
        inputs.each_ref().map(|input| input.schema().as_arrow()),
    );
    let option_exprs = OptionExprs::plan(&definition.spec()?, &scope, &mut functions)?;
    TimeJoin::plan(
        inputs,
        Details {
            definition,
            qualified: false,
            late,
            live_lateness: PerSide::default(),
            sorted_by_time: PerSide::default(),
        },
        None,
        option_exprs,
    )
}

pub(crate) fn names_in(input: &LogicalPlan) -> InputNames<'_> {
    let table = input
        .schema()
        .iter()
        .find_map(|(table, _)| table)
        .map(|table| table.table());
    InputNames {
        table: table.filter(|name| *name != "?table?"),
        ..InputNames::of(input.schema().as_arrow())
    }
}

/// The inputs with the columns that the join needs of them, and the options with what the inputs bring by themselves:
/// a declared event time, and the deletes of a change log.
pub(crate) fn prepared_inputs(
    inputs: PerSide<LogicalPlan>,
    kind: JoinKind,
    mut options: JoinOptions,
) -> Result<(PerSide<LogicalPlan>, JoinOptions)> {
    for side in Side::BOTH {
        options = with_declared_defaults(options, side, &inputs[side]);
    }
    options.check_max_jump()?;
    let mut inputs = inputs.try_map(with_views_inlined)?;
    let options = with_deletes_of(&mut inputs.b, kind, options)?;
    with_readings(inputs, kind, options)
}

fn with_declared_defaults(
    mut options: JoinOptions,
    side: Side,
    input: &LogicalPlan,
) -> JoinOptions {
    let Some((column, lateness)) = declared_event_time(input) else {
        return options;
    };
    let declared = input.schema().field(column).name();
    match options.text_for(side, "time") {
        Some(time) if time.to_lowercase() != declared.to_lowercase() => return options,
        Some(_) => {}
        None => options = options.with(&side.option("time"), vec![declared.clone()]),
    }
    let says_how_to_read = ["sorted", "lateness", "arrival"]
        .iter()
        .any(|option| options.name_for(side, option).is_some())
        || options
            .text_for(side, "order")
            .is_some_and(|order| !order.eq_ignore_ascii_case("time"));
    match lateness {
        Some(lateness) if !says_how_to_read => {
            options.with(&side.option("lateness"), vec![lateness.0])
        }
        _ => options,
    }
}
