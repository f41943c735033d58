//! The two inputs of a join, opened and shaped, for a caller that goes on from there by itself.
//!
//! `gaps` looks at their rows, and Python joins them by position or as a stream. All of them thus read an input just as
//! the join commands do.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;

use super::join::{ShapedJoin, read_once};
use crate::expression::ValueRules;
use crate::job::definition::{JobInput, JoinQuery};
use crate::job::inputs::OpenInputs;
use crate::job::run::Run;
use crate::plan::TimeJoinConfig;
use crate::source::{OpenedTable, Start};
use crate::spec::{Edition, JoinOptions, PerSide, Side};

pub(crate) struct OpenJoin {
    pub plans: PerSide<LogicalPlan>,
    /// They name the columns that the shapings have added.
    pub options: JoinOptions,
    pub rules: ValueRules,
    pub inputs: Arc<OpenInputs>,
    opened: PerSide<OpenedTable>,
}

impl OpenJoin {
    /// The rows of a side that could not be read so far, and so never reach the join.
    pub fn bad_rows(&self, side: Side) -> usize {
        self.opened[side].bad_rows()
    }
}

impl Run<'_> {
    /// `live` says whether a pipe is read as it arrives, where the join's options are not to decide that.
    pub async fn open_join(&self, join: &JoinQuery, live: Option<bool>) -> Result<OpenJoin> {
        let query = ShapedJoin::new(self, join)?;
        let mut inputs =
            PerSide::try_from_fn(|side| query.input(self, side, None, Edition::default()))?;
        for JobInput { options, .. } in inputs.iter_mut() {
            options.live = live.unwrap_or(options.live);
        }
        let opened = self.open_both(inputs).await?;
        let rules = TimeJoinConfig::of(self.ctx.state().config_options()).value_rules();
        Ok(OpenJoin {
            plans: query.shaped(self, &opened, &rules)?,
            options: query.options,
            rules,
            inputs: Arc::clone(&self.inputs),
            opened,
        })
    }

    async fn open_both(&self, PerSide { a, b }: PerSide<JobInput>) -> Result<PerSide<OpenedTable>> {
        self.start_bad_rows(&[&a, &b])?;
        if let Some(options) = read_once(self, &a, &b)? {
            let input = JobInput { options, ..a };
            return Ok(PerSide::both(self.open(&input, Start::default()).await?));
        }
        let (a, b) = tokio::try_join!(
            self.open(&a, Start::default()),
            self.open(&b, Start::default())
        )?;
        Ok(PerSide::new(a, b))
    }
}
