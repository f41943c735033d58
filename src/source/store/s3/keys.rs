//! Keys from AWS's own chain: the variables, the profile, a web identity, the container and the instance.
//!
//! `object_store` asks for keys before each request, and gets the same ones until they are about to expire. They appear
//! in no message or debug output.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

/// Keys that expire are renewed so long before.
const MARGIN: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Keys {
    chain: SharedCredentialsProvider,
    /// The chain remembers nothing, and may start a program or call a service each time.
    current: Mutex<Option<Credentials>>,
}

impl Keys {
    pub fn new(chain: SharedCredentialsProvider) -> Self {
        Self {
            chain,
            current: Mutex::default(),
        }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys")
    }
}

#[async_trait]
impl CredentialProvider for Keys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        current.take_if(|keys| {
            keys.expiry()
                .is_some_and(|end| end < SystemTime::now() + MARGIN)
        });
        let keys = match &mut *current {
            Some(keys) => keys,
            none => {
                let found = self.chain.provide_credentials().await;
                none.insert(found.map_err(|cause| object_store::Error::Generic {
                    store: "S3",
                    source: Box::new(NoKeys(cause)),
                })?)
            }
        };
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id().to_owned(),
            secret_key: keys.secret_access_key().to_owned(),
            token: keys.session_token().map(str::to_owned),
        }))
    }
}

#[derive(Debug)]
pub(crate) struct NoKeys(CredentialsError);

impl fmt::Display for NoKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there are no keys")?;
        if let Ok(profile) = std::env::var("AWS_PROFILE") {
            write!(f, " under the profile '{profile}'")?;
        }
        if !matches!(self.0, CredentialsError::CredentialsNotLoaded(_)) {
            let causes = std::iter::successors(self.0.source(), |cause| (*cause).source());
            write!(
                f,
                " ({})",
                Vec::from_iter(causes.map(ToString::to_string)).join(": ")
            )?;
        }
        f.write_str("; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    }
}

impl Error for NoKeys {}
