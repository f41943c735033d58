//! Tells the errors that a client gets over by itself from those that end a run.
//!
//! librdkafka retries for ever, and reports trouble only to a callback. That is right for a broker that restarts, but a
//! wrong password would hang the run. So the callback notes such errors, and the reader checks for them.

use std::sync::Mutex;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::error::TopicError;
use super::settings::Settings;
use crate::error::lock;

/// How long the brokers may take to answer while a topic is opened.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
struct Heard {
    /// The first error that will not pass.
    fatal: Option<String>,
    /// A producer's transactional id has gone to a newer one.
    is_fenced: bool,
    /// Why a connection last failed.
    last_reason: Option<String>,
}

/// It hears of a client's errors as that is polled.
#[derive(Debug)]
pub(crate) struct Troubles {
    pub settings: Settings,
    heard: Mutex<Heard>,
}

impl Troubles {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            heard: Mutex::default(),
        }
    }

    pub fn fail(&self, cause: String) {
        lock(&self.heard).fatal.get_or_insert(cause);
    }

    /// librdkafka reports an error that ends a client twice, to the callback and to whoever asks. Either may come
    /// first, so both end here.
    pub fn fail_with(&self, code: RDKafkaErrorCode, reason: &str) {
        use RDKafkaErrorCode::{Fenced, InvalidProducerEpoch, ProducerFenced};
        match code {
            Fenced | ProducerFenced | InvalidProducerEpoch => lock(&self.heard).is_fenced = true,
            _ => self.fail(reason.to_owned()),
        }
    }

    /// The error starts with `what`.
    pub fn check(&self, what: &str) -> Result<()> {
        let heard = lock(&self.heard);
        match &heard.fatal {
            _ if heard.is_fenced => Err(TopicError::Fenced(what.to_owned()).into()),
            Some(cause) => Err(self.settings.failure(what, cause)),
            None => Ok(()),
        }
    }

    /// For a timeout, which does not say why nothing came.
    pub fn with_last_reason(&self, what: &str, error: &KafkaError) -> DataFusionError {
        let reason = lock(&self.heard).last_reason.clone();
        let cause = self
            .settings
            .without_secrets(reason.unwrap_or_else(|| error.to_string()));
        let what = what.to_owned();
        TopicError::NoAnswer { what, cause }.into()
    }
}

impl ClientContext for Troubles {
    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        match error.rdkafka_error_code().unwrap_or(Unknown) {
            // librdkafka makes every consumer look for its group, though this one never joins it.
            GroupAuthorizationFailed
            | NotCoordinator
            | CoordinatorNotAvailable
            | CoordinatorLoadInProgress => {}
            PartitionEOF | AllBrokersDown | NotLeaderForPartition | LeaderNotAvailable => {}
            // librdkafka has one code for a refused login and for a connection that breaks during it, and likewise for
            // TLS. Only its words tell them apart. A cause that is "Local" is a lost connection, and not the broker's answer.
            Authentication if !reason.contains("handshake failed: Local:") => {
                self.fail(format!(
                    "{reason}; check the SASL mechanism, user name and password"
                ));
            }
            SSL if reason.contains("certificate") => self.fail(reason.to_owned()),
            // It reconnects after these, and goes on where it was.
            Authentication | SSL | BrokerTransportFailure | Resolve | OperationTimedOut => {
                lock(&self.heard).last_reason = Some(reason.to_owned());
            }
            code => self.fail_with(code, reason),
        }
    }
}

impl ConsumerContext for Troubles {}

#[cfg(test)]
mod tests {
    use RDKafkaErrorCode::*;

    use super::*;
    use crate::error::find;

    /// Whether a save would be tried again after the callback has heard these. `None` if it would go on.
    fn may_pass_after(codes: &[RDKafkaErrorCode]) -> Option<bool> {
        let troubles = Troubles::new(&Settings::default());
        for code in codes {
            troubles.error(KafkaError::Global(*code), "some reason");
        }
        let error = troubles.check("cannot write").err()?;
        Some(find(&error).is_some_and(TopicError::may_pass))
    }

    #[test]
    fn a_fenced_producer_is_known_as_one_from_the_callback_alone() {
        for code in [Fenced, ProducerFenced, InvalidProducerEpoch] {
            assert_eq!(may_pass_after(&[code]), Some(true));
            assert_eq!(may_pass_after(&[Fatal, code, Fatal]), Some(true));
        }
        assert_eq!(may_pass_after(&[ClusterAuthorizationFailed]), Some(false));
        assert_eq!(may_pass_after(&[AllBrokersDown, Resolve]), None);
    }
}
