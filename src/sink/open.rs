//! From a destination to its sink. This is the one dispatcher over the kinds of output.
//!
//! The choice depends on the location, on whether the job saves, and on what earlier runs have written. A combination
//! that cannot be resumed is refused here, by name.

use datafusion::common::{Result, plan_err};
use datafusion::execution::runtime_env::RuntimeEnv;

use super::destination::{Destination, KafkaOutputs};
use super::file::open_file;
use super::folder::{NumberedFiles, is_folder};
use super::format::style::Format;
use super::growing_file::GrowingOutput;
use super::stream::OneStream;
use super::two_phase::{LastCommit, Sink, Written};
use super::upload::open_upload;
use crate::exec::Interrupt;
use crate::source::Location;

/// # Errors
///
/// If the output cannot be written, or under a checkpoint is not what the earlier runs have written.
pub(crate) async fn open_sink(
    to: Destination,
    runtime: &RuntimeEnv,
    interrupt: &Interrupt,
) -> Result<Box<dyn Sink>> {
    let (option, format) = (to.option, to.style.format);
    let location = to.location.clone().unwrap_or_default();
    let kind = to.location.as_ref().map(|_| Location::of(&location));
    let earlier_format = to
        .saves
        .as_ref()
        .and_then(|saves| Some(saves.earlier.as_ref()?.format.clone()));
    let is_text = matches!(format, Format::Csv | Format::Tsv | Format::Jsonl);
    if format == Format::Xlsx && (to.style.live || to.saves.is_some()) {
        let run = if to.saves.is_some() {
            "a job with a `checkpoint`"
        } else {
            "a live run"
        };
        return plan_err!(
            "a workbook is written whole, at the end, so {run} cannot write xlsx: give {option} a CSV file, and convert \
             that with `timejoin sql`"
        );
    }

    let mut sink: Box<dyn Sink> = match (kind, to.earlier()) {
        #[cfg(feature = "kafka")]
        (Some(Location::Topic(address)), None | Some(Written::Topic(_))) => {
            use super::kafka::{plain::PlainTopic, saved::SavedTopic};

            let address = crate::source::TopicAddress::parse(address)?;
            crate::exec::in_thread(move || -> Result<Box<dyn Sink>> {
                Ok(match &to.saves {
                    Some(saves) => Box::new(SavedTopic::open(address, &to, saves)?),
                    None => Box::new(PlainTopic::open(address, &to)?),
                })
            })
            .await?
        }
        #[cfg(not(feature = "kafka"))]
        (Some(Location::Topic(_)), _) => {
            return plan_err!("this build cannot write to Kafka: build it with the feature kafka");
        }
        (Some(Location::S3 | Location::Unknown(_)), _) if to.saves.is_some() => {
            return plan_err!(
                "`checkpoint` cannot write to {location}: it takes a local file or folder, and Kafka with the feature kafka"
            );
        }

        (Some(Location::S3), None) => {
            Box::new(open_upload(&location, to, runtime, interrupt).await?)
        }
        (Some(_), _) if to.saves.is_none() => Box::new(open_file(&location, to)?),

        (None, None | Some(Written::Stream))
            if to.saves.is_none() || is_text || format == Format::Table =>
        {
            Box::new(OneStream::standard_output(to)?)
        }
        (Some(_), None | Some(Written::Folder { .. })) if is_folder(&location) => {
            Box::new(NumberedFiles::open(location, to)?)
        }
        (_, None) if !is_text => {
            let format = format.name();
            return plan_err!(
                "{format} cannot grow from run to run: with `checkpoint`, give {option} a folder, such as out/"
            );
        }
        (Some(Location::Files | Location::Pipe), None | Some(Written::File(_)))
            if !is_folder(&location) =>
        {
            Box::new(GrowingOutput::open(location, to)?)
        }
        _ => {
            return plan_err!(
                "{option} has changed: the checkpoint has written to another kind of output; give it as before"
            );
        }
    };
    match earlier_format {
        Some(earlier) if earlier != format.name() => {
            plan_err!(
                "the format of {option} has changed: the checkpoint has written {earlier}, so give that"
            )
        }
        _ => sink.announce_columns().await.map(|()| sink),
    }
}

/// Asks an output whose commit is remote. `next` is what it holds in a save that a crash has cut off.
///
/// An output that is not where it was is not asked, since it will not be opened either.
#[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
pub(crate) fn last_commit(
    location: &str,
    written: &Written,
    next: Option<&Written>,
    outputs: &KafkaOutputs,
) -> Result<LastCommit> {
    #[cfg(feature = "kafka")]
    if let (Location::Topic(address), Written::Topic(written)) = (Location::of(location), written)
        && let address = crate::source::TopicAddress::parse(address)?
        && address.name == written.name
    {
        let next = match next {
            Some(Written::Topic(next)) => Some(next),
            _ => None,
        };
        return super::kafka::saved::last_commit(&address, written, next, outputs);
    }
    Ok(LastCommit::Local)
}
