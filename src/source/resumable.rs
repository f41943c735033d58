//! Opens an input of a join that keeps a checkpoint, at the position that an earlier run left.

use std::sync::Arc;

use datafusion::common::{Result, exec_err, plan_err};
use datafusion::prelude::SessionContext;

use super::adapt::typed_times::with_time_options;
use super::blocking_table::BlockingTable;
use super::format::sequence::SealedFiles;
use super::format::text::growing::GrowingText;
use super::open::{is_stream, open_typed_file};
use super::opened::OpenedTable;
use super::options::read_options::ReadOptions;
use super::pipe::open::name_of;
use super::position::{InputPosition, Locate, Sample};
use super::schema::guess::Guesses;
use super::schema::parse::zone::Zone;
use super::store::bytes::{self, Format, format_of};
use super::store::growing::{LastFile, UnreadFiles, name_within, not_as_before};
use super::store::known_file::KnownFile;
use super::store::listing::{DataFile, cannot_read, list};
use super::table::StreamTable;
use crate::plan::WithReserve;

pub(crate) struct ResumableInput {
    pub opened: OpenedTable,
    /// `None` for an input that is whole.
    pub sample: Option<Sample>,
    pub locate: Locate,
}

pub(crate) struct Resuming<'a> {
    pub location: &'a str,
    /// An input that they call live may grow. Any other is whole.
    pub options: &'a ReadOptions,
    /// The columns whose types the join computes with.
    pub needed: &'a [String],
    pub position: Option<&'a InputPosition>,
    pub sample: Option<Sample>,
    /// No more will be added to the input.
    pub finishes: bool,
}

impl Resuming<'_> {
    /// `None` if too little has come to fix the types.
    pub async fn open(self, ctx: &SessionContext) -> Result<Option<ResumableInput>> {
        let location = self.location;
        if is_stream(location) {
            return plan_err!(
                "{} is a pipe, which cannot be resumed: with `checkpoint`, write it to a file",
                name_of(location)
            );
        }
        if self.options.newest_first && self.options.live {
            return plan_err!(
                "with `checkpoint`, `newest_first` is for an input that is whole: give it no `sorted` or `lateness`"
            );
        }
        match location.split_once("://") {
            #[cfg(feature = "kafka")]
            Some(("kafka", address)) if self.options.live => self.topic(address).await.map(Some),
            Some(("kafka", _)) if cfg!(feature = "kafka") => {
                plan_err!("with `checkpoint`, a topic needs `sorted` or `lateness`")
            }
            Some(_) if !std::path::Path::new(location).exists() => {
                plan_err!(
                    "`checkpoint` cannot resume {location}: it reads local files, and Kafka with the feature kafka"
                )
            }
            _ if !self.options.live => self.whole(ctx).await.map(Some),
            _ => {
                let listed = list(location)?;
                match self.format_of(&listed)? {
                    Format::Text => self.text(listed),
                    Format::Workbook => plan_err!(
                        "{location} is a workbook, which cannot grow: with `checkpoint`, give it no `sorted` or `lateness`"
                    ),
                    _ => self.typed(ctx, listed).await.map(Some),
                }
            }
        }
    }

    /// Old files may be many, so this looks at the last that is not empty.
    fn format_of(&self, listed: &[DataFile]) -> Result<Format> {
        let filled = listed
            .iter()
            .rfind(|file| file.size().is_ok_and(|size| size > 0));
        let file = filled.unwrap_or(&listed[0]);
        Ok(format_of(&file.name, bytes::open(file)?.0, self.options)?.0)
    }

    async fn whole(&self, ctx: &SessionContext) -> Result<ResumableInput> {
        let known = |file: &DataFile| {
            KnownFile::by_all_bytes(&name_within(self.location, file), &file.path)
                .map_err(|error| cannot_read(&file.name, error))
        };
        let listed = list(self.location)?;
        let files = listed.iter().map(known).collect::<Result<_>>()?;
        let position = InputPosition::Whole { files };
        if self.position.is_some_and(|earlier| *earlier != position) {
            return Err(not_as_before(
                self.location,
                "it has changed, and only an input with `sorted` or `lateness` may grow",
            ));
        }
        let opened = OpenedTable::open(ctx, self.location, self.options).await?;
        // The table has listed the files anew, and would not notice one that shrank before that.
        listed.iter().try_for_each(|file| file.size().map(drop))?;
        Ok(ResumableInput {
            opened,
            sample: None,
            locate: Box::new(move |_| position.clone()),
        })
    }

    fn text(self, listed: Vec<DataFile>) -> Result<Option<ResumableInput>> {
        let last = if self.finishes {
            LastFile::Finishing
        } else {
            LastFile::Growing
        };
        let unread = Arc::new(UnreadFiles::new(
            self.location,
            listed,
            self.position,
            last,
        )?);
        let sample = match self.sample {
            None => GrowingText::sample(&unread, self.options, self.needed)?,
            known => known,
        };
        let Some(sample) = sample else {
            return Ok(None);
        };

        let guesses = Guesses::default();
        let table = GrowingText::open(
            self.location,
            Arc::clone(&unread),
            &sample,
            self.options,
            &guesses,
        )?;
        let basis = Some(table.basis.clone());
        let opened = OpenedTable::of(StreamTable(BlockingTable(Arc::new(table))), "growing text");
        Ok(Some(ResumableInput {
            opened: OpenedTable {
                table: WithReserve::over(opened.table())?,
                guesses,
                basis,
                ..opened
            },
            sample: Some(sample),
            locate: unread.locator(),
        }))
    }

    async fn typed(self, ctx: &SessionContext, listed: Vec<DataFile>) -> Result<ResumableInput> {
        if Zone::of(self.options)?.is_some_and(|zone| zone.goes_by_order()) {
            return plan_err!(
                "with `checkpoint`, `clock_change` in-order is only for text, or for an input that is whole"
            );
        }
        let unread = Arc::new(UnreadFiles::new(
            self.location,
            listed,
            self.position,
            LastFile::Sealed,
        )?);
        let (guesses, mut tables) = (Guesses::default(), Vec::new());
        for file in &unread.files {
            match open_typed_file(&ctx.state(), &file.file, self.options, &guesses).await? {
                Some(table) => tables.push(table),
                None => {
                    return exec_err!(
                        "{} is not of the format of the other files: pick the files with a glob",
                        file.file.name
                    );
                }
            }
        }

        let sample = self
            .sample
            .map_or_else(|| SealedFiles::sample(&unread, &tables), Ok)?;
        let opened = OpenedTable::of(
            StreamTable(SealedFiles::open(Arc::clone(&unread), tables, &sample)?),
            "typed files",
        );
        Ok(ResumableInput {
            opened: OpenedTable {
                table: with_time_options(self.location, opened.table(), self.options)?,
                guesses,
                ..opened
            },
            sample: Some(sample),
            locate: unread.locator(),
        })
    }

    #[cfg(feature = "kafka")]
    async fn topic(self, address: &str) -> Result<ResumableInput> {
        use super::kafka::options::KafkaStart;
        use super::kafka::source::open;
        use super::kafka::topic::Resumed;

        let (mut options, guesses) = (self.options.clone(), Guesses::default());
        options.kafka.stop_at_end |= self.finishes;
        match self.position {
            None => {}
            Some(InputPosition::Topic { name, offsets })
                if address.split_once('/').is_some_and(|(_, own)| own == name) =>
            {
                options.kafka.start =
                    KafkaStart::Offsets((0..).zip(offsets.iter().copied()).collect());
            }
            Some(_) => return Err(not_as_before(self.location, "that was another input")),
        }

        let (opened, topic) = open(
            address,
            &options,
            &guesses,
            Some(Resumed {
                sample: self.sample,
            }),
        )
        .await?;
        Ok(ResumableInput {
            opened: OpenedTable {
                table: WithReserve::over(opened.table())?,
                guesses,
                ..opened
            },
            sample: Some(topic.sample.clone()),
            locate: Box::new(move |rows| topic.position(rows)),
        })
    }
}
