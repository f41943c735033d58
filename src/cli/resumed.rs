//! A join command with `--checkpoint`. Everything is checked before anything is changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, internal_err, plan_err};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::DataFrame;

use super::checkpoint_options::{check_is_resumable, check_unchanged, fixed_options, interval};
use super::checkpoint_report::counts_of;
use super::flags::{is_set, text};
use super::job::Job;
use super::output::KAFKA_SCHEME;
use super::report::report_summaries;
use super::spelling::as_flag;
use super::summary::JoinSummary;
use crate::error::find;
use crate::exec::{Resumption, TimeJoinExec};
use crate::job::checkpoint::coordinator::{Saver, begin};
use crate::job::checkpoint::folder::Folder;
use crate::job::checkpoint::format::{Checkpoint, SavedInput, Written};
use crate::job::checkpoint::kept_output::{KeptOutput, Target};
use crate::job::checkpoint::restore::{earlier, publish_finished, read_sample, settled_checkpoint};
use crate::job::checkpoint::save::Saves;
use crate::sink::format::formulas::Escaping;
use crate::sink::format::style::Style;
use crate::source::{OpenedTable, ReadError, ReadOptions, Start, Turn};
use crate::spec::{Edition, JoinKind, JoinSpec, PerSide, Side, with_options};

type Plan = Arc<dyn ExecutionPlan>;

/// How the command reads one side.
pub(super) struct Reading<'a> {
    pub location: &'a str,
    pub options: &'a ReadOptions,
}

pub(super) struct Resumed<'a> {
    job: &'a Job<'a>,
    kind: JoinKind,
    folder: Folder,
    checkpoint: Option<Checkpoint>,
    inputs: PerSide<OpenedTable>,
    locations: PerSide<&'a str>,
    one_source: bool,
}

impl<'a> Resumed<'a> {
    /// `None` if there is nothing to do, which it has said.
    pub async fn open(
        job: &'a Job<'a>,
        name: &str,
        spec: &JoinSpec,
        readings: PerSide<Reading<'a>>,
    ) -> Result<Option<Self>> {
        check_is_resumable(spec, job.matches)?;
        let folder = Folder::lock(name)?;
        let checkpoint = settled_checkpoint(&folder, |checkpoint| {
            check_unchanged(checkpoint, spec.kind, job.matches)?;
            committed(job, checkpoint)
        })?;
        if let Some(finished) = checkpoint
            .as_ref()
            .filter(|checkpoint| checkpoint.is_finished)
        {
            publish_finished(
                &folder,
                finished,
                [output_of(job), text(job.matches, "late")],
            )?;
            job.warn(&format!(
                "the job in {name} is finished, so nothing is read or written"
            ));
            return Ok(None);
        }

        let mut inputs = Vec::new();
        for side in Side::BOTH {
            let (Reading { location, options }, saved) = (
                &readings[side],
                checkpoint
                    .as_ref()
                    .map(|checkpoint| &checkpoint.inputs[side]),
            );
            let edition = checkpoint
                .as_ref()
                .map(|checkpoint| checkpoint.edition)
                .unwrap_or_default();
            let options = ReadOptions {
                edition,
                ..ReadOptions::clone(options)
            };
            let start = Start {
                turn: if is_set(job.matches, "finish") {
                    Turn::Last
                } else {
                    Turn::OneOfMany
                },
                position: saved.map(|saved| saved.position.clone()),
                sample: saved
                    .map(|saved| read_sample(&folder, saved))
                    .transpose()?
                    .flatten(),
            };
            let opening = OpenedTable::open_at(&job.ctx, location, &options, start);
            let input = match job.interrupt.unless_signalled(opening).await {
                Err(ref error) if let Some(early @ ReadError::TooEarly { .. }) = find(error) => {
                    job.warn(&format!(
                        "the job has not begun: {}",
                        with_options(&early.to_string(), as_flag)
                    ));
                    return Ok(None);
                }
                opened => opened?,
            };
            job.note_input(location, &input);
            inputs.push(input);
        }
        let PerSide { a, b } = &readings;
        Ok(Some(Self {
            one_source: a.location == b.location && a.options.shared_with(b.options).is_some(),
            locations: readings.map(|reading| reading.location),
            inputs: PerSide::new(inputs.remove(0), inputs.remove(0)),
            job,
            kind: spec.kind,
            folder,
            checkpoint,
        }))
    }

    /// The flags that the job began with, if it follows the first edition's rules.
    pub fn options_of_first_edition(&self) -> Option<&BTreeMap<String, Vec<String>>> {
        let first = self
            .checkpoint
            .as_ref()
            .filter(|checkpoint| checkpoint.edition == Edition::First);
        first.map(|checkpoint| &checkpoint.options)
    }

    pub fn tables(&self) -> PerSide<OpenedTable> {
        self.inputs.each_ref().map(|input| input.clone())
    }

    pub async fn run(self, query: DataFrame) -> Result<()> {
        let job = self.job;
        let plan = job
            .interrupt
            .unless_signalled(query.create_physical_plan())
            .await?;
        let Some(join) = TimeJoinExec::find(&plan) else {
            return internal_err!("the plan of a join command has no time join");
        };
        let schemas = join.plans().map(|input| input.schema());
        let earlier = self
            .checkpoint
            .as_ref()
            .map(|checkpoint| earlier(&self.folder, checkpoint, &schemas))
            .transpose()?
            .flatten();
        let (output, late) = self.outputs(&query, &plan).await?;

        let first = match &self.checkpoint {
            Some(checkpoint) => checkpoint.clone(),
            None => {
                let samples = self
                    .inputs
                    .each_ref()
                    .map(|input| input.source.sample().cloned());
                begin(
                    &self.folder,
                    self.first_checkpoint(join, &output, late.as_ref())?,
                    samples,
                )?
            }
        };
        let saves = Saves {
            folder: self.folder,
            first,
            join: Arc::clone(&join.typed),
            schemas,
            inputs: self.inputs,
        };
        let mut saver = Saver::start(saves, output, late)?;
        let inbox = Arc::clone(&saver.inbox);
        if let Some(late) = &job.late {
            let inbox = Arc::clone(&inbox);
            late.divert(&plan, move |rows| inbox.write_late(rows));
        }
        join.watch.lock().resumption = Some(Resumption {
            keeper: Arc::clone(&inbox) as _,
            every: interval(job.matches),
            finishes: is_set(job.matches, "finish"),
            one_source: self.one_source,
            earlier,
        });

        let ran = tokio::select! {
            ran = job.execute(&plan, |batch| saver.write(&batch)) => ran,
            error = inbox.failure() => Err(error),
        };
        let saved = saver.end();
        let checkpoint = ran.and(saved)?;
        report_summaries(
            job,
            vec![JoinSummary::of(join).of_all_runs(counts_of(&checkpoint))],
        );
        Ok(())
    }

    async fn outputs(
        &self,
        query: &DataFrame,
        plan: &Plan,
    ) -> Result<(KeptOutput, Option<KeptOutput>)> {
        let (job, saved) = (self.job, self.checkpoint.as_ref());
        let target = match output_of(job) {
            None => Target::StandardOutput,
            Some(location) if location.contains("://") => self.topic(location, query, plan).await?,
            Some(path) => Target::Path(path),
        };
        let mut style = job.style(plan);
        if self.options_of_first_edition().is_some() && !is_set(job.matches, "escape-formulas") {
            style.formulas = style.formulas.escaping(Escaping::Nothing);
        }
        let output = KeptOutput::check(
            "-o",
            target,
            plan.schema(),
            style.clone(),
            saved.map(|saved| &saved.output),
        )?;
        let late = job.late.as_ref().map(|late| {
            let (style, earlier) = (
                Style {
                    format: late.format,
                    ..style
                },
                saved.and_then(|saved| saved.late.as_ref()),
            );
            KeptOutput::check(
                "--late",
                Target::Path(&late.path),
                late.schema(plan),
                style,
                earlier,
            )
        });
        Ok((output, late.transpose()?))
    }

    #[cfg_attr(not(feature = "kafka"), expect(unused_variables))]
    async fn topic(&self, location: &str, query: &DataFrame, plan: &Plan) -> Result<Target<'a>> {
        #[cfg(feature = "kafka")]
        if let Some(address) = location.strip_prefix(KAFKA_SCHEME) {
            let id =
                self.checkpoint
                    .as_ref()
                    .and_then(|checkpoint| match &checkpoint.output.written {
                        Written::Topic {
                            transactional_id, ..
                        } => Some(transactional_id.as_str()),
                        _ => None,
                    });
            let transactions = self.job.transactions(address, id)?;
            let settings = Some(transactions.settings.clone());
            let writer = self
                .job
                .topic_writer(address, settings, query, &plan.schema())
                .await?;
            transactions.init(&writer)?;
            return Ok(Target::Topic(Box::new(writer), Box::new(transactions)));
        }
        plan_err!(
            "--checkpoint cannot write to {location}: it takes a local file or folder, and Kafka with the feature kafka"
        )
    }

    fn first_checkpoint(
        &self,
        join: &TimeJoinExec,
        output: &KeptOutput,
        late: Option<&KeptOutput>,
    ) -> Result<Checkpoint> {
        let input = |side: Side| {
            Ok::<_, DataFusionError>(SavedInput {
                location: self.locations[side].to_owned(),
                watermark: None,
                position: self.inputs[side].position(&vec![
                    0;
                    join.plans()[side]
                        .output_partitioning()
                        .partition_count()
                ])?,
                sample: None,
                streams: Vec::new(),
                counts: Default::default(),
                waiting: None,
                pending: None,
            })
        };
        Ok(Checkpoint {
            number: 0,
            is_finished: false,
            join: self.kind.to_string(),
            options: fixed_options(self.job.matches),
            edition: Edition::default(),
            inputs: PerSide::try_from_fn(input)?,
            clock: None,
            pairs: 0,
            doubtful_pairs: None,
            output: output.saved(),
            late: late.map(KeptOutput::saved),
        })
    }
}

fn output_of<'a>(job: &Job<'a>) -> Option<&'a str> {
    text(job.matches, "output").filter(|path| *path != "-")
}

/// What the broker says, if the checkpoint has written to a topic.
fn committed(job: &Job, checkpoint: &Checkpoint) -> Result<Option<Option<u64>>> {
    let Written::Topic {
        name,
        transactional_id,
    } = &checkpoint.output.written
    else {
        return Ok(None);
    };
    let address = output_of(job).and_then(|location| location.strip_prefix(KAFKA_SCHEME));
    match address.and_then(|address| Some((address, address.split_once('/')?))) {
        #[cfg(feature = "kafka")]
        Some((address, (brokers, topic))) if topic == name => job
            .transactions(address, Some(transactional_id))?
            .committed(brokers)
            .map(Some),
        _ => plan_err!(
            "-o has changed: the checkpoint has written to the topic {name}, as {transactional_id}"
        ),
    }
}
