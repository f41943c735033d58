//! `bad_rows`: what becomes of a row of text, or a message, that cannot be read.
//!
//! Without the option it is an error. With it, the row goes to a file or a topic and is counted, and the reading goes
//! on. A plain run writes it at once. Under a checkpoint it waits for the save that has passed it. `kafka_skip_bad` is
//! the same without the file.

use std::fs::File;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;

use super::guess::Guess;
use super::problem::BadRow;
use super::report::Report;
use super::set_aside::{BadLine, SetAside};
use crate::error::lock;
use crate::source::error::ReadError;
#[cfg(feature = "kafka")]
use crate::source::kafka::client::{
    address::TopicAddress, producer::TopicProducer, settings::TRANSACTIONAL_ID,
};
use crate::source::options::read_options::ReadOptions;
use crate::source::position::Start;
use crate::source::store::location::Location;
use crate::spec::counted;

#[derive(Debug, Clone)]
enum Route {
    Append(Arc<File>),
    #[cfg(feature = "kafka")]
    Send(Arc<TopicProducer>, String),
    Wait(Arc<Mutex<SetAside>>),
    Drop,
}

#[derive(Debug, Clone)]
pub(crate) struct BadRows {
    /// `None` if such a row is an error.
    route: Option<Route>,
    /// The file or the topic. Without one the rows are only counted.
    location: Option<String>,
    /// The other side of the join reads the same input, and writes its bad rows.
    only_counts: bool,
    report: Report,
}

impl BadRows {
    /// Unless they `are_allowed`, a bad row is an error.
    pub fn new(options: &ReadOptions, are_allowed: bool, start: &Start) -> Result<Self> {
        let route = || match (start.is_saved, options.bad_rows.as_deref()) {
            (true, _) => Ok(Route::Wait(Arc::clone(&start.report.set_aside))),
            (false, Some(location)) => route_to(location, options),
            (false, None) => Ok(Route::Drop),
        };
        Ok(Self {
            route: are_allowed.then(route).transpose()?,
            location: options.bad_rows.clone(),
            only_counts: start.is_second_reading,
            report: start.report.clone(),
        })
    }

    /// For one partition of a topic, whose rows wait for a position of their own.
    #[cfg(feature = "kafka")]
    pub fn apart(&self) -> Self {
        let mut own = self.clone();
        if let Some(Route::Wait(rows)) = &mut own.route {
            *rows = Arc::default();
        }
        own
    }

    /// The rows that have begun to wait since the last call.
    pub fn take_waiting(&self) -> SetAside {
        match &self.route {
            Some(Route::Wait(rows)) => std::mem::take(&mut lock(rows)),
            _ => SetAside::default(),
        }
    }

    /// Sets a row aside. `raw` is its text.
    ///
    /// # Errors
    ///
    /// With the row's problem, if there is no file for such rows.
    pub fn take(&self, row: BadRow, raw: &str) -> Result<()> {
        let Some(route) = &self.route else {
            return Err(ReadError::BadRow(row).into());
        };
        let line = (!self.only_counts && self.location.is_some()).then(|| BadLine {
            input: row.input.clone(),
            place: row.at.to_string(),
            cause: row.problem.to_string(),
            raw: raw.to_owned(),
        });
        let unwritable =
            |error| ReadError::BadRowsUnwritable(self.location.clone().unwrap_or_default(), error);
        match (route, line) {
            (Route::Wait(rows), line) => lock(rows).add(line.as_ref()).map_err(unwritable)?,
            (Route::Append(file), Some(line)) => line.write_to(&**file).map_err(unwritable)?,
            #[cfg(feature = "kafka")]
            (Route::Send(producer, topic), Some(line)) => {
                let message =
                    serde_json::to_vec(&line).map_err(|error| unwritable(error.into()))?;
                producer.send(topic, None, &message)?;
                producer.wait_for_delivery()?;
            }
            _ => {}
        }

        let mut counts = self.report.counts();
        counts.bad_rows += 1;
        let guess = match &self.location {
            Some(location) => {
                let rows = counted(counts.bad_rows, "row");
                let finding = format!("{rows} that cannot be read, set aside in {location}");
                Guess::note(
                    "bad rows",
                    finding,
                    "each has its place and its cause there",
                )
            }
            None => {
                let finding = format!(
                    "dropped {} that cannot be read",
                    counted(counts.bad_rows, "message")
                );
                Guess::warning(
                    "bad rows",
                    finding,
                    "`bad_rows` would keep each, with its cause",
                )
            }
        };
        self.report.tell(&row.input, guess);
        Ok(())
    }
}

#[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
fn route_to(location: &str, options: &ReadOptions) -> Result<Route> {
    match Location::of(location) {
        #[cfg(feature = "kafka")]
        Location::Topic(address) => {
            let address = TopicAddress::parse(address)?;
            let mut settings = options.kafka.settings.clone().without(TRANSACTIONAL_ID);
            // Each row is waited for, since nothing tells a reader that its last one has come.
            settings.0.insert("linger.ms".to_owned(), "0".to_owned());
            let producer = TopicProducer::open(std::slice::from_ref(&address), &settings)?;
            Ok(Route::Send(Arc::new(producer), address.name))
        }
        #[cfg(not(feature = "kafka"))]
        Location::Topic(_) => datafusion::common::plan_err!(
            "this build cannot write to Kafka: build it with the feature kafka"
        ),
        _ => {
            let file = File::options().append(true).create(true).open(location);
            let file =
                file.map_err(|error| ReadError::BadRowsUnwritable(location.to_owned(), error))?;
            Ok(Route::Append(Arc::new(file)))
        }
    }
}
