//! Finding a column by the name that a user gave, and the names of hidden columns.
//!
//! Every option finds its column by the same rule: an exact match, or else the only match that ignores case. Hidden
//! columns carry computed keys and times into the join, and no message shows their internal names.

use datafusion::common::{DataFusionError, Result, plan_err};

use crate::error::typed;
use crate::expression::Mention;

/// Columns whose names start with this carry what is compared, and are never output.
pub(crate) const HIDDEN: &str = "__timejoin_";

/// The column that holds row order, where rows are shuffled.
pub(crate) const ROW_NUMBER: &str = "__timejoin_row";

pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with(HIDDEN)
}

/// What a hidden column is called in messages, if it is a reading of something that has a name.
pub(crate) fn shown_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix(HIDDEN)?.split_once(':')?.1)
}

/// An option names a column that its input does not have.
#[derive(Debug, thiserror::Error)]
#[error("`{option}`: {input} has no column '{wanted}'; its columns are: {}", known.join(", "))]
pub(crate) struct UnknownColumn {
    option: String,
    input: String,
    wanted: String,
    pub known: Vec<String>,
}

impl UnknownColumn {
    pub fn new(option: &str, input: &str, wanted: &str, names: &[impl AsRef<str>]) -> Self {
        let shown = names
            .iter()
            .map(AsRef::as_ref)
            .filter(|name| !is_hidden(name));
        Self {
            option: option.to_owned(),
            input: input.to_owned(),
            wanted: wanted.to_owned(),
            known: shown.map(str::to_owned).collect(),
        }
    }
}

impl From<UnknownColumn> for DataFusionError {
    fn from(error: UnknownColumn) -> Self {
        typed(error, Self::Plan)
    }
}

/// The column with exactly this name, else the only one that has it ignoring case.
pub(crate) fn find_column(
    names: &[&str],
    wanted: &str,
    option: &str,
    input: &str,
) -> Result<usize> {
    let matching = |same: &dyn Fn(&str) -> bool| {
        (0..names.len())
            .filter(|i| same(names[*i]))
            .collect::<Vec<_>>()
    };
    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        found = matching(&|name| name.to_lowercase() == wanted.to_lowercase());
    }

    match found[..] {
        [only] => Ok(only),
        [] => Err(UnknownColumn::new(option, input, wanted, names).into()),
        _ => plan_err!(
            "`{option}`: {input} has several columns like '{wanted}'; rename one of: {}",
            shown_names(names)
        ),
    }
}

/// The column that SQL means by a name. In quotes, the name must match exactly.
pub(super) fn find_mentioned(names: &[&str], mention: &Mention) -> Option<usize> {
    let place = find_column(names, &mention.name, "", "").ok()?;
    (!mention.is_quoted || names[place] == mention.name).then_some(place)
}

/// As a list for a message.
pub(super) fn shown_names(names: &[&str]) -> String {
    let shown = names.iter().copied().filter(|name| !is_hidden(name));
    shown.collect::<Vec<_>>().join(", ")
}
