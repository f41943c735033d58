//! The metrics of a run at this moment, in Prometheus's text format.
//!
//! Under a checkpoint the counters are those of all runs together. So after a crash they fall back to the last save, and
//! count the rows since then again.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use datafusion::execution::memory_pool::MemoryPool;
use datafusion::physical_plan::ExecutionPlan;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::{Metric, Registry};

use crate::error::lock;
use crate::exec::{JoinCounts, TimeJoinExec};
use crate::job::inputs::OpenInputs;
use crate::job::summary::JoinSummary;
use crate::spec::{Side, Status};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// A plan that is being executed.
pub(crate) struct Running {
    pub plan: Arc<dyn ExecutionPlan>,
    pub memory: Arc<dyn MemoryPool>,
    /// The counts of one of its joins, together with those of earlier plans and runs.
    pub counts: Box<dyn Fn(&TimeJoinExec) -> JoinCounts + Send + Sync>,
}

pub(crate) struct Scrape {
    inputs: Arc<OpenInputs>,
    running: Mutex<Option<Running>>,
    /// Until the first save, it is when the run began. `None` without a checkpoint.
    saved_at: Mutex<Option<Instant>>,
}

impl Scrape {
    pub fn new(inputs: Arc<OpenInputs>, saves: bool) -> Self {
        Self {
            inputs,
            running: Mutex::default(),
            saved_at: saves.then(Instant::now).into(),
        }
    }

    pub fn show(&self, running: Running) {
        *lock(&self.running) = Some(running);
    }

    pub fn note_save(&self) {
        lock(&self.saved_at)
            .iter_mut()
            .for_each(|at| *at = Instant::now());
    }

    pub fn text(&self) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("timejoin");
        if let Some(running) = &*lock(&self.running) {
            self.add_joins(running, &mut registry);
            let help = "The memory that counts towards the memory limit";
            single(
                &mut registry,
                "memory_bytes",
                help,
                running.memory.reserved() as f64,
            );
        }
        if let Some(bytes) = resident_bytes() {
            single(
                &mut registry,
                "resident_memory_bytes",
                "The memory of the whole process",
                bytes,
            );
        }
        if let Some(saved_at) = *lock(&self.saved_at) {
            let help = "The time since the last save. A job saves only when it has got further";
            single(
                &mut registry,
                "checkpoint_age_seconds",
                help,
                saved_at.elapsed().as_secs_f64(),
            );
        }
        let lags: Gauges = family(
            &mut registry,
            "kafka_lag_messages",
            "The offsets of a partition that are not read yet",
        );
        for (topic, partitions) in self.inputs.lags() {
            for (partition, lag) in partitions.into_iter().enumerate() {
                let labels = vec![
                    ("topic", topic.clone()),
                    ("partition", partition.to_string()),
                ];
                // Both sides may read one topic.
                let gauge = lags.get_or_create(&labels);
                gauge.set(gauge.get().max(lag as f64));
            }
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }

    fn add_joins(&self, running: &Running, registry: &mut Registry) {
        let pairs: Counters = family(registry, "pairs", "The pairs that were found");
        let rows: Counters = family(registry, "rows", "The rows that have a status");
        let strays: Counters = family(
            registry,
            "stray_rows",
            "The rows that were far ahead of their neighbours",
        );
        let waiting: Gauges = family(registry, "waiting_rows", "The rows that have no status yet");
        let in_seconds: Gauges = family(
            registry,
            "watermark_seconds",
            "The time that an input has passed, since 1970",
        );
        let in_numbers: Gauges = family(
            registry,
            "watermark",
            "The same, for times that are numbers without a unit",
        );

        for (number, join) in (1..).zip(TimeJoinExec::all(&running.plan)) {
            let mut summary = JoinSummary {
                counts: (running.counts)(join),
                ..JoinSummary::of(join)
            };
            summary.add_bad_rows(|_, label| self.inputs.bad_rows(label));
            let of_join = vec![("join", u32::to_string(&number))];
            pairs
                .get_or_create(&of_join)
                .inc_by(summary.counts.pairs as u64);
            for (side, (_, counts)) in Side::BOTH.into_iter().zip(summary.sides()) {
                let of_side = [&of_join[..], &[("side", side.to_string())]].concat();
                for &status in Status::EVERY {
                    let labels = [&of_side[..], &[("status", status.to_string())]].concat();
                    rows.get_or_create(&labels)
                        .inc_by(counts.with(status) as u64);
                }
                strays.get_or_create(&of_side).inc_by(counts.strays as u64);
                waiting.get_or_create(&of_side).set(counts.waiting() as f64);

                let (scale, watermark) = (&join.typed.scale, join.watch.lock().watermarks[side]);
                let watermarks = if scale.counts_seconds() {
                    &in_seconds
                } else {
                    &in_numbers
                };
                if let Some(tick) = watermark {
                    watermarks
                        .get_or_create(&of_side)
                        .set(tick as f64 / 10_f64.powi(scale.places));
                }
            }
        }
    }
}

fn family<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn single(registry: &mut Registry, name: &str, help: &str, value: f64) {
    family::<Gauge<f64, AtomicU64>>(registry, name, help).set(value);
}

/// Only Linux tells.
fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(size.strip_suffix("kB")?.trim().parse::<f64>().ok()? * 1024.0)
}
