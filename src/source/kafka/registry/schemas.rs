//! What a topic asks of its schema registry: the schema of an id, its own newest one, and an id for an output's.
//!
//! A schema never changes once it has an id, so each is fetched once. A topic's subject is its name and `-value`.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use datafusion::common::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Http, RegistryError, Warn};
use super::references::define_in;
use crate::error::lock;
use crate::source::kafka::client::settings::Settings;
use crate::source::schema::problem::FramingProblem;

/// A schema that was just registered may not have reached every server of the registry yet.
const REPLICA_LAG: Duration = Duration::from_secs(2);
const BETWEEN_WAITS: Duration = Duration::from_secs(20);

/// What the messages with one id are.
#[derive(Debug, Clone)]
pub(crate) enum Registered {
    Avro(Arc<str>),
    Json,
    Unreadable(FramingProblem),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    /// The answer for an id does not repeat it.
    id: Option<u32>,
    schema: String,
    /// Avro, unless it is given.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

pub(crate) struct Registry {
    http: Http,
    subject: String,
    known: Mutex<HashMap<u32, Registered>>,
    /// When it last began to wait for an id that was unknown.
    waited_at: Mutex<Option<Instant>>,
}

impl Registry {
    /// `None` if the settings name none. `warn` hears when it is down.
    pub fn of(topic: &str, settings: &Settings, warn: Warn) -> Result<Option<Arc<Self>>> {
        Ok(Http::new(settings, warn)?.map(|http| {
            Arc::new(Self {
                http,
                subject: format!("{topic}-value"),
                known: Mutex::default(),
                waited_at: Mutex::default(),
            })
        }))
    }

    pub async fn schema(&self, id: u32) -> Result<Registered> {
        if let Some(known) = lock(&self.known).get(&id) {
            return Ok(known.clone());
        }
        let mut stored = self.stored_with_id(id).await?;
        if stored.is_none() && self.may_wait_for_replica() {
            tokio::time::sleep(REPLICA_LAG).await;
            stored = self.stored_with_id(id).await?;
        }
        let Some(stored) = stored else {
            let has_any = !lock(&self.known).is_empty();
            let knows_topic = has_any || self.newest_id().await.is_ok_and(|id| id.is_some());
            return Ok(Registered::Unreadable(FramingProblem::UnknownId {
                id,
                knows_topic,
            }));
        };
        let registered = match stored.schema_type.as_deref() {
            None | Some("AVRO") => Registered::Avro(self.standing_alone(stored).await?.into()),
            Some("JSON") => Registered::Json,
            Some("PROTOBUF") => Registered::Unreadable(FramingProblem::Protobuf(id)),
            Some(other) => {
                Registered::Unreadable(FramingProblem::Unsupported(id, format!("it is {other}")))
            }
        };
        lock(&self.known).insert(id, registered.clone());
        Ok(registered)
    }

    /// That of the topic's newest schema, if it has any.
    pub async fn newest_id(&self) -> Result<Option<u32>> {
        let newest = self
            .stored(&["subjects", &self.subject, "versions", "latest"])
            .await?;
        Ok(newest.and_then(|newest| newest.id))
    }

    /// Gives the id of an Avro schema for the topic. A user who may not register it can still find it there.
    pub async fn register(&self, schema: &str) -> Result<u32> {
        let (path, body) = (
            ["subjects", &self.subject, "versions"],
            json!({ "schema": schema }),
        );
        let answer = match self.http.ask(&path, Some(&body)).await {
            Err(refusal @ RegistryError::NoRight(..)) => {
                let found = self.http.ask(&path[..2], Some(&body)).await;
                Some(found.ok().flatten().ok_or(refusal)?)
            }
            answer => answer?,
        };
        let id = answer.and_then(|answer| u32::try_from(answer["id"].as_u64()?).ok());
        Ok(id.ok_or_else(|| self.http.no_registry("it gives no id"))?)
    }

    /// Rubbish can have any number of ids, and not each of them is worth a wait.
    fn may_wait_for_replica(&self) -> bool {
        let mut waited_at = lock(&self.waited_at);
        // Other partitions may meet the same new id during that wait.
        waited_at.take_if(|at| at.elapsed() > BETWEEN_WAITS);
        waited_at.get_or_insert_with(Instant::now).elapsed() < REPLICA_LAG
    }

    async fn stored_with_id(&self, id: u32) -> Result<Option<Stored>, RegistryError> {
        // Ids are signed, and the registry has no route for a greater number.
        match i32::try_from(id) {
            Ok(id) => self.stored(&["schemas", "ids", &id.to_string()]).await,
            Err(_) => Ok(None),
        }
    }

    async fn stored(&self, path: &[&str]) -> Result<Option<Stored>, RegistryError> {
        let stored = self.http.ask(path, None).await?.map(serde_json::from_value);
        stored
            .transpose()
            .map_err(|error| self.http.no_registry(error))
    }

    /// A reference that cannot be followed is left open, and the decoder then names it.
    async fn standing_alone(&self, stored: Stored) -> Result<String> {
        let (mut open, mut definitions) = (stored.references.unwrap_or_default(), HashMap::new());
        while let Some(Reference {
            name,
            subject,
            version,
        }) = open.pop()
        {
            if !definitions.contains_key(&name)
                && let Some(other) = self
                    .stored(&["subjects", &subject, "versions", &version.to_string()])
                    .await?
            {
                definitions.insert(
                    name,
                    serde_json::from_str(&other.schema).unwrap_or_default(),
                );
                open.extend(other.references.unwrap_or_default());
            }
        }
        let Ok(mut schema) = serde_json::from_str::<Value>(&stored.schema) else {
            return Ok(stored.schema);
        };
        define_in(&mut schema, "", &mut definitions);
        Ok(schema.to_string())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registry({})", self.subject)
    }
}
