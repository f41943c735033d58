//! One input on its way to a table: what the user asked for, where to start, and whom to tell.
//!
//! Every opener takes an [`Input`]. Those that read text or messages make a [`TextInput`] of it, which checks the
//! options that only text needs.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;

use super::format::first_times::FirstTimes;
use super::options::read_options::ReadOptions;
use super::position::{Start, Turn};
use super::schema::bad_rows::BadRows;
use super::schema::infer::inference::Inference;
use super::schema::report::Report;
use super::schema::type_options::TypeOptions;
use super::store::location::name_of;

#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub location: String,
    pub options: ReadOptions,
    pub start: Start,
    /// If its files are read in the order of those.
    pub first_times: Option<FirstTimes>,
    pub report: Report,
}

impl Input {
    pub fn new(
        location: &str,
        options: &ReadOptions,
        start: Start,
        state: &SessionState,
    ) -> Arc<Self> {
        let mut options = options.clone();
        if options.cdc.is_some() {
            options.roles.add_change_log();
        }
        Arc::new(Self {
            location: location.to_owned(),
            first_times: FirstTimes::new(&options.roles, state),
            options,
            report: start.report.clone(),
            start,
        })
    }

    /// How messages name it.
    pub fn name(&self) -> &str {
        name_of(&self.location)
    }

    /// Whether its job keeps a checkpoint.
    pub fn is_saved(&self) -> bool {
        self.start.is_saved
    }

    /// Whether more may yet be added to its files. Any other files are whole.
    pub fn grows(&self) -> bool {
        self.start.turn != Turn::Only && self.options.live
    }
}

#[derive(Debug)]
pub(crate) struct TextInput {
    pub name: String,
    pub options: ReadOptions,
    pub types: Arc<TypeOptions>,
    pub bad_rows: BadRows,
    pub report: Report,
}

impl TextInput {
    /// # Errors
    ///
    /// If an option for text has a wrong value, or the file for bad rows cannot be opened.
    pub fn new(input: &Input) -> Result<Arc<Self>> {
        Self::named(input, input.name().to_owned(), false)
    }

    /// If it `drops_bad_rows`, it does so unless the options name a place for them.
    pub fn named(input: &Input, name: String, drops_bad_rows: bool) -> Result<Arc<Self>> {
        let Input {
            options, report, ..
        } = input;
        let mut types = TypeOptions::new(options)?;
        types.sets_bad_rows_aside |= drops_bad_rows;
        Ok(Arc::new(Self {
            name,
            bad_rows: BadRows::new(options, types.sets_bad_rows_aside, &input.start)?,
            types: Arc::new(types),
            options: options.clone(),
            report: report.clone(),
        }))
    }

    pub fn inference(&self) -> Inference {
        Inference::new(&self.name, Arc::clone(&self.types))
    }
}
