//! Opens a job's inputs, and says what there is to say about them meanwhile.

use datafusion::common::Result;

use super::flags::is_set;
use super::job::Job;
use super::output::KAFKA_SCHEME;
use super::stall;
use crate::sink::destination::empty_file;
use crate::source::{Location, OpenedTable, ReadOptions, name_of};

impl Job<'_> {
    /// Empties the files for the bad rows of these inputs, to which their readers will append.
    pub fn start_bad_rows<'a>(
        &self,
        inputs: impl Iterator<Item = (&'a str, &'a ReadOptions)> + Clone,
    ) -> Result<()> {
        let is_live = inputs.clone().any(|(location, options)| {
            location.starts_with(KAFKA_SCHEME)
                || (options.live && (Location::of(location) == Location::Pipe))
        });
        let mut files = inputs.filter_map(|(_, options)| options.bad_rows.as_ref());
        files.try_for_each(|file| empty_file(file, !is_live || is_set(self.matches, "force")))
    }

    /// Opens an input, and tells what is guessed about it, now and while it is read.
    pub async fn open(&self, location: &str, options: &ReadOptions) -> Result<OpenedTable> {
        let opened = self.open_in_silence(location, options).await?;
        self.listen_to(&opened);
        Ok(opened)
    }

    /// The same for one that was opened elsewhere.
    pub fn note_input(&self, location: &str, opened: &OpenedTable) {
        self.inputs.add(location, opened.clone());
        self.listen_to(opened);
    }

    fn listen_to(&self, opened: &OpenedTable) {
        let teller = self.teller.clone();
        opened.report.listen(move |guess| teller.tell(guess));
    }

    pub async fn open_in_silence(
        &self,
        location: &str,
        options: &ReadOptions,
    ) -> Result<OpenedTable> {
        let opened = tokio::select! {
            biased;
            opened = self.interrupt.unless_signalled(OpenedTable::open(&self.ctx, location, options)) => opened?,
            never = self.explain_wait(location, options) => match never {},
        };
        self.inputs.add(location, opened.clone());
        Ok(opened)
    }

    async fn explain_wait(
        &self,
        location: &str,
        options: &ReadOptions,
    ) -> std::convert::Infallible {
        if options.live && (Location::of(location) == Location::Pipe) {
            // With the types declared, the opening ends at the timeout itself.
            let after_timeout = options
                .idle_timeout
                .map(|timeout| timeout + std::time::Duration::from_millis(500));
            tokio::time::sleep(after_timeout.unwrap_or(stall::FIRST_WARNING)).await;
            self.warn(&format!(
                "warning: waiting for the first row of {}, which gives the types of its columns; with --schema and \
                 --idle-timeout the join can start without it",
                name_of(location)
            ));
        }
        std::future::pending().await
    }
}
