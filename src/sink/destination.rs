//! What a job asks of an output.
//!
//! A [`Destination`] is plain data, from which `open` picks and opens a sink. Its `saves` is the only difference
//! between a plain run and one under a checkpoint.

use std::collections::BTreeMap;
#[cfg(feature = "kafka")]
use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;

use super::format::style::Style;
use super::two_phase::{SinkState, Supervisor, Written};

#[derive(Clone)]
pub(crate) struct Destination {
    /// The option that names it, as messages do.
    pub option: &'static str,
    /// `None` is standard output.
    pub location: Option<String>,
    pub schema: SchemaRef,
    pub style: Style,
    /// A live run or a new checkpoint may overwrite a file.
    pub force: bool,
    /// `None` for a job that never saves.
    pub saves: Option<Saves>,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub kafka: KafkaOutputs,
    /// The places of the columns that make a message's key.
    pub keys: Vec<usize>,
}

/// What the topics among a run's outputs share.
#[derive(Clone)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(crate) struct KafkaOutputs {
    /// For librdkafka.
    pub settings: BTreeMap<String, String>,
    /// What follows `kafka://` in each.
    pub topics: Vec<String>,
    pub supervisor: Supervisor,
    #[cfg(feature = "kafka")]
    pub transactions: Arc<Mutex<Option<Arc<super::kafka::transactions::Transactions>>>>,
}

impl KafkaOutputs {
    pub fn new(
        settings: BTreeMap<String, String>,
        topics: Vec<String>,
        supervisor: Supervisor,
    ) -> Self {
        Self {
            settings,
            topics,
            supervisor,
            #[cfg(feature = "kafka")]
            transactions: Arc::default(),
        }
    }
}

/// What an output must know of its job's checkpoint.
#[derive(Clone)]
pub(crate) struct Saves {
    /// That of the last save.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub number: u64,
    /// What the earlier runs have written, if any has had this output.
    pub earlier: Option<SinkState>,
    /// If what they have written is gone, the output goes on without it.
    pub accepts_gap: bool,
}

impl Destination {
    pub fn accepts_gap(&self) -> bool {
        self.saves.as_ref().is_some_and(|saves| saves.accepts_gap)
    }

    /// What the earlier runs have written.
    pub fn earlier(&self) -> Option<&Written> {
        Some(&self.saves.as_ref()?.earlier.as_ref()?.written)
    }
}
