//! The columns of live text, decided once: by its first rows, or by the options while it is silent.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err};

use crate::source::opened::TextBasis;
use crate::source::options::read_options::ReadOptions;
use crate::source::schema::guess::Guesses;
use crate::source::schema::infer::decision::Seen;
use crate::source::schema::infer::inference::SchemaInference;
use crate::source::schema::read_schema::Columns;
use crate::source::schema::type_options::TypeOptions;

pub(crate) struct LiveTypes {
    pub(crate) name: String,
    pub options: ReadOptions,
    pub(crate) type_options: Arc<TypeOptions>,
    pub(crate) header: OnceLock<Vec<String>>,
    pub(crate) header_place: OnceLock<Option<String>>,
    decided: OnceLock<Arc<Columns>>,
}

impl LiveTypes {
    pub fn new(name: &str, options: &ReadOptions, guesses: &Guesses) -> Result<Self> {
        let (header, header_place, decided) = Default::default();
        Ok(Self {
            name: name.to_owned(),
            options: options.clone(),
            type_options: TypeOptions::new(options, guesses)?,
            header,
            header_place,
            decided,
        })
    }

    pub(crate) fn basis(&self) -> TextBasis {
        TextBasis {
            file: self.name.clone(),
            header: self.header_place.get().cloned().flatten(),
        }
    }

    /// Whether the options give the types of all that is known to be compared.
    pub fn are_declared(&self) -> bool {
        !self.type_options.declared.is_empty()
            && self.options.compared.iter().all(|name| self.declares(name))
    }

    pub(crate) fn declares(&self, column: &str) -> bool {
        self.type_options.declared_kind(column).is_some()
    }

    /// The header's columns if it has come, as text where no type is declared. Else the declared ones.
    pub fn decide_without_rows(&self) -> Result<SchemaRef> {
        let (declared, mut inference) = (
            self.type_options.declared_names(),
            SchemaInference::new(Arc::clone(&self.type_options)),
        );
        let known = self
            .header
            .get()
            .into_iter()
            .chain([&self.options.columns])
            .find(|names| !names.is_empty());
        inference.start_input(known.unwrap_or(&declared));
        let columns = inference.decide(&self.name, &self.options, Seen::FirstRows)?;
        Ok(Arc::clone(&self.decided.get_or_init(|| columns).schema))
    }

    /// The columns that the first rows show, unless the join has begun with others.
    pub(crate) fn decide(&self, seen: Arc<Columns>) -> Result<Arc<Columns>> {
        let decided = self.decided.get_or_init(|| Arc::clone(&seen));
        match seen
            .names
            .list
            .iter()
            .find(|name| decided.names.find(name, &[]).is_none())
        {
            None => Ok(Arc::clone(decided)),
            Some(unknown) => exec_err!(
                "{} has a column '{unknown}', but was silent for so long that the join began with the columns of \
                 `schema`: list all of them there",
                self.name
            ),
        }
    }
}
