//! What the commands that run a query share: the session, the output format, and who is told what.

use std::io::IsTerminal;

use clap::ArgMatches;
use datafusion::common::{Result, plan_err};
use datafusion::prelude::SessionContext;

use super::flags::{is_set, text};
use super::guesses::Teller;
use super::inputs::Inputs;
use super::interrupt::Interrupt;
use super::late::LateFile;
use super::output::KAFKA_SCHEME;
use super::progress::Progress;
use super::{places, session};
use crate::job::checkpoint::kept_output::Target;
use crate::sink::format::formulas::{Escaping, Formulas};
use crate::sink::format::style::Format;
use crate::source::check_outputs;

pub(super) struct Job<'a> {
    pub matches: &'a ArgMatches,
    pub ctx: SessionContext,
    pub format: Format,
    pub formulas: Formulas,
    pub interrupt: Interrupt,
    pub progress: Progress,
    pub teller: Teller,
    pub late: Option<LateFile>,
    pub inputs: Inputs,
}

impl<'a> Job<'a> {
    pub async fn new(matches: &'a ArgMatches) -> Result<Self> {
        let output = text(matches, "output").filter(|path| *path != "-");
        let format_of = |path: &str| match text(matches, "checkpoint") {
            Some(_) if Target::is_folder(path) => Ok(Format::Parquet),
            _ => Format::of_path(path),
        };
        let format = match (text(matches, "format").and_then(Format::named), output) {
            (None | Some(Format::Jsonl), Some(path)) if path.starts_with(KAFKA_SCHEME) => {
                Format::Jsonl
            }
            (_, Some(path)) if path.starts_with(KAFKA_SCHEME) => {
                return plan_err!(
                    "a Kafka topic gets one JSON message for each row: leave out --format"
                );
            }
            (Some(format), _) => format,
            (None, Some(path)) => format_of(path)?,
            (None, None) if std::io::stdout().is_terminal() => Format::Table,
            (None, None) => Format::Csv,
        };
        if output.is_none()
            && matches!(
                format,
                Format::Parquet | Format::Arrow | Format::ArrowStream
            )
            && std::io::stdout().is_terminal()
        {
            return plan_err!("this format is not for a terminal: give -o FILE");
        }
        if text(matches, "late").is_some_and(|path| path.starts_with(KAFKA_SCHEME)) {
            return plan_err!(
                "--late takes a file; for late rows in a topic, give --how full and --status"
            );
        }
        if text(matches, "checkpoint").is_some()
            && !places::for_any_input(matches, "bad-rows").is_empty()
        {
            return plan_err!("--bad-rows does not work with --checkpoint: leave one of them out");
        }
        check_outputs(&places::inputs(matches), &places::outputs(matches, format))?;
        let escaping = match (
            is_set(matches, "keep-formulas"),
            is_set(matches, "escape-formulas"),
        ) {
            (true, _) => Escaping::Nothing,
            (_, true) => Escaping::EverySign,
            _ => Escaping::WhatWouldRun,
        };
        let late = text(matches, "late")
            .map(|path| format_of(path).map(|format| LateFile::new(path, format)))
            .transpose()?;
        let ctx = session::new(matches, late.clone()).await?;
        let progress = Progress::start(is_set(matches, "quiet"));
        Ok(Self {
            matches,
            ctx,
            format,
            formulas: Formulas::default().escaping(escaping),
            interrupt: Interrupt::listen()?,
            teller: Teller::new(progress.notes(), is_set(matches, "quiet")),
            progress,
            late,
            inputs: Inputs::default(),
        })
    }

    pub fn warn(&self, warning: &str) {
        self.progress.notes().print(warning);
    }
}
