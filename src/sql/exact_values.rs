//! Plans a statement under the rules for values, in a session that has them.

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::statement::SqlText;
use crate::expression::{SumOfAnyType, odd_cell_in, odd_text_error};
use crate::plan::TimeJoinConfig;

impl SqlText {
    pub async fn plan(self, mut state: SessionState) -> Result<LogicalPlan> {
        if !TimeJoinConfig::of(state.config_options()).exact_values {
            return self.plan_in_any_case(state).await;
        }
        SumOfAnyType::stand_in(&mut state)?;
        match self.clone().plan_in_any_case(state.clone()).await {
            Ok(plan) => TimeJoinConfig::with_exact_values(plan, state.config_options()),
            Err(error) => Err(self.blame_odd_cell(&error, &state).await.unwrap_or(error)),
        }
    }

    /// DataFusion refuses `sum(amount)` by the type alone, before the rules see that one cell has made it text.
    async fn blame_odd_cell(
        &self,
        error: &DataFusionError,
        state: &SessionState,
    ) -> Option<DataFusionError> {
        if !error.find_root().message().contains("Utf8View") {
            return None;
        }
        let mentions = |name: &str| {
            self.0.iter().any(|token| matches!(&token.token, Token::Word(word) if word.value.to_lowercase() == name.to_lowercase()))
        };
        let (tables, mut causes) = (state.schema_for_ref("any").ok()?, Vec::new());
        for name in tables
            .table_names()
            .into_iter()
            .filter(|name| mentions(name))
        {
            let schema = tables.table(&name).await.ok()??.schema();
            let mentioned = schema
                .fields()
                .iter()
                .filter(|field| mentions(field.name()));
            causes.extend(mentioned.filter_map(|field| odd_cell_in(field).cloned()));
        }
        (!causes.is_empty()).then(|| odd_text_error(&causes.join(". Or: ")))
    }
}
