//! The options for times, applied to a table that has types of its own.
//!
//! Text gets these options while its cells are converted. Parquet and Arrow are converted already, so they get a view
//! over the table that does the same, by the same rules.

use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::catalog::TableProvider;
use datafusion::common::{Column, Result};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, create_udf,
};
use serde::{Deserialize, Serialize};

use super::placed_in_order::PlacedInOrder;
use crate::columnar::names_of;
use crate::definition::find_column;
use crate::source::options::read_options::ReadOptions;
use crate::source::options::values::ClockChange;
use crate::source::schema::convert::time_columns::joined_times;
use crate::source::schema::parse::zone::{Zone, place_of};
use crate::source::table::SourceTable;

type Table = Arc<dyn TableProvider>;

/// Joins dates with times of day, and places zoneless timestamps.
pub(crate) fn with_time_options(
    name: &str,
    mut table: Table,
    options: &ReadOptions,
) -> Result<Table> {
    for both in options.roles.distinct_dates_and_times() {
        let schema = table.schema();
        let names = names_of(schema.fields());
        let [date, time] =
            [&both.date, &both.time].map(|wanted| find_column(&names, wanted, "time", name));
        let parts = [schema.field(date?), schema.field(time?)];
        let nanos = DataType::Timestamp(TimeUnit::Nanosecond, None);
        let joined = call(
            "date_and_time",
            &parts,
            nanos,
            joined_times(name, both.name(), options)?,
        );
        table = view(
            table,
            schema
                .fields()
                .iter()
                .map(|field| column(field))
                .chain([joined.alias(both.column())]),
        )?;
    }

    let schema = table.schema();
    let has_zoneless = schema
        .fields()
        .iter()
        .any(|field| matches!(field.data_type(), DataType::Timestamp(_, None)));
    let Some(zone) = Zone::of(options)?.filter(|_| has_zoneless) else {
        return Ok(table);
    };
    if zone.goes_by_order() {
        return Ok(SourceTable::of(PlacedInOrder {
            name: name.to_owned(),
            zoneless: table,
            zone,
        }));
    }
    let placed = schema.fields().iter().map(|field| {
        if zone.type_for(field.data_type()).is_none() {
            return column(field);
        }
        let placing = InTimezone {
            zone: zone.name.to_string(),
            clock_change: options.clock_change,
            place: place_of(name, field),
        };
        ScalarUDF::from(placing)
            .call(vec![column(field)])
            .alias(field.name())
    });
    view(table, placed)
}

/// Places a column of zoneless timestamps. It is plain data, so that a cluster can send it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct InTimezone {
    zone: String,
    clock_change: ClockChange,
    /// How messages name the column.
    place: String,
}

impl ScalarUDFImpl for InTimezone {
    fn name(&self) -> &str {
        "in_timezone"
    }

    fn signature(&self) -> &Signature {
        static ONE: LazyLock<Signature> =
            LazyLock::new(|| Signature::any(1, Volatility::Immutable));
        &ONE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let zoned = Zone::named(&self.zone, self.clock_change)?.type_for(&arguments[0]);
        Ok(zoned.unwrap_or(arguments[0].clone()))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let local = call.args[0].to_array(call.number_rows)?;
        Ok(Zone::named(&self.zone, self.clock_change)?
            .place(&local, &self.place, None)?
            .into())
    }
}

fn column(field: &Field) -> Expr {
    Expr::Column(Column::new_unqualified(field.name()))
}

fn call(
    name: &str,
    arguments: &[&Field],
    result: DataType,
    function: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    let types = arguments
        .iter()
        .map(|field| field.data_type().clone())
        .collect();
    let on_values = move |values: &[ColumnarValue]| {
        Ok(function(&ColumnarValue::values_to_arrays(values)?)?.into())
    };
    let function = create_udf(
        name,
        types,
        result,
        Volatility::Immutable,
        Arc::new(on_values),
    );
    function.call(arguments.iter().map(|field| column(field)).collect())
}

fn view(table: Table, columns: impl Iterator<Item = Expr>) -> Result<Table> {
    let plan =
        LogicalPlanBuilder::scan("stored", provider_as_source(table), None)?.project(columns)?;
    Ok(Arc::new(ViewTable::new(plan.build()?, None)))
}
