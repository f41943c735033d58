//! Writes each save's messages, for all of a job's topics, in one transaction.
//!
//! ```text
//! initialise ─ begin ─ send ─┄ next.json is written ┄─ marker ─ commit
//!     ▲                 ╰─────────────────────────────────┴───────┴─ an error that may pass
//!     ╰─ new clients, if the marker shows that the id is still ours ◀─╯
//! ```
//!
//! A transaction is open only during a save. librdkafka calls an error *retriable* if the call can be made again, and
//! *abortable* if the transaction can. We take both in one way, with a new producer, whose initialising ends the old
//! transaction. That also helps where the old one would not: after a broker's restart it can wait for good, and after a
//! transaction's timeout it is fenced off. We give up where the broker has refused a message or a right.

use std::sync::Mutex;
use std::time::Duration;

use datafusion::common::{Result, internal_err};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::Producer;

use super::marker::{Group, Marker, Writer};
use super::spool::Spool;
use crate::error::{find, lock};
use crate::sink::error::WriteError;
use crate::sink::two_phase::Supervisor;
use crate::source::{
    Change, Description, Settings, TRANSACTIONAL_ID, TopicAddress, TopicError, TopicProducer,
    is_refusal,
};

/// For one call. A producer whose call has timed out is not used again, so it cannot get out of step.
const TIMEOUT: Duration = Duration::from_secs(20);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(500);
/// How long a run that has failed waits for its transaction to be aborted.
const LAST_ABORT: Duration = Duration::from_secs(5);

struct Clients {
    producer: TopicProducer,
    group: Group,
    /// The producer has fenced off any earlier one with its id.
    is_initialised: bool,
    /// While a transaction is open, how many spools it has.
    sent: Option<usize>,
}

impl Clients {
    fn open(topics: &[TopicAddress], settings: &Settings, id: &str) -> Result<Self> {
        let mut with_id = settings.clone();
        with_id.0.insert(TRANSACTIONAL_ID.into(), id.to_owned());
        Ok(Self {
            producer: TopicProducer::open(topics, &with_id)?,
            group: Group::of(id, &topics[0], settings, false)?,
            is_initialised: false,
            sent: None,
        })
    }

    fn initialise(&mut self) -> Result<()> {
        if !self.is_initialised {
            self.sorted(self.producer.client.init_transactions(TIMEOUT))?;
            self.is_initialised = true;
        }
        Ok(())
    }

    /// A call's error as one that [may pass](TopicError::may_pass), or as one that will not.
    fn sorted(&self, called: KafkaResult<()>) -> Result<()> {
        let Err(error) = called else {
            return Ok(());
        };
        let cause = self.producer.troubles().settings.without_secrets(&error);
        match error {
            KafkaError::Transaction(error) if is_refusal(error.code()) => {
                Err(TopicError::Transaction(cause).into())
            }
            KafkaError::Transaction(error)
                if error.is_retriable() || error.txn_requires_abort() =>
            {
                self.producer
                    .check()
                    .and(Err(TopicError::Aborted(cause).into()))
            }
            _ => self
                .producer
                .check()
                .and(Err(TopicError::Transaction(cause).into())),
        }
    }
}

struct State {
    clients: Clients,
    /// The messages of the save at hand.
    staged: Vec<Spool>,
    /// The last one that this run has seen or committed.
    marker: Option<Marker>,
}

pub(crate) struct Transactions {
    pub(super) id: String,
    pub(super) writer: Writer,
    topics: Vec<TopicAddress>,
    /// The topics as they were when it was opened.
    descriptions: Vec<Description>,
    settings: Settings,
    supervisor: Supervisor,
    state: Mutex<State>,
}

impl Transactions {
    /// It waits for the brokers, but does not take the id from anyone yet.
    pub(super) fn open(
        topics: Vec<TopicAddress>,
        settings: Settings,
        id: &str,
        writer: Writer,
        supervisor: Supervisor,
    ) -> Result<Self> {
        let clients = Clients::open(&topics, &settings, id)?;
        let producer = &clients.producer;
        let describe =
            |topic: &TopicAddress| topic.describe(producer.client.client(), producer.troubles());
        Ok(Self {
            id: id.to_owned(),
            descriptions: topics.iter().map(describe).collect::<Result<_>>()?,
            state: Mutex::new(State {
                marker: clients.group.marker(&topics[0].name)?,
                staged: Vec::new(),
                clients,
            }),
            writer,
            topics,
            settings,
            supervisor,
        })
    }

    pub(super) fn description_of(&self, name: &str) -> Result<&Description> {
        match self.topics.iter().position(|topic| topic.name == name) {
            Some(place) => Ok(&self.descriptions[place]),
            None => internal_err!("{name} is not among the job's topics"),
        }
    }

    pub(super) fn marker_of(&self, topic: &str) -> Result<Option<Marker>> {
        lock(&self.state).clients.group.marker(topic)
    }

    /// Takes the id over. That ends, one way or the other, a transaction that a crash has left open.
    pub(super) fn initialise(&self) -> Result<()> {
        self.until_done(None, |state| state.clients.initialise())
    }

    /// Sends these messages. Nobody who reads only what is committed sees them yet.
    pub(super) fn send(&self, messages: Spool) -> Result<()> {
        lock(&self.state).staged.push(messages);
        self.until_done(None, |state| self.send_staged(state))
    }

    /// Commits all that has been sent. Each of the job's topics asks for this, and the first does it for all.
    pub(super) fn commit(&self, save: u64) -> Result<()> {
        let writer = self.writer.clone();
        let marker = Marker { save, writer };
        self.until_done(Some(&marker), |state| {
            if state.marker.as_ref() != Some(&marker) {
                self.send_staged(state)?;
                let (clients, client) = (&state.clients, &state.clients.producer.client);
                let (offsets, group) = (marker.offsets(&self.topics), clients.group.metadata()?);
                clients
                    .sorted(offsets.and_then(|own| {
                        client.send_offsets_to_transaction(&own, &group, TIMEOUT)
                    }))?;
                clients.sorted(client.commit_transaction(TIMEOUT))?;
            }
            state.staged.clear();
            (state.clients.sent, state.marker) = (None, Some(marker.clone()));
            Ok(())
        })
    }

    /// For a save that has failed. An open transaction would hide all later messages of its topics from every reader.
    pub(super) fn give_up(&self) {
        let clients = &mut lock(&self.state).clients;
        if clients.sent.take().is_some() {
            _ = clients.producer.client.abort_transaction(LAST_ABORT);
        }
    }

    pub(super) fn wait_until_idle(&self) {
        drop(lock(&self.state));
    }

    /// `committing` is the marker that the attempt commits, if it does.
    fn until_done(
        &self,
        committing: Option<&Marker>,
        attempt: impl Fn(&mut State) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        let mut attempted = attempt(state);
        while let Err(error) = attempted {
            if !find(&error).is_some_and(TopicError::may_pass)
                || self.supervisor.interrupt.is_raised()
            {
                return Err(error);
            }
            (self.supervisor.warn)(&format!(
                "{}; the save is tried again",
                error.find_root().message()
            ));
            std::thread::sleep(BETWEEN_ATTEMPTS);
            attempted = self
                .start_over(state, committing)
                .and_then(|()| attempt(state));
        }
        Ok(())
    }

    fn start_over(&self, state: &mut State, committing: Option<&Marker>) -> Result<()> {
        let first = &self.topics[0];
        let own = |found: Option<Marker>| match found {
            Some(_) if found != state.marker && found.as_ref() != committing => {
                Err(TopicError::IdIsTaken(first.name.clone()))
            }
            _ => Ok(found),
        };
        let mut clients = Clients::open(&self.topics, &self.settings, &self.id)?;
        own(clients.group.marker(&first.name)?)?;
        clients.initialise()?;
        // The commit that was not answered may have gone through.
        let settled = own(Group::of(&self.id, first, &self.settings, true)?.marker(&first.name)?)?;
        (state.clients, state.marker) = (clients, settled);
        Ok(())
    }

    /// Begins a transaction unless one is open, and sends what that does not have yet.
    fn send_staged(
        &self,
        State {
            clients, staged, ..
        }: &mut State,
    ) -> Result<()> {
        if clients.sent == Some(staged.len()) {
            return Ok(());
        }
        if clients.sent.is_none() {
            clients.sorted(clients.producer.client.begin_transaction())?;
        }
        let (producer, sent) = (&clients.producer, clients.sent.replace(staged.len()));
        for messages in &mut staged[sent.unwrap_or(0)..] {
            messages.replay(|topic, key, value| producer.send(topic, key, value))?;
        }
        producer.wait_for_delivery()?;
        self.check_topics(producer)
    }

    /// A producer goes on writing to a topic that was made anew, and has lost the earlier rows.
    fn check_topics(&self, producer: &TopicProducer) -> Result<()> {
        for (topic, then) in self.topics.iter().zip(&self.descriptions) {
            let is_other = match topic.describe_once(producer.client.client(), &mut None) {
                Ok(now) => now.is_other_than(then.id.as_deref()),
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => true,
                Err(code) => return Err(TopicError::Aborted(code.to_string()).into()),
            };
            if is_other {
                let name = format!("topic {}", topic.name);
                return Err(WriteError::NotAsWritten(name, Change::MadeAnew).into());
            }
        }
        Ok(())
    }
}
