//! Orders from Kafka against a table of exchange rates. It starts a mock broker of its own.

use std::error::Error;
use std::time::Duration;

use datafusion_timejoin::datafusion::prelude::*;
use datafusion_timejoin::{KafkaOptions, ReadOptions, open_table};
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let broker = MockCluster::new(1)?;
    broker.create_topic("orders", 2, 1)?;
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", broker.bootstrap_servers())
        .create()?;
    for (clock, amount) in [("09:30", 20), ("10:15", 35)] {
        let order =
            format!(r#"{{"currency": "EUR", "t": "2026-03-02 {clock}", "amount": {amount}}}"#);
        producer
            .send(BaseRecord::to("orders").key("EUR").payload(&order))
            .map_err(|(error, _)| error)?;
    }
    producer.flush(Duration::from_secs(10))?;

    let ctx = SessionContext::new();
    datafusion_timejoin::install(&ctx)?;
    // Without `stop_at_end`, the query would follow the topic for ever.
    let replay = ReadOptions::new().kafka(KafkaOptions::new().stop_at_end(true));
    let topic = format!("kafka://{}/orders", broker.bootstrap_servers());
    ctx.register_table("orders", open_table(&ctx, &topic, &replay).await?)?;
    let rates = "CREATE TABLE rates (currency TEXT, t TIMESTAMP, rate DECIMAL(6, 2))
                 AS VALUES ('EUR', '2026-03-02 10:00:00', 1.10), ('EUR', '2026-03-02 09:00:00', 1.08)";
    ctx.sql(rates).await?;
    let query = "SELECT amount, rate FROM temporal_join(orders, rates, key => 'currency', time => 't', a_lateness => '5s')";
    Ok(ctx.sql(query).await?.show().await?)
}
