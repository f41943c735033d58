//! The exit status and the message for a run that has failed.
//!
//! The status goes by the kind of the error's root: 2 for a mistake in the command, and 1 for bad data or a failed
//! run. Where the way on is the command's own, it is added here, by the error's type.

use datafusion::common::DataFusionError;

use super::spelling::Spelling;
use crate::error::{OverLimit, find};
use crate::job::{InStatement, MustBeRespelled};

pub(crate) const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;

pub(crate) fn status_and_message(error: &DataFusionError, spelling: &Spelling) -> (u8, String) {
    use DataFusionError as E;
    let statement = InStatement::of(error);
    let (status, message) = match error.find_root() {
        E::SQL(error, _) => (BAD_USAGE, error.to_string()),
        root @ (E::Plan(_) | E::SchemaError(..) | E::NotImplemented(_) | E::Configuration(_)) => {
            (BAD_USAGE, root.message().into_owned())
        }
        root @ (E::Execution(_) | E::ResourcesExhausted(_)) => {
            (FAILED, root.message().into_owned())
        }
        root if statement.is_some() => (FAILED, root.strip_backtrace()),
        _ => (FAILED, error.strip_backtrace()),
    };
    let place = statement
        .map(|place| format!("{place}: "))
        .unwrap_or_default();
    (
        status,
        format!("{place}{}{}", spelling.respell(&message), way_on(error)),
    )
}

fn way_on(error: &DataFusionError) -> String {
    #[cfg(feature = "cluster")]
    if find::<crate::cluster::NotParquet>(error).is_some() {
        return ", which timejoin sql --table t=FILE can run".to_owned();
    }
    if let Some(MustBeRespelled(flags)) = find(error) {
        return flags
            .iter()
            .map(|(flag, value)| format!(" --{flag} {}", for_a_shell(value)))
            .collect();
    }
    let is_exhausted = matches!(error.find_root(), DataFusionError::ResourcesExhausted(_));
    match find::<OverLimit>(error) {
        None if is_exhausted => "; raise --memory-limit".to_owned(),
        _ => String::new(),
    }
}

fn for_a_shell(value: &str) -> String {
    match value.chars().all(char::is_alphanumeric) {
        true => value.to_owned(),
        false => format!("'{}'", value.replace('\'', r"'\''")),
    }
}
