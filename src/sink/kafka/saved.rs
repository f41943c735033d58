//! The sink for a topic under a checkpoint, which gets every row exactly once.
//!
//! Its messages wait in a spool until a save sends and commits them. The topics of one job share that transaction, so
//! a reader of committed messages sees the output, the late rows and the bad rows of a save all at once.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_err};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::marker::{Group, Marker, Writer, random};
use super::messages::MessageEncoder;
use super::spool::Spool;
use super::transactions::Transactions;
use crate::error::lock;
use crate::exec::SnapshotKind;
use crate::sink::destination::{Destination, KafkaOutputs, Saves};
use crate::sink::error::WriteError;
use crate::sink::two_phase::{LastCommit, Prepared, Sink, Written, WrittenTopic};
use crate::source::{Change, Settings, TRANSACTIONAL_ID, TopicAddress, TopicError};

/// Past this, the join waits while the last save is still being sent.
const MOST_SPOOLED_BYTES: usize = 1 << 30;

pub(crate) struct SavedTopic {
    encoder: MessageEncoder,
    spool: Spool,
    transactions: Arc<Transactions>,
    written: WrittenTopic,
    /// The number of the last save, if the broker has no marker for it.
    unmarked: Option<u64>,
}

impl SavedTopic {
    /// It waits for the brokers.
    ///
    /// # Errors
    ///
    /// If it is not the topic that the job has written, or another job has the transactional id.
    pub fn open(address: TopicAddress, to: &Destination, saves: &Saves) -> Result<Self> {
        let earlier = match to.earlier() {
            Some(Written::Topic(earlier)) => Some(earlier),
            _ => None,
        };
        if let Some(WrittenTopic { name, .. }) = earlier.filter(|own| own.name != address.name) {
            let option = to.option;
            return plan_err!(
                "{option} has changed: the checkpoint has written to the topic {name}; give it as before"
            );
        }
        let transactions = transactions_of(&to.kafka, earlier)?;
        let described = transactions.description_of(&address.name)?.clone();
        let earlier_id = earlier.and_then(|earlier| earlier.topic_id.as_deref());
        if described.is_other_than(earlier_id) && !saves.accepts_gap {
            let name = format!("topic {}", address.name);
            return Err(WriteError::NotAsWritten(name, Change::MadeAnew).into());
        }

        let earlier = earlier.filter(|earlier| earlier.transactional_id == transactions.id);
        let marker = transactions.marker_of(&address.name)?;
        let is_own = |marker: &Marker| {
            marker.writer.may_be_of_same_job(&transactions.writer)
                && (earlier.is_some() || !marker.writer.0.is_empty())
        };
        if marker.as_ref().is_some_and(|marker| !is_own(marker)) && !to.force {
            return Err(TopicError::IdIsTaken(address.name).into());
        }
        let is_marked = marker.is_some_and(|marker| is_own(&marker) && marker.save == saves.number);
        let writer = earlier.map(|earlier| earlier.writer.clone());
        Ok(Self {
            encoder: MessageEncoder::new(&address.name, to)?,
            spool: Spool::new(&address.name),
            written: WrittenTopic {
                name: address.name,
                topic_id: described.id,
                transactional_id: transactions.id.clone(),
                writer: writer
                    .filter(|writer| !writer.is_empty())
                    .unwrap_or_else(|| transactions.writer.0.clone()),
            },
            unmarked: (!is_marked).then_some(saves.number),
            transactions,
        })
    }
}

/// The first of a job's topics to be opened makes them for all. An id in the settings wins over the one that was used.
fn transactions_of(
    outputs: &KafkaOutputs,
    earlier: Option<&WrittenTopic>,
) -> Result<Arc<Transactions>> {
    let mut shared = lock(&outputs.transactions);
    if let Some(transactions) = &*shared {
        return Ok(Arc::clone(transactions));
    }
    let topics = outputs.topics.iter().map(|own| TopicAddress::parse(own));
    let topics = topics.collect::<Result<Vec<_>>>()?;
    if topics.iter().any(|own| own.brokers != topics[0].brokers) {
        return plan_err!(
            "with `checkpoint`, all output topics are written in one transaction: give them the same brokers"
        );
    }
    let id = outputs.settings.get(TRANSACTIONAL_ID);
    let id = match id.or(earlier.map(|earlier| &earlier.transactional_id)) {
        Some(id) => id.clone(),
        None => format!("timejoin-{}", random()?),
    };
    let writer = Writer(earlier.map(|own| own.writer.clone()).unwrap_or_default()).next()?;
    let (settings, supervisor) = (
        Settings(outputs.settings.clone()),
        outputs.supervisor.clone(),
    );
    let transactions = Transactions::open(topics, settings, &id, writer, supervisor)?;
    Ok(Arc::clone(shared.insert(Arc::new(transactions))))
}

/// Asks the broker for the last save that the topic has. `next` is the topic in a save that a crash has cut off.
pub(crate) fn last_commit(
    topic: &TopicAddress,
    written: &WrittenTopic,
    next: Option<&WrittenTopic>,
    outputs: &KafkaOutputs,
) -> Result<LastCommit> {
    let (id, own) = (&written.transactional_id, Writer(written.writer.clone()));
    let settings = Settings(outputs.settings.clone());
    let is_own = |marker: &Marker| {
        let of_next = next.map(|next| Writer(next.writer.clone()));
        marker.writer.may_be_of_same_job(&own) || of_next.as_ref() == Some(&marker.writer)
    };
    let group = Group::of(id, topic, &settings, false)?;
    // A topic that was made anew has no save in doubt. The sink reports it.
    if group
        .describe(topic)?
        .is_other_than(written.topic_id.as_deref())
    {
        return Ok(LastCommit::Local);
    }
    let mut marker = group.marker(&topic.name)?;
    // That save may still be on its way. To end it would also stop another job with this id, so that is ruled out first.
    if next.is_some() && marker.as_ref().is_none_or(is_own) {
        let (topics, supervisor) = (vec![topic.clone()], outputs.supervisor.clone());
        Transactions::open(topics, settings.clone(), id, own.clone(), supervisor)?.initialise()?;
        marker = Group::of(id, topic, &settings, true)?.marker(&topic.name)?;
    }
    Ok(match marker {
        None => LastCommit::Forgotten,
        Some(marker) if !is_own(&marker) => LastCommit::OfAnotherJob,
        Some(Marker { save, writer }) => LastCommit::Save {
            number: save,
            is_by_writer_of_next: next.is_some_and(|next| next.writer == writer.0),
        },
    })
}

impl Sink for SavedTopic {
    /// The marker of the last save is what tells a second job that the id is taken.
    fn begin(&mut self) -> Result<()> {
        self.transactions.initialise()?;
        let Some(save) = self.unmarked.take() else {
            return Ok(());
        };
        let nothing = Staged {
            messages: Mutex::default(),
            transactions: Arc::clone(&self.transactions),
        };
        Box::new(nothing).commit(save)
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.spool.bytes > MOST_SPOOLED_BYTES {
            self.transactions.wait_until_idle();
        }
        self.encoder
            .encode(batch, |key, value| self.spool.add(key, value))
    }

    fn change_columns(&mut self, schema: &SchemaRef, keys: &[usize]) {
        self.encoder.change_columns(schema, keys);
    }

    fn announce_columns(&mut self) -> BoxFuture<'_, Result<()>> {
        self.encoder.register().boxed()
    }

    fn prepare(&mut self, _: SnapshotKind) -> Result<Box<dyn Prepared>> {
        self.written.writer.clone_from(&self.transactions.writer.0);
        let messages = std::mem::replace(&mut self.spool, Spool::new(&self.written.name));
        Ok(Box::new(Staged {
            messages: Some(messages).into(),
            transactions: Arc::clone(&self.transactions),
        }))
    }

    fn written(&self) -> Written {
        Written::Topic(self.written.clone())
    }
}

/// One topic's part of a save.
struct Staged {
    /// Until they are sent.
    messages: Mutex<Option<Spool>>,
    transactions: Arc<Transactions>,
}

impl Prepared for Staged {
    /// So a message that the broker refuses fails the save before the checkpoint has heard of it.
    fn sync(&self) -> Result<()> {
        let messages = lock(&self.messages).take();
        messages.map_or(Ok(()), |messages| self.transactions.send(messages))
    }

    fn commit(self: Box<Self>, save: u64) -> Result<()> {
        self.transactions.commit(save)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if lock(&self.messages).is_none() {
            self.transactions.give_up();
        }
    }
}
