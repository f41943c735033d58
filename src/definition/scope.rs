//! The columns that the SQL in a join's options can read.
//!
//! A bare name must belong to just one side, or else it needs `a.` or `b.` before it. An error from planning is
//! reworded to name the option, and to list the columns that it could have used.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{DFSchema, DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast;

use super::input_roles::SideColumn;
use super::join::JoinDefinition;
use super::names::{find_mentioned, shown_names};
use crate::columnar::names_of;
use crate::error::find;
use crate::expression::OddText;
use crate::expression::{
    Functions, Mention, TICK, ValueRules, odd_cell_in, plan_item, rename_columns,
};
use crate::spec::{PerSide, Side};

/// A planned expression knows a column by a name such as `a.price`, which outlasts any pruning.
pub(crate) struct Scope<'a> {
    pub(super) definition: &'a JoinDefinition,
    pub rules: &'a ValueRules,
    /// They need only have the columns with a role.
    pub schemas: PerSide<&'a Schema>,
    /// Of all columns.
    names: PerSide<Vec<&'a str>>,
}

/// What a planned expression calls the length that a pair of ranges shares. Every column's name has a prefix.
pub(super) const OVERLAP: &str = "overlap";

pub(super) fn prefixed(side: Side, name: &str) -> String {
    format!("{}.{name}", PerSide::new("a", "b")[side])
}

impl<'a> Scope<'a> {
    pub fn new(definition: &'a JoinDefinition, schemas: PerSide<&'a Schema>) -> Self {
        let names = schemas.map(|schema| names_of(schema.fields()));
        Self {
            definition,
            rules: &definition.rules,
            schemas,
            names,
        }
    }

    /// For inputs that have only the columns with a role.
    pub fn with_names(self, names: PerSide<Vec<&'a str>>) -> Self {
        Self { names, ..self }
    }

    pub(super) fn plan(&self, mut expr: ast::Expr, functions: &mut Functions) -> Result<Expr> {
        rename_columns(&mut expr, |mention| self.resolve(&mention))?;
        functions.plan(expr, &self.columns_where(|_| true)?.1)
    }

    /// The same for an item of `aggregates`. A bare name is that of the `overlap`, of a column of B, or else of one of A.
    pub(super) fn plan_item(&self, mut expr: ast::Expr, functions: &mut Functions) -> Result<Expr> {
        rename_columns(&mut expr, |mention| {
            let is_only_in_a = self
                .names
                .each_ref()
                .map(|own| find_mentioned(own, &mention).is_some())
                == PerSide::new(true, false);
            let side = match mention.side {
                None if self.is_overlap(&mention)? => return Ok(OVERLAP.to_owned()),
                None if is_only_in_a => Some(Side::A),
                None => Some(Side::B),
                given => given,
            };
            self.resolve(&Mention { side, ..mention })
        })?;
        plan_item(expr, &self.columns_where(|_| true)?.1, functions)
    }

    /// The type that DataFusion gives a part of an option's text.
    #[cfg(feature = "io")]
    pub fn type_of(
        &self,
        option: &str,
        part: ast::Expr,
        functions: &mut Functions,
    ) -> Result<arrow::datatypes::DataType> {
        let planned = match option {
            "aggregates" => self.plan_item(part, functions)?,
            _ => self.plan(part, functions)?,
        };
        crate::expression::coerced_type(planned, &self.columns_where(|_| true)?.1)
    }

    /// The columns that `exprs` read, and a schema of just those. After them come the overlap and B's tick, if
    /// they read those.
    pub(super) fn read_by(&self, exprs: &[Expr]) -> Result<(Vec<SideColumn>, DFSchema)> {
        let read = exprs.iter().flat_map(Expr::column_refs);
        let read: HashSet<_> = read.map(|column| column.name.as_str()).collect();
        self.columns_where(|name| read.contains(name))
    }

    /// An input without rows has no types. Then no expression over it is ever evaluated.
    pub(super) fn is_untyped(&self, side: Side) -> bool {
        let time = self.schemas[side].field(self.definition.inputs[side].time.column);
        time.data_type().is_null()
    }

    /// What is wrong with the text of an option, and what it could have named.
    pub(super) fn refusal(&self, option: &str, error: &DataFusionError) -> DataFusionError {
        let cause = error.find_root().message().replace('\n', " ");
        let odd_cells = Side::BOTH.into_iter().flat_map(|side| {
            let read = self.definition.inputs[side].in_sql.iter();
            read.filter_map(move |role| odd_cell_in(self.schemas[side].field(role.column)))
        });
        let odd_cells: Vec<&str> = odd_cells.map(String::as_str).collect();
        if find::<OddText>(error).is_some() {
            return plan_datafusion_err!("`{option}`: {cause}");
        }
        let columns = |side: Side| {
            format!(
                "{} has: {}",
                self.definition.inputs[side].label,
                shown_names(&self.names[side])
            )
        };
        plan_datafusion_err!(
            "`{option}`: {}. {}. {}",
            [&[cause.trim_end_matches(['.', ' '])], &odd_cells[..]]
                .concat()
                .join(". "),
            columns(Side::A),
            columns(Side::B)
        )
    }

    fn overlap_name(&self) -> Option<&str> {
        self.definition.options.text_for(Side::A, "overlap")
    }

    /// The type of the length that a pair of ranges shares, if the join names it.
    pub(super) fn overlap_type(&self) -> Result<Option<DataType>> {
        let gap_type = |_| Ok(self.definition.time_scale(self.schemas)?.gap_type());
        self.overlap_name().map(gap_type).transpose()
    }

    fn is_overlap(&self, mention: &Mention) -> Result<bool> {
        let Some(name) =
            (self.overlap_name()).filter(|name| find_mentioned(&[name], mention).is_some())
        else {
            return Ok(false);
        };
        match find_mentioned(&self.names.b, mention) {
            Some(_) => plan_err!("'{name}' is a column of B too, so give `overlap` another name"),
            None => Ok(true),
        }
    }

    fn resolve(&self, mention: &Mention) -> Result<String> {
        let found = PerSide::from_fn(|side| {
            let place = find_mentioned(&self.names[side], mention)
                .filter(|_| mention.side != Some(side.other()));
            place.map(|place| prefixed(side, self.names[side][place]))
        });
        let name = &mention.name;
        match (found.a, found.b, mention.side) {
            (Some(only), None, _) | (None, Some(only), _) => Ok(only),
            (Some(a), Some(b), _) => {
                plan_err!("both sides have a column '{name}', so write {a} or {b}")
            }
            (None, None, Some(side)) => {
                plan_err!("'{name}' is not the name of one column of {side}")
            }
            (None, None, None) => plan_err!(
                "'{name}' is no column of either side; they are called a and b, and text goes in single quotes"
            ),
        }
    }

    fn columns_where(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(Vec<SideColumn>, DFSchema)> {
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        for side in Side::BOTH {
            for role in &self.definition.inputs[side].in_sql {
                let (name, index) = (prefixed(side, &role.name), role.column);
                if is_wanted(&name) {
                    columns.push(SideColumn { side, index });
                    let field = self.schemas[side].field(index).clone().with_name(name);
                    // The aggregates read rows of B that have no row of A yet.
                    let is_nullable = field.is_nullable() || side == Side::A;
                    fields.push(Arc::new(field.with_nullable(is_nullable)));
                }
            }
        }
        if is_wanted(OVERLAP)
            && let Some(data_type) = self.overlap_type()?
        {
            fields.push(Arc::new(Field::new(OVERLAP, data_type, true)));
        }
        if is_wanted(TICK) {
            fields.push(Arc::new(Field::new(TICK, DataType::Int64, true)));
        }
        Ok((columns, DFSchema::try_from(Schema::new(fields))?))
    }
}
