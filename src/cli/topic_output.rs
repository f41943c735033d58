//! `-o kafka://HOST:PORT/TOPIC`.

use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;

use super::checkpoint_options::interval;
use super::flags::{FlagsFor, Input, texts};
use super::job::Job;
use super::read_flags::kafka_settings;
use crate::exec::in_thread;
use crate::plan::key_names;
use crate::sink::kafka::topic::TopicWriter;
use crate::sink::kafka::transactions::Transactions;
use crate::source::{Settings, TopicAddress};

impl Job<'_> {
    /// Those that are not for one side or table.
    fn output_settings(&self) -> Result<Settings> {
        let tables = texts(self.matches, "table").into_iter();
        let tables: Vec<_> = tables
            .filter_map(|table| Some(table.split_once('=')?.0))
            .collect();
        kafka_settings(FlagsFor {
            matches: self.matches,
            input: Input::Table {
                name: "",
                all: &tables,
            },
        })
    }

    pub fn transactions(&self, address: &str, id: Option<&str>) -> Result<Transactions> {
        Transactions::new(
            &TopicAddress::parse(address)?,
            self.output_settings()?,
            id,
            interval(self.matches),
        )
    }

    /// Without `settings`, it takes those of the flags.
    pub async fn topic_writer(
        &self,
        address: &str,
        settings: Option<Settings>,
        query: &DataFrame,
        schema: &Schema,
    ) -> Result<TopicWriter> {
        let settings = settings.map_or_else(|| self.output_settings(), Ok)?;
        let (address, schema) = (TopicAddress::parse(address)?, schema.clone());
        // Some joins become time joins only as they are optimized.
        let keys = self.message_keys(&query.clone().into_optimized_plan()?);
        let opening = in_thread(move || TopicWriter::open(address, &settings, &schema, keys));
        self.interrupt.unless_signalled(opening).await
    }

    fn message_keys(&self, query: &LogicalPlan) -> Vec<usize> {
        let names = key_names(query);
        // A join in SQL's own syntax knows its keys by names such as `a.id`.
        let columns = query.schema().columns();
        let place = |name: &&str| {
            columns
                .iter()
                .position(|column| column.name == *name || column.flat_name() == *name)
        };
        let places: Option<_> = names.iter().map(place).collect();
        places.unwrap_or_else(|| {
            self.warn(&format!(
                "warning: the messages have no key, since the result lacks a column of the join's key: {}",
                names.join(", ")
            ));
            Vec::new()
        })
    }
}
