//! How the cells of a table of text become typed columns, as plain data.
//!
//! Inference makes a [`ReadSchema`], and the converter follows it. It holds no file and no shared state, so the same
//! schema always converts the same cells to the same values.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::derived::Derivation;
use super::kind::Kind;
use super::problem::{Objection, OddCell};
use super::record::Header;
use super::saved_types::ColumnTypes;
use super::type_options::TypeOptions;

/// A table's column names. A name matches exactly, else ignoring case.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names {
    pub(crate) list: Vec<String>,
    exact: HashMap<String, usize>,
    any_case: HashMap<String, usize>,
}

impl Names {
    /// The column for one of an input's `names`. Another of them that matches it exactly comes first.
    pub(crate) fn find(&self, name: &str, names: &[String]) -> Option<usize> {
        let alike = || {
            self.any_case
                .get(&name.to_lowercase())
                .filter(|place| !names.contains(&self.list[**place]))
        };
        self.exact.get(name).or_else(alike).copied()
    }

    pub(crate) fn add(&mut self, name: &str) {
        self.exact.insert(name.to_owned(), self.list.len());
        self.any_case
            .entry(name.to_lowercase())
            .or_insert(self.list.len());
        self.list.push(name.to_owned());
    }
}

/// Where a column's cells come from.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    /// The column at this place among the names.
    Named(usize),
    Derived(Derivation),
}

/// What is done besides reading a cell as its kind.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Plain,
    /// Two spellings of one value are told.
    Watched,
    /// Text that is a key. Its marks of NULL are told, and so is an odd cell that has made it text.
    TextKey,
    /// `infinity` and `-infinity` are NULL.
    Time,
    /// Anything that is no time is NULL.
    TolerantTime,
    /// `infinity` is NULL.
    End,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SoFar {
    pub kind: Kind,
    /// It holds whole numbers, each in its one plain spelling.
    pub is_plain: bool,
}

/// One column, or one further reading of a column.
#[derive(Debug, Clone)]
pub(crate) struct ReadColumn {
    /// How messages name the column.
    pub name: String,
    pub origin: Origin,
    pub kind: Kind,
    pub manner: Manner,
    /// For a key that is text by accident: why.
    pub odd_cell: Option<OddCell>,
    /// For a column of text: the cell that kept it from being times or numbers.
    pub objection: Option<Objection>,
    /// It has no NULL, and never falls.
    pub ascends: bool,
    /// If its type can still widen: what it has been found to hold. For numbers or times that are only passed on, that
    /// is not its `kind`.
    pub so_far: Option<SoFar>,
}

impl ReadColumn {
    /// The same cells, read in another way. Nothing is then known of their order.
    pub fn read_as(&self, kind: Kind, manner: Manner) -> Self {
        Self {
            kind,
            manner,
            ascends: false,
            ..self.clone()
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct ReadSchema {
    /// How messages name the table.
    pub(crate) table: String,
    /// The Arrow schema. It includes the columns in [reserve](crate::plan::Reserve).
    pub schema: SchemaRef,
    pub(crate) names: Names,
    /// One for each field.
    pub columns: Vec<ReadColumn>,
    /// What the cells have shown, from which [`Inference::after`](super::infer::inference::Inference::after) makes
    /// the same schema again.
    pub saved: ColumnTypes,
    /// A cell that does not fit asks for wider types.
    pub can_widen: bool,
    /// That of the first input.
    pub header: Header,
    /// The options that the cells are read under.
    pub(crate) types: Arc<TypeOptions>,
}

impl ReadSchema {
    /// The cell that kept a column of text from being times or numbers.
    pub fn objection_to(&self, column: &str) -> Option<&Objection> {
        self.columns[self.schema.index_of(column).ok()?]
            .objection
            .as_ref()
    }
}
