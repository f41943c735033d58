//! Requests to a schema registry, with basic authentication and TLS.
//!
//! A request is made again for as long as the registry is down or overloaded, so its callers only ever see an answer or
//! a mistake that waiting cannot mend. No message shows more of the URL than its host and path.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Client, Identity, StatusCode};
use serde_json::Value;
use url::Url;

use crate::error::{causes, typed};
use crate::source::error::cannot_read;
use crate::source::kafka::client::settings::{REGISTRY_URL, Settings};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// The settings that are known, without the `schema.registry.` that they may start with.
const SETTINGS: [&str; 6] = [
    "url",
    "basic.auth.user.info",
    "basic.auth.credentials.source",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
];
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(super) enum RegistryError {
    #[error(
        "the schema registry at {0} refuses this user ({1}): give basic.auth.user.info=USER:PASSWORD with \
         `kafka_config_file`"
    )]
    NoRight(Url, StatusCode),
    #[error(
        "cannot make a TLS connection to the schema registry at {0}: {1}; for a certificate from an authority of your \
         own, give schema.registry.ssl.ca.location with `kafka_config`"
    )]
    Tls(Url, String),
    #[error("{0} does not answer as a schema registry does ({1}): check `kafka_registry`")]
    NoRegistry(Url, String),
    #[error(
        "the schema registry at {0} refuses the output's schema, as it does not fit an earlier one: {1}. Set the \
         compatibility of that subject to NONE, or keep the columns' types with `schema`"
    )]
    Incompatible(Url, String),
    #[error("the schema registry at {0} refuses the request: {1}")]
    Refused(Url, String),
}

impl From<RegistryError> for DataFusionError {
    fn from(error: RegistryError) -> Self {
        typed(error, Self::Execution)
    }
}

pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Http {
    /// Without any user, password or query.
    url: Url,
    login: Option<(String, String)>,
    client: Client,
    warn: Warn,
}

impl Http {
    /// `None` if the settings name no registry.
    pub fn new(settings: &Settings, warn: Warn) -> Result<Option<Self>> {
        if let Some((name, _)) = settings
            .of_registry()
            .find(|(name, _)| !SETTINGS.contains(name))
        {
            let known = SETTINGS.join(", ");
            return plan_err!("the schema registry has no setting {name}, but only {known}");
        }
        let setting = |wanted| {
            settings
                .of_registry()
                .find_map(|(name, value)| (name == wanted).then_some(value))
        };
        let Some(given) = settings.0.get(REGISTRY_URL) else {
            return Ok(None);
        };
        let url = Url::parse(given)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        // A password with a slash in it would end up in the path.
        let url =
            url.filter(|url| !url.path().contains('@') && url.query().or(url.fragment()).is_none());
        let mut url = url.ok_or_else(|| plan_datafusion_err!(
            "`kafka_registry` reads http://HOST:PORT or https://HOST:PORT; a password goes in `kafka_config_file`, as \
             basic.auth.user.info=USER:PASSWORD"
        ))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = match (setting("basic.auth.user.info"), url.username()) {
            (Some(both), _) => {
                let (user, password) = both.split_once(':').unwrap_or((both, ""));
                Some((user.to_owned(), password.to_owned()))
            }
            (None, "") => None,
            (None, user) => Some((decoded(user), decoded(url.password().unwrap_or_default()))),
        };
        _ = (url.set_username(""), url.set_password(None));

        let file = |name| {
            let read = setting(name).map(std::fs::read).transpose();
            read.map_err(|error| cannot_read(&format!("the file in schema.registry.{name}"), error))
        };
        let unusable = |error| {
            plan_datafusion_err!("the schema registry's TLS files are not usable PEM: {error}")
        };
        let mut client = Client::builder().use_rustls_tls().timeout(TIMEOUT);
        let authorities = file("ssl.ca.location")?.unwrap_or_default();
        for authority in Certificate::from_pem_bundle(&authorities).map_err(unusable)? {
            client = client.add_root_certificate(authority);
        }
        if let Some(certificate) = file("ssl.certificate.location")? {
            let both = [certificate, file("ssl.key.location")?.unwrap_or_default()].join(&b'\n');
            client = client.identity(Identity::from_pem(&both).map_err(unusable)?);
        }
        let client = client.build().map_err(unusable)?;
        Ok(Some(Self {
            url,
            login,
            client,
            warn,
        }))
    }

    /// A GET, or with a body a POST. `None` if the registry says that it has no such thing.
    pub async fn ask(
        &self,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<Option<Value>, RegistryError> {
        let mut pause = FIRST_PAUSE;
        loop {
            let cause = match self.send(path, body).await {
                Ok((status, _)) if is_passing(status) => status.to_string(),
                Ok((status, answer)) => return self.understood(status, &answer),
                Err(error) => match refusal_by_tls(&error) {
                    Some(cause) => return Err(RegistryError::Tls(self.url.clone(), cause)),
                    None => causes(&error.without_url())
                        .last()
                        .map(ToString::to_string)
                        .unwrap_or_default(),
                },
            };
            if pause == FIRST_PAUSE {
                (self.warn)(&format!(
                    "the schema registry at {} is down ({cause}), and is waited for",
                    self.url
                ));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn send(
        &self,
        path: &[&str],
        body: Option<&Value>,
    ) -> reqwest::Result<(StatusCode, bytes::Bytes)> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let mut request = match body {
            Some(body) => self
                .client
                .post(url)
                .header(CONTENT_TYPE, MEDIA_TYPE)
                .body(body.to_string()),
            None => self.client.get(url),
        };
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        let response = request.header(ACCEPT, MEDIA_TYPE).send().await?;
        Ok((response.status(), response.bytes().await?))
    }

    fn understood(
        &self,
        status: StatusCode,
        answer: &[u8],
    ) -> Result<Option<Value>, RegistryError> {
        let (url, answer) = (
            self.url.clone(),
            serde_json::from_slice::<Value>(answer).unwrap_or_default(),
        );
        let message = answer["message"]
            .as_str()
            .map(|text| text.chars().take(400).collect());
        match (status.as_u16(), message) {
            (401 | 403, _) => Err(RegistryError::NoRight(url, status)),
            (200, _) if answer.is_object() => Ok(Some(answer)),
            // For a subject, a version and a schema. A wrong path has the plain 404.
            (404, _) if matches!(answer["error_code"].as_u64(), Some(40401..=40403)) => Ok(None),
            (409, Some(message)) => Err(RegistryError::Incompatible(url, message)),
            (422, Some(message)) => Err(RegistryError::Refused(url, message)),
            _ => Err(self.no_registry(status)),
        }
    }

    pub fn no_registry(&self, cause: impl fmt::Display) -> RegistryError {
        RegistryError::NoRegistry(self.url.clone(), cause.to_string())
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
}

/// rustls reports a certificate that it does not trust, and a peer that speaks no TLS, as invalid data.
fn refusal_by_tls(error: &reqwest::Error) -> Option<String> {
    let first = causes(error).find_map(|cause| cause.downcast_ref::<io::Error>());
    let mut nested = std::iter::successors(first, |error| error.get_ref()?.downcast_ref());
    nested
        .find(|error| error.kind() == io::ErrorKind::InvalidData)
        .map(ToString::to_string)
}
