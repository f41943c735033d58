//! Plans a statement under the rules for values, in a session that has them.
//!
//! The rules must see the plan before DataFusion's analyzer puts its casts in. If planning fails because a few odd
//! cells have made a column text, the error names such a cell instead of the type.

use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider,
};
use datafusion::common::{Result, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, lit};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::statement::SqlText;
use crate::expression::{OddText, SumOfAnyType, odd_cell_in};
use crate::plan::TimeJoinConfig;

impl SqlText {
    pub async fn plan(self, mut state: SessionState) -> Result<LogicalPlan> {
        if !TimeJoinConfig::of(state.config_options()).exact_values {
            return self.plan_in_any_case(state).await;
        }
        SumOfAnyType::stand_in(&mut state)?;
        match self.clone().plan_in_any_case(state.clone()).await {
            Ok(plan) => TimeJoinConfig::with_exact_values(plan, state.config_options()),
            Err(error) => match self.blame_odd_cells(state).await {
                Ok(Some(odd_text)) => Err(odd_text.into()),
                _ => Err(error),
            },
        }
    }

    /// DataFusion refuses `sum(amount)` by the type alone, before the rules see that one cell has made it text.
    ///
    /// Such columns are to blame if the statement can be planned once they have no type at all.
    async fn blame_odd_cells(self, state: SessionState) -> Result<Option<OddText>> {
        let tables = state.schema_for_ref("any")?;
        let untyped = MemorySchemaProvider::new();
        let mut causes = Vec::new();
        for name in tables
            .table_names()
            .into_iter()
            .filter(|name| self.mentions(name))
        {
            let Some(table) = tables.table(&name).await? else {
                continue;
            };
            let schema = table.schema();
            let scan = LogicalPlanBuilder::scan(
                TableReference::bare(&*name),
                provider_as_source(table),
                None,
            )?;
            let mut rows = DataFrame::new(state.clone(), scan.build()?);
            for field in schema
                .fields()
                .iter()
                .filter(|field| self.mentions(field.name()))
            {
                if let Some(cause) = odd_cell_in(field) {
                    causes.push(cause.clone());
                    rows = rows.with_column(field.name(), lit(ScalarValue::Null))?;
                }
            }
            untyped.register_table(name, rows.into_view())?;
        }
        if causes.is_empty() {
            return Ok(None);
        }

        let names = &state.config_options().catalog;
        let catalog = MemoryCatalogProvider::new();
        catalog.register_schema(&names.default_schema, Arc::new(untyped))?;
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(names.default_catalog.clone(), Arc::new(catalog));
        let trial =
            SessionStateBuilder::new_from_existing(state).with_catalog_list(Arc::new(catalogs));
        self.plan_in_any_case(trial.build()).await?;
        Ok(Some(OddText(causes.join(". Or: "))))
    }

    fn mentions(&self, name: &str) -> bool {
        self.0.iter().any(|token| match &token.token {
            Token::Word(word) => word.value.to_lowercase() == name.to_lowercase(),
            _ => false,
        })
    }
}
