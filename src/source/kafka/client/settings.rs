//! The user's settings for librdkafka and for the schema registry. Any of their values may be a secret.
//!
//! Every client is made from these, and every error of librdkafka's goes through them. So there is one place that keeps
//! the values out of messages, plans and debug output.

use std::collections::BTreeMap;
use std::fmt;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::error::TopicError;

pub(crate) const TRANSACTIONAL_ID: &str = "transactional.id";
pub(crate) const REGISTRY_URL: &str = "schema.registry.url";

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Settings(pub BTreeMap<String, String>);

impl Settings {
    /// The user's settings win over `defaults`, and `fixed` ones over the user's.
    pub fn client<Context: ClientContext, Client: FromClientConfigAndContext<Context>>(
        &self,
        brokers: &str,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
        context: Context,
    ) -> Result<Client> {
        // librdkafka's threads use OpenSSL even for plain connections, and may still run when the process exits.
        // This starts OpenSSL without the exit handler that would free its state under them.
        openssl_sys::init();

        let owned = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", brokers)
            .set("reconnect.backoff.max.ms", "1000");
        config.extend(defaults.iter().map(owned));
        config.extend(
            self.0
                .clone()
                .into_iter()
                .filter(|(name, _)| registry_setting(name).is_none()),
        );
        config.extend(fixed.iter().map(owned));
        config
            .create_with_context(context)
            .map_err(|error| match error {
                KafkaError::ClientConfig(_, _, name, _) => {
                    plan_datafusion_err!(
                        "Kafka does not know the setting {name}, or refuses its value"
                    )
                }
                other => self.failure("cannot start a Kafka client", other),
            })
    }

    /// Those that are for the schema registry, each under its short name.
    pub fn of_registry(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter_map(|(name, value)| Some((registry_setting(name)?, value.as_str())))
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    /// An error that starts with `what`.
    pub fn failure(&self, what: &str, cause: impl fmt::Display) -> DataFusionError {
        let (what, cause) = (what.to_owned(), self.without_secrets(cause));
        TopicError::Client { what, cause }.into()
    }

    /// librdkafka may quote a setting, so their values are blanked out.
    pub fn without_secrets(&self, text: impl fmt::Display) -> String {
        let secrets = self.0.values().filter(|value| value.len() > 3);
        secrets.fold(text.to_string(), |text, value| text.replace(value, "***"))
    }
}

/// These have the names that Confluent's clients use, so one file of settings serves them and us.
fn registry_setting(name: &str) -> Option<&str> {
    name.strip_prefix("schema.registry.")
        .or(name.starts_with("basic.auth.").then_some(name))
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.keys().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rdkafka::producer::{BaseProducer, DefaultProducerContext};

    use super::*;

    const IS_CHILD: &str = "TIMEJOIN_TEST_WATCHES_OPENSSL";

    #[allow(unsafe_code)]
    unsafe extern "C" {
        /// OpenSSL calls the handler when it frees its state.
        // SAFETY: this is its signature in `crypto.h`, and it only stores the pointer.
        safe fn OPENSSL_atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }

    extern "C" fn abort() {
        std::process::abort()
    }

    /// The test runs itself in a child, whose exit is what it looks at.
    #[test]
    fn openssl_is_not_freed_under_a_client_at_exit() {
        if std::env::var_os(IS_CHILD).is_some() {
            let client = Settings::default().client("", &[], &[], DefaultProducerContext);
            std::mem::forget::<BaseProducer>(client.unwrap());
            assert_eq!(OPENSSL_atexit(abort), 1);
            return;
        }
        let child = Command::new(std::env::current_exe().unwrap())
            .arg("openssl_is_not_freed_under_a_client_at_exit")
            .env(IS_CHILD, "")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"));
        assert!(child.status.success(), "{}", child.status);
    }
}
