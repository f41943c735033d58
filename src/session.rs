//! The one set-up call.
//!
//! It adds our planners and optimizer rules to a session that the user has made, and keeps all that the session has
//! already. It stands above `plan` and `sql`, since it needs both.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionContext;

use crate::engine::LateEventHandler;
use crate::expression::{ExactDurationParts, WholeQuotient};
use crate::plan::{
    FinishTimeJoins, KeepNan, LateHandlerSlot, LateHandling, RefuseEndless, RewriteRangeJoins,
    TimeJoinConfig, claim_query_planner,
};
use crate::sql::{FunctionPlanner, JoinPlanner, ResolveAsOf, TableNamed};

/// Makes the joins work in `ctx`, in SQL and as DataFrame methods. It changes no setting.
///
/// # Errors
///
/// If the session has a `QueryPlanner` of its own. [`Setup::keep_query_planner`] is for such a session.
///
/// # Example
///
/// ```
/// use datafusion_timejoin::datafusion::prelude::*;
///
/// # #[tokio::main] async fn main() -> datafusion_timejoin::datafusion::error::Result<()> {
/// let ctx = SessionContext::new();
/// datafusion_timejoin::install(&ctx)?;
/// let query = "SELECT * FROM window_join((SELECT 10 AS t), (SELECT 12 AS t), time => 't', within => 5)";
/// assert_eq!(ctx.sql(query).await?.count().await?, 1);
/// # Ok(()) }
/// ```
pub fn install(ctx: &SessionContext) -> Result<()> {
    Setup::new().install(ctx)
}

/// [`install`], with choices. See [`LateEventHandler`] for an example.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Setup {
    late_handler: Option<Arc<dyn LateEventHandler>>,
    keep_query_planner: bool,
}

impl Setup {
    /// The choices that [`install`] makes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends the late and overflowed rows of the session's time joins to `handler`.
    pub fn late_handler(mut self, handler: impl LateEventHandler) -> Self {
        self.late_handler = Some(Arc::new(handler));
        self
    }

    /// Leaves the session's `QueryPlanner` alone. It must then use a [`TimeJoinPlanner`](crate::TimeJoinPlanner).
    pub fn keep_query_planner(mut self) -> Self {
        self.keep_query_planner = true;
        self
    }

    /// Sets `ctx` up. A second call changes only what it chooses.
    ///
    /// # Errors
    ///
    /// If the session has a `QueryPlanner` of its own, unless that is [kept](Self::keep_query_planner).
    pub fn install(self, ctx: &SessionContext) -> Result<()> {
        let shared = ctx.state_ref();
        let mut state = shared.write();
        *state = self.applied(state.clone())?;
        Ok(())
    }

    pub(crate) fn applied(self, state: SessionState) -> Result<SessionState> {
        let planner = (!self.keep_query_planner)
            .then(|| claim_query_planner(state.query_planner().as_ref()))
            .transpose()?;
        let is_first = !state
            .optimizers()
            .iter()
            .any(|rule| rule.name() == RewriteRangeJoins::NAME);
        let (session_id, mut config) = (state.session_id().to_owned(), state.config().clone());
        if config
            .options()
            .extensions
            .get::<TimeJoinConfig>()
            .is_none()
        {
            config
                .options_mut()
                .extensions
                .insert(TimeJoinConfig::default());
        }
        if let Some(handler) = self.late_handler {
            config.set_extension(Arc::new(LateHandlerSlot(handler)));
        }
        let mut builder = SessionStateBuilder::new_from_existing(state).with_session_id(session_id);
        if let Some(planner) = planner {
            builder = builder.with_query_planner(planner);
        }
        if is_first {
            builder = builder
                .with_analyzer_rule(Arc::new(ExactDurationParts))
                .with_analyzer_rule(Arc::new(ResolveAsOf))
                .with_optimizer_rule(Arc::new(RewriteRangeJoins))
                .with_physical_optimizer_rule(Arc::new(KeepNan))
                .with_physical_optimizer_rule(Arc::new(FinishTimeJoins));
            builder
                .expr_planners()
                .get_or_insert_default()
                .push(Arc::new(WholeQuotient));
            RefuseEndless::add_to(&mut builder.physical_optimizers().get_or_insert_default().rules);
        }
        // The earliest planner wins, so those of a second call come before those of the first.
        let planners = builder.relation_planners().get_or_insert_default();
        planners.insert(0, Arc::new(FunctionPlanner(LateHandling::of(&config))));
        planners.insert(0, Arc::new(JoinPlanner(LateHandling::of(&config))));
        let mut state = builder.build();
        state.register_udtf(TableNamed::NAME, Arc::new(TableNamed));
        // Rebuilding a state changes a setting, to keep the catalog. The user's own goes back in afterwards.
        *state.config_mut() = config;
        Ok(state)
    }
}
