//! Columns that a table keeps in reserve, out of sight until a join asks for them.
//!
//! Text has no types of its own, so what a column is depends on its part in a join: `23-05-11` is a
//! date, but beside a key of text it is text. The table offers each such reading as a further column.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::definition::{HIDDEN, shown_name};

/// A further reading of a column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reserve {
    /// A key as it was typed.
    Typed,
    /// The same beside a key of numbers or times, in a job. If the key widens to text, the waiting rows need it.
    Spelling,
    /// The same values, read with an eye on two spellings of one.
    Watched,
    /// The times in a column that also holds other things, which are NULL.
    Time,
    /// The same for `end` and `valid_to`, where only `infinity` is NULL.
    End,
    /// A member of a JSON object, under its dotted name.
    Member,
}

impl Reserve {
    const ALL: [Self; 6] = [
        Self::Typed,
        Self::Spelling,
        Self::Watched,
        Self::Time,
        Self::End,
        Self::Member,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::Typed => "typed:",
            Self::Spelling => "spelling:",
            Self::Watched => "watched:",
            Self::Time => "time:",
            Self::End => "end:",
            Self::Member => "member:",
        }
    }

    /// The name of this reading of a column.
    pub fn of(self, column: &str) -> String {
        format!(
            "{HIDDEN}{}{}",
            self.label(),
            shown_name(column).unwrap_or(column)
        )
    }

    /// Whether the name is that of this reading of some column.
    pub fn names(self, name: &str) -> bool {
        name.strip_prefix(HIDDEN)
            .is_some_and(|rest| rest.starts_with(self.label()))
    }

    /// The column of which the name is some reading.
    pub fn column_in(name: &str) -> Option<&str> {
        Self::ALL
            .iter()
            .find_map(|one| name.strip_prefix(HIDDEN)?.strip_prefix(one.label()))
    }

    fn names_one(name: &str) -> bool {
        Self::ALL.iter().any(|one| one.names(name))
    }
}

#[derive(Debug)]
pub(crate) struct WithReserve {
    pub(super) whole: Arc<dyn TableProvider>,
    /// The places in the whole table of the columns in sight.
    visible: Vec<usize>,
    schema: SchemaRef,
}

impl WithReserve {
    /// Hides the columns that are named by [`Reserve::of`].
    pub fn over(whole: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
        let schema = whole.schema();
        let places = 0..schema.fields().len();
        let visible: Vec<_> = places
            .filter(|place| !Reserve::names_one(schema.field(*place).name()))
            .collect();
        if visible.len() == schema.fields().len() {
            return Ok(whole);
        }
        Ok(Arc::new(Self {
            schema: Arc::new(schema.project(&visible)?),
            whole,
            visible,
        }))
    }

    /// A table with just those of its columns in sight that `schema` has.
    pub fn like(
        whole: Arc<dyn TableProvider>,
        schema: SchemaRef,
    ) -> Result<Arc<dyn TableProvider>> {
        let all = whole.schema();
        let visible = schema
            .fields()
            .iter()
            .map(|field| all.index_of(field.name()))
            .collect::<Result<_, _>>()?;
        Ok(Arc::new(Self {
            whole,
            visible,
            schema,
        }))
    }

    /// The table with one more column in sight, if it has that column, and the column's place.
    pub(super) fn showing(&self, name: &str) -> Option<(Self, usize)> {
        let whole = self.whole.schema();
        let alike = || {
            whole
                .fields()
                .iter()
                .position(|field| field.name().eq_ignore_ascii_case(name))
        };
        let wanted = whole.index_of(name).ok().or_else(alike)?;
        let mut visible = self.visible.clone();
        let place = visible
            .iter()
            .position(|place| *place == wanted)
            .unwrap_or_else(|| {
                visible.push(wanted);
                visible.len() - 1
            });
        let schema = Arc::new(whole.project(&visible).ok()?);
        Some((
            Self {
                whole: Arc::clone(&self.whole),
                visible,
                schema,
            },
            place,
        ))
    }
}

#[async_trait]
impl TableProvider for WithReserve {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        self.whole.table_type()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let in_whole =
            projection.map(|columns| columns.iter().map(|column| self.visible[*column]).collect());
        self.whole
            .scan(
                session,
                Some(in_whole.as_ref().unwrap_or(&self.visible)),
                &[],
                limit,
            )
            .await
    }
}
