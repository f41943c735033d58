//! `COPY … TO`, made to write what `-o` writes.
//!
//! The command hands a plain copy to one file to its own writer. Folders, partitions and `OPTIONS` need
//! DataFusion's, so there the rows are given the same names and the same text before they reach it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::StringBuilder;
use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, ScalarValue, plan_err};
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::SessionState;
use datafusion::functions::expr_fn::regexp_replace;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, cast, create_udf, lit,
};
use datafusion::prelude::DataFrame;
use futures::StreamExt;

use super::error::WriteError;
use super::format::cells::{Cells, simplified};
use super::format::columnar::parquet_time_type;
use super::format::distinct_names::distinct_names;
use super::format::formulas::Formulas;
use super::format::style::Format;
use crate::columnar::values_of;
use crate::plan::TimeJoinConfig;
use crate::source::{Location, OutputPlace};

/// A format that only our own writer has. DataFusion must know its name to plan a `COPY`, but never gets to write it.
#[derive(Debug)]
struct OwnFormat(Format);

impl GetExt for OwnFormat {
    fn get_ext(&self) -> String {
        self.0.name().to_owned()
    }
}

impl FileFormatFactory for OwnFormat {
    fn create(&self, _: &dyn Session, _: &HashMap<String, String>) -> Result<Arc<dyn FileFormat>> {
        plan_err!(
            "in SQL, {} is only for a COPY to one file, without OPTIONS or PARTITIONED BY",
            self.0.name()
        )
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(CsvFormat::default())
    }
}

/// Lets `COPY` name every format that `-o` can.
pub(crate) fn register_formats(state: &mut SessionState) -> Result<()> {
    let own = [
        Format::Tsv,
        Format::Jsonl,
        Format::ArrowStream,
        Format::Avro,
        Format::Xlsx,
    ];
    own.into_iter()
        .try_for_each(|format| state.register_file_format(Arc::new(OwnFormat(format)), true))
}

pub(crate) struct CopyStatement(pub CopyTo);

impl CopyStatement {
    fn format(&self) -> Option<Format> {
        Format::named(&self.0.file_type.get_ext())
    }

    /// As DataFusion decides it.
    fn is_to_a_folder(&self) -> bool {
        let CopyTo {
            output_url,
            partition_by,
            ..
        } = &self.0;
        let path = Path::new(output_url);
        !partition_by.is_empty()
            || output_url.ends_with('/')
            || path.is_dir()
            || path.extension().is_none()
    }

    /// For the check against the inputs.
    pub fn output(&self, force: bool) -> OutputPlace {
        let output = OutputPlace::new("COPY TO", &self.0.output_url);
        let partitions = self
            .0
            .partition_by
            .iter()
            .map(|column| format!("{column}=0/"));
        match self.is_to_a_folder() {
            true => output.gaining(format!(
                "{}part.{}",
                String::from_iter(partitions),
                self.0.file_type.get_ext()
            )),
            false => output.replacing_an_input(force),
        }
    }

    /// The format, if it goes to one file and asks for nothing that only DataFusion's writers do.
    pub fn plain_format(&self) -> Option<Format> {
        let CopyTo {
            output_url,
            options,
            ..
        } = &self.0;
        let is_known = Location::of(output_url) == Location::S3 || !output_url.contains("://");
        self.format()
            .filter(|_| is_known && options.is_empty() && !self.is_to_a_folder())
    }

    /// The statement for DataFusion's writers.
    ///
    /// # Errors
    ///
    /// If it would add to the files in a folder, unless `force`. Whoever read it would get the old rows too.
    pub async fn corrected(
        self,
        mut state: SessionState,
        formulas: &Formulas,
        force: bool,
    ) -> Result<DataFrame> {
        if self.is_to_a_folder() && !force && holds_files(&self.0.output_url, &state).await? {
            return plan_err!(
                "COPY would add to the files that {} already holds: empty it to replace them, or give `force` to add",
                self.0.output_url
            );
        }
        let (format, Self(mut copy)) = (self.format(), self);
        let (schema, is_csv) = (Arc::clone(copy.input.schema()), format == Some(Format::Csv));
        let is_remote = TimeJoinConfig::of(state.config_options()).cluster;
        let (mut columns, mut is_changed) = (Vec::new(), false);
        for ((table, field), distinct) in schema.iter().zip(distinct_names(schema.as_arrow())) {
            let (column, data_type) = (Expr::from((table, field)), field.data_type());
            let is_partition = copy.partition_by.contains(field.name());
            let is_text = values_of(data_type).is_string();
            let written = match is_partition {
                true if is_remote => {
                    let rows = DataFrame::new(state.clone(), copy.input.as_ref().clone());
                    check_beforehand(&column, field, rows).await?;
                    None
                }
                true => Some(refusing_null(column.clone(), field)),
                false if is_csv && is_remote && is_text && !formulas.are_kept() => {
                    return plan_err!(
                        "a cluster's executors cannot escape formulas in CSV: COPY to one file without OPTIONS, or \
                         give `keep_formulas`"
                    );
                }
                // The options may say how numbers and times are written.
                false if is_csv && !is_remote && (is_text || copy.options.is_empty()) => {
                    Some(as_cells(column.clone(), field, formulas.clone()))
                }
                false => as_output_has_it(column.clone(), data_type, format),
            };
            let name = match is_csv {
                true if is_partition => field.name().clone(),
                true => {
                    let mut name = field.name().clone().into_bytes();
                    formulas.escape(0, &mut name);
                    String::from_utf8_lossy(&name).into_owned()
                }
                false => distinct,
            };
            is_changed |= written.is_some() || name != *field.name();
            columns.push(
                written
                    .unwrap_or(column)
                    .alias_qualified(table.cloned(), name),
            );
        }

        if is_changed {
            copy.input = Arc::new(
                LogicalPlanBuilder::from(copy.input)
                    .project(columns)?
                    .build()?,
            );
            // Dealing the rows out for this projection would undo an ORDER BY.
            state
                .config_mut()
                .options_mut()
                .optimizer
                .enable_round_robin_repartition = false;
        }
        Ok(DataFrame::new(state, LogicalPlan::Copy(copy)))
    }
}

async fn holds_files(folder: &str, state: &SessionState) -> Result<bool> {
    let target = ListingTableUrl::parse(folder)?;
    let store = state.runtime_env().object_store(&target)?;
    Ok(matches!(
        store.list(Some(target.prefix())).next().await,
        Some(Ok(_))
    ))
}

/// The column as the text that our own CSV has.
fn as_cells(column: Expr, field: &Field, formulas: Formulas) -> Expr {
    let own = field.clone();
    let write = move |args: &[ColumnarValue]| {
        let values = simplified(&ColumnarValue::values_to_arrays(args)?[0])?;
        let (cells, mut texts, mut text) =
            (Cells::new(&own, &values)?, StringBuilder::new(), Vec::new());
        for row in 0..values.len() {
            text.clear();
            let has_text = cells.write(row, &mut text)?;
            if cells.is_free_text {
                formulas.escape(0, &mut text);
            }
            texts.append_option(has_text.then(|| String::from_utf8_lossy(&text)));
        }
        Ok(ColumnarValue::Array(Arc::new(texts.finish())))
    };
    let name = format!("cells_of_{}", field.name());
    let types = vec![field.data_type().clone()];
    create_udf(
        &name,
        types,
        DataType::Utf8,
        Volatility::Immutable,
        Arc::new(write),
    )
    .call(vec![column])
}

fn as_output_has_it(column: Expr, data_type: &DataType, format: Option<Format>) -> Option<Expr> {
    match (data_type, format?) {
        (DataType::Duration(unit), Format::Jsonl) => Some(seconds(column, *unit)),
        (DataType::Duration(unit), Format::Csv) => {
            let text = cast(seconds(column, *unit), DataType::Utf8);
            Some(regexp_replace(
                text,
                lit(r"\.0*$|(\.\d*?)0+$"),
                lit(r"\1"),
                None,
            ))
        }
        (_, Format::Parquet) => parquet_time_type(data_type).map(|stored| cast(column, stored)),
        _ => None,
    }
}

fn seconds(duration: Expr, unit: TimeUnit) -> Expr {
    let step = ScalarValue::Decimal128(Some(1), 10, 3 * unit as i8);
    cast(cast(duration, DataType::Int64), DataType::Decimal128(19, 0)) * lit(step)
}

/// DataFusion would file a NULL under whatever value lies beneath it.
fn refusing_null(column: Expr, field: &Field) -> Expr {
    let (name, data_type) = (field.name().clone(), field.data_type().clone());
    let check = move |args: &[ColumnarValue]| match ColumnarValue::values_to_arrays(args)?[0]
        .logical_null_count()
    {
        0 => Ok(args[0].clone()),
        _ => Err(WriteError::NullPartition(name.clone()).into()),
    };
    let function = format!("not_null_{}", field.name());
    create_udf(
        &function,
        vec![data_type.clone()],
        data_type,
        Volatility::Immutable,
        Arc::new(check),
    )
    .call(vec![column])
}

/// A cluster does not know that function, but its inputs are files, which can be read once more.
async fn check_beforehand(column: &Expr, field: &Field, rows: DataFrame) -> Result<()> {
    if rows.filter(column.clone().is_null())?.count().await? > 0 {
        Err(WriteError::NullPartition(field.name().clone()).into())
    } else {
        Ok(())
    }
}
