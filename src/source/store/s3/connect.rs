//! Makes the client for a bucket: `object_store` speaks S3, and AWS's own library finds the keys and the profile.
//!
//! So the variables and profiles that work for AWS's command work here too. Requests are retried for minutes, since a
//! long job should outlast a short outage.

use std::sync::Arc;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use datafusion::common::{Result, plan_datafusion_err};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use url::Url;

use super::keys::Keys;
use super::patient_http::PatientConnector;

/// How long a request is tried again.
const RETRY_FOR: Duration = Duration::from_secs(5 * 60);
/// More than fit into `RETRY_FOR`, so that the time decides unless the user names a count.
const ATTEMPTS: usize = 1000;
/// An endpoint that has never answered is more likely mistyped than down.
const FIRST_ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub(crate) fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(url.host_str().unwrap_or_default())
        .with_retry(retries()?)
        .with_http_connector(PatientConnector::new(FIRST_ANSWER_WITHIN));
    let shared = shared_settings();
    if let Some(chain) = shared.credentials_provider() {
        builder = builder.with_credentials(Arc::new(Keys::new(chain)));
    }
    if let Some(region) = shared.region() {
        builder = builder.with_region(region.as_ref());
    }

    let named = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    let named = named.iter().find_map(|key| builder.get_config_value(key));
    if let Some(endpoint) = named.or(shared.endpoint_url().map(str::to_owned)) {
        // Whoever names a plain-HTTP endpoint means it.
        if endpoint.starts_with("http://") && std::env::var_os("AWS_ALLOW_HTTP").is_none() {
            builder = builder.with_allow_http(true);
        }
        builder = builder.with_endpoint(endpoint);
    }
    Ok(Arc::new(builder.build()?))
}

/// What the variables and the profile say. It only reads files: keys are fetched when a request needs them.
fn shared_settings() -> SdkConfig {
    // The usual chain would go on to ask the instance's metadata service, which takes seconds where there is none.
    let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else("us-east-1");
    let client =
        aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    let loading = aws_config::defaults(BehaviorVersion::latest())
        .region(region)
        .http_client(client.build_https())
        .load();
    // A registry of stores cannot wait, and Tokio must not ask it to yield.
    futures::executor::block_on(tokio::task::coop::unconstrained(loading))
}

fn retries() -> Result<RetryConfig> {
    let attempts = std::env::var("AWS_MAX_ATTEMPTS").map_or(Ok(ATTEMPTS), |text| {
        text.parse().map_err(|_| {
            plan_datafusion_err!("AWS_MAX_ATTEMPTS is '{text}', but must be a whole number")
        })
    })?;
    Ok(RetryConfig {
        // Each wait is drawn from up to `base` times the last, so with the usual 2 the waits would stay short.
        backoff: BackoffConfig {
            base: 3.0,
            ..BackoffConfig::default()
        },
        max_retries: attempts.saturating_sub(1),
        retry_timeout: RETRY_FOR,
    })
}
