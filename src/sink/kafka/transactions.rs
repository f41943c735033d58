//! Writes each save's messages, for all of a job's topics, in one transaction.
//!
//! ```text
//! begin ─ send ─┄ next.json is written ┄─ marker ─ commit
//!   ▲       ╰────────────── abort ◀─────────┴───────╯
//!   ╰─────────────────────────╯
//! ```
//!
//! A transaction is open only during a save. librdkafka sorts its errors into three kinds: a *retriable* call is made
//! again, after an *abortable* one the whole transaction is, and any other is fatal. We also give up where the broker
//! has refused a message or a right, since it would do so again.

use std::sync::Mutex;
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::Producer;
use rdkafka::util::Timeout;

use super::marker::{Group, Marker, Writer};
use super::spool::Spool;
use crate::error::{find, lock};
use crate::sink::error::WriteError;
use crate::sink::two_phase::Supervisor;
use crate::source::{
    Change, Settings, TRANSACTIONAL_ID, TopicAddress, TopicError, TopicProducer, is_refusal,
};

const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(500);
/// How long a run that has failed waits for its transaction to be aborted.
const LAST_ABORT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct State {
    /// It has fenced off any earlier producer with its id.
    is_initialised: bool,
    is_open: bool,
    /// The messages of the save at hand, and how many of those spools the open transaction has.
    staged: Vec<Spool>,
    sent: usize,
    last_committed: Option<u64>,
}

pub(crate) struct Transactions {
    pub(super) id: String,
    pub(super) writer: Writer,
    pub(super) group: Group,
    topics: Vec<TopicAddress>,
    /// Those that the topics had when it was opened.
    topic_ids: Vec<Option<String>>,
    producer: TopicProducer,
    supervisor: Supervisor,
    state: Mutex<State>,
}

impl Transactions {
    /// It waits for the brokers, but does not take the id from anyone yet.
    pub(super) fn open(
        topics: Vec<TopicAddress>,
        settings: &Settings,
        id: &str,
        writer: Writer,
        supervisor: Supervisor,
    ) -> Result<Self> {
        let mut with_id = settings.clone();
        with_id.0.insert(TRANSACTIONAL_ID.into(), id.to_owned());
        let producer = TopicProducer::open(&topics, &with_id)?;
        let id_of = |topic: &TopicAddress| {
            let described = topic.describe(producer.client.client(), producer.troubles());
            described.map(|topic| topic.id)
        };
        Ok(Self {
            id: id.to_owned(),
            group: Group::of(id, &topics[0], settings, false)?,
            topic_ids: topics.iter().map(id_of).collect::<Result<_>>()?,
            state: Mutex::default(),
            writer,
            topics,
            producer,
            supervisor,
        })
    }

    pub(super) fn id_of_topic(&self, name: &str) -> Option<String> {
        let place = self.topics.iter().position(|topic| topic.name == name)?;
        self.topic_ids[place].clone()
    }

    /// Takes the id over. That ends, one way or the other, a transaction that a crash has left open.
    pub(super) fn initialise(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.is_initialised {
            self.call(|| self.producer.client.init_transactions(Timeout::Never))?;
            state.is_initialised = true;
        }
        Ok(())
    }

    /// Sends these messages. Nobody who reads only what is committed sees them yet.
    pub(super) fn send(&self, messages: Spool) -> Result<()> {
        let mut state = lock(&self.state);
        state.staged.push(messages);
        self.until_done(&mut state, None)
    }

    /// Commits all that has been sent. Each of the job's topics asks for this, and the first does it for all.
    pub(super) fn commit(&self, save: u64) -> Result<()> {
        let mut state = lock(&self.state);
        if state.last_committed != Some(save) {
            self.until_done(&mut state, Some(save))?;
            state.staged.clear();
            (state.is_open, state.last_committed) = (false, Some(save));
        }
        Ok(())
    }

    /// For a save that has failed. An open transaction would hide all later messages of its topics from every reader.
    pub(super) fn give_up(&self) {
        if std::mem::take(&mut lock(&self.state).is_open) {
            _ = self.producer.client.abort_transaction(LAST_ABORT);
        }
    }

    pub(super) fn wait_until_idle(&self) {
        drop(lock(&self.state));
    }

    fn until_done(&self, state: &mut State, commit: Option<u64>) -> Result<()> {
        loop {
            let Err(error) = self.attempt(state, commit) else {
                return Ok(());
            };
            if !find::<TopicError>(&error).is_some_and(TopicError::may_pass) {
                return Err(error);
            }
            self.before_next_attempt(error)?;
            if state.is_open {
                self.call(|| self.producer.client.abort_transaction(Timeout::Never))?;
                state.is_open = false;
            }
            self.producer.forget_undelivered();
        }
    }

    fn attempt(&self, state: &mut State, commit: Option<u64>) -> Result<()> {
        let client = &self.producer.client;
        if !state.is_open {
            self.call(|| client.begin_transaction())?;
            (state.is_open, state.sent) = (true, 0);
        }
        while let Some(messages) = state.staged.get_mut(state.sent) {
            messages.replay(|topic, key, value| self.producer.send(topic, key, value))?;
            state.sent += 1;
        }
        self.producer.wait_for_delivery()?;
        let Some(save) = commit else {
            return Ok(());
        };
        self.check_topics()?;
        let (writer, group) = (self.writer.clone(), self.group.metadata()?);
        let marker = Marker { save, writer };
        // librdkafka advises no timeout, which stands for what is left of the transaction's own.
        self.call(|| {
            client.send_offsets_to_transaction(
                &marker.offsets(&self.topics)?,
                &group,
                Timeout::Never,
            )
        })?;
        self.call(|| client.commit_transaction(Timeout::Never))
    }

    /// A producer goes on writing to a topic that was made anew, and has lost the earlier rows.
    fn check_topics(&self) -> Result<()> {
        for (topic, id) in self.topics.iter().zip(&self.topic_ids) {
            let is_other = match topic.describe_once(self.producer.client.client(), &mut None) {
                Ok(now) => now.is_other_than(id.as_deref()),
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

    /// Makes a call until it gives anything but a retriable error.
    fn call(&self, call: impl Fn() -> KafkaResult<()>) -> Result<()> {
        loop {
            let Err(error) = call() else {
                return Ok(());
            };
            let cause = self.producer.troubles().settings.without_secrets(&error);
            // The producer may know a better reason.
            let better = self.producer.check().err();
            let better = better.filter(|error| !find(error).is_some_and(TopicError::may_pass));
            match (error, better) {
                (KafkaError::Transaction(error), None) if error.is_retriable() => {
                    self.before_next_attempt(TopicError::Aborted(cause).into())?
                }
                (KafkaError::Transaction(error), None)
                    if error.txn_requires_abort() && !is_refusal(error.code()) =>
                {
                    return Err(TopicError::Aborted(cause).into());
                }
                (KafkaError::Transaction(error), _) if is_refusal(error.code()) => {
                    return Err(TopicError::Transaction(cause).into());
                }
                (_, Some(better)) => return Err(better),
                (_, None) => return Err(TopicError::Transaction(cause).into()),
            }
        }
    }

    /// Fails with the error if the run has been told to stop.
    fn before_next_attempt(&self, error: DataFusionError) -> Result<()> {
        if self.supervisor.interrupt.is_raised() {
            return Err(error);
        }
        let cause = error.find_root().message();
        (self.supervisor.warn)(&format!("{cause}; the save is tried again"));
        std::thread::sleep(BETWEEN_ATTEMPTS);
        Ok(())
    }
}
