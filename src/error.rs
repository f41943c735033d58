//! Carries this crate's error types through DataFusion, and finds them again.
//!
//! DataFusion's traits can only return a [`DataFusionError`]. An error of ours travels in its `External` variant.
//! Beneath it lies a plain error of the usual kind, such as `Plan` for a mistake in the options, so `find_root`
//! tells any caller what sort of failure it was. Code that must know more asks [`find`] for the type, and never
//! reads the message.

use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::common::DataFusionError;

use crate::spec::OptionError;

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
struct Typed<E: Error> {
    error: E,
    #[source]
    root: DataFusionError,
}

/// Wraps `error`. `kind` is the variant that `find_root` will give, such as `DataFusionError::Plan`.
pub(crate) fn typed<E: Error + Send + Sync + 'static>(
    error: E,
    kind: fn(String) -> DataFusionError,
) -> DataFusionError {
    let root = kind(error.to_string());
    DataFusionError::External(Box::new(Typed { error, root }))
}

/// The error itself, and then each of its causes.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The error of type `E` that [`typed`] has wrapped, under whatever DataFusion has put around it since.
pub(crate) fn find<E: Error + 'static>(error: &DataFusionError) -> Option<&E> {
    causes(error).find_map(|cause| Some(&cause.downcast_ref::<Typed<E>>()?.error))
}

/// A result or a time that does not fit its type. Readers of text answer it with the advice to read floats.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Overflow(pub String);

impl From<Overflow> for DataFusionError {
    fn from(error: Overflow) -> Self {
        typed(error, Self::Execution)
    }
}

/// One of the options' expressions has failed on a row, other than by an overflow.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct ExpressionFailed(String);

/// Puts a failure of an expression into other words. An [`Overflow`] stays one.
pub(crate) fn reworded(
    error: &DataFusionError,
    word: impl FnOnce(&str) -> String,
) -> DataFusionError {
    let message = word(&error.find_root().message());
    match find::<Overflow>(error) {
        Some(_) => Overflow(message).into(),
        None => typed(ExpressionFailed(message), DataFusionError::Execution),
    }
}

/// A join needs more memory than its limit allows. Unlike DataFusion's own refusals, it names the way on.
#[derive(Debug, thiserror::Error)]
#[error("the time join needs {need}: raise `memory_limit`, {other_ways}")]
pub(crate) struct OverLimit {
    pub need: String,
    pub other_ways: String,
}

impl From<OverLimit> for DataFusionError {
    fn from(error: OverLimit) -> Self {
        typed(error, Self::ResourcesExhausted)
    }
}

impl From<OptionError> for DataFusionError {
    fn from(error: OptionError) -> Self {
        Self::Plan(error.to_string())
    }
}

/// Locks a mutex, even if a thread has panicked with it. That panic has already failed the run.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_type_is_found_under_wrappers_and_the_root_is_plain() {
        let error = DataFusionError::from(Overflow("too long".into())).context("a rule");
        let error = DataFusionError::Shared(Arc::new(error));
        assert!(
            matches!(error.find_root(), DataFusionError::Execution(text) if text == "too long")
        );
        assert!(find::<Overflow>(&error).is_some());
        assert!(find::<OverLimit>(&error).is_none());

        let again = reworded(&error, |cause| format!("`rank`: {cause}"));
        assert_eq!(find::<Overflow>(&again).unwrap().0, "`rank`: too long");
    }
}
