//! A scheduler and two executors on loopback, and the codecs on their own.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::{
    logical_plan_from_bytes_with_extension_codec, logical_plan_to_bytes_with_extension_codec,
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_timejoin::cluster::{LogicalCodec, PhysicalCodec, session_config};
use datafusion_timejoin::{JoinOptions, ReadOptions, TimeJoinExt, open_table};
use fastrand::Rng;

use crate::process::{FLIGHTS, Folder, Ran};
use crate::support::deadline::wait_until;
use crate::support::tables::{batch, outputs, sorted, write_parquet};

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

struct Cluster {
    url: String,
    servers: Vec<Child>,
}

impl Cluster {
    fn start(folder: &Folder, environment: &str) -> Self {
        Self::with_executors(folder, environment, "--threads 2")
    }

    /// `environment` is a line of variable assignments. The executors work in `work1` and `work2`.
    fn with_executors(folder: &Folder, environment: &str, flags: &str) -> Self {
        let mut cluster = Self {
            url: String::new(),
            servers: Vec::new(),
        };
        for number in 0..3 {
            let port = free_port();
            let role = if cluster.url.is_empty() {
                "scheduler".to_owned()
            } else {
                format!(
                    "executor --scheduler {} --work-dir work{number} {flags}",
                    cluster.url
                )
            };
            let mut server =
                folder.shell(&format!("{environment} exec timejoin {role} --port {port}"));
            cluster.servers.push(
                server
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            );
            wait_until("the server listens", || {
                assert!(
                    cluster
                        .servers
                        .last_mut()
                        .unwrap()
                        .try_wait()
                        .unwrap()
                        .is_none(),
                    "{role} has ended"
                );
                TcpStream::connect(("127.0.0.1", port)).is_ok()
            });
            if cluster.url.is_empty() {
                cluster.url = format!("df://127.0.0.1:{port}");
            }
        }
        cluster
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.servers
            .iter_mut()
            .for_each(|server| _ = server.kill().and_then(|()| server.wait()));
    }
}

/// Several files a side, with many ties. Their first times are in the order of their paths.
fn with_tables(rows: usize) -> Folder {
    let folder = Folder::new(&[]);
    for (side, step) in [("a", 7919), ("b", 104_729)] {
        folder.write(&format!("{side}/.keep"), "");
        for part in 0..3 {
            let select = format!(
                "SELECT 'k' || (value % 50) AS key, CASE WHEN value % {rows} = 0 THEN {part} ELSE value * {step} % 997 END AS t, \
                 value AS {side}_val FROM range({}, {})",
                part * rows,
                (part + 1) * rows
            );
            folder
                .run(&format!("sql -o {side}/{part}.parquet \"{select}\""))
                .ok();
        }
    }
    folder
}

#[test]
fn executors_read_a_path_with_a_tab() {
    let folder = with_tables(100);
    std::fs::rename(folder.path().join("a"), folder.path().join("a\tb")).unwrap();
    let cluster = Cluster::start(&folder, "");
    let [local, remote] = ["", &format!("--cluster {} --threads 2", cluster.url)].map(|place| {
        sorted(
            folder
                .run(&format!(
                    "window 'a\tb' b --key key --time t --within 2 --how left {place}"
                ))
                .rows(),
        )
    });
    assert!(local == remote && !local.is_empty());
}

#[test]
fn files_that_lateness_would_put_in_another_order_are_refused() {
    let folder = with_tables(100);
    std::fs::rename(
        folder.path().join("a/0.parquet"),
        folder.path().join("a/9.parquet"),
    )
    .unwrap();
    let cluster = Cluster::start(&folder, "");
    let join = "window a b --key key --time t --within 2 --how left";
    let remote = format!("{join} --cluster {}", cluster.url);
    folder
        .run(&format!("{remote} --lateness 999"))
        .fails(2, &["first times", "leave out"]);
    assert_eq!(
        sorted(folder.run(&remote).rows()),
        sorted(folder.run(join).rows())
    );
}

#[test]
fn every_join_gives_the_local_rows() {
    let folder = with_tables(20_000);
    let cluster = Cluster::start(&folder, "");
    let remote = format!("--cluster {} --threads 4", cluster.url);
    for join in [
        "window --within 2",
        "interval --within 0",
        "temporal --direction nearest",
        "tumbling --size 1",
        "window --within 900 --order stream",
        "temporal --lateness 500",
        "window --within 1 --condition 'abs(a_val - b_val) > 9' --rank 'coalesce(a_val % 3, 0)' --candidates n",
        "window --within 2 --policy optimal",
        "window --within 0 --policy optimal --rank '(a_val + b_val) % 7' --b-capacity 2",
        "window --within 1 --a-capacity 3",
        "temporal --tolerance 2 --condition 'a_val < b_val'",
        "temporal --interpolate b_val --tolerance 3",
        "interval --a-end-expr 't + a_val % 4 - 1' --b-end t --end-inclusive --overlap shared",
        "window --a-time-expr 't * 86400' --b-time-expr 't * 86400' --time-unit s --within 1bd --holidays 1970-01-05",
    ] {
        let [local, remote] = ["", &remote].map(|place| {
            folder.run(&format!(
                "{join} a b --key key --time t --how full --status s {place}"
            ))
        });
        assert!(
            remote
                .err
                .starts_with(&local.err.replace(" (a)", "").replace(" (b)", "")),
            "{}",
            remote.err
        );
        let [local, remote] = [local, remote].map(|ran| sorted(ran.rows()));
        assert!(local == remote && local.len() > 50_000, "{join}");
    }
    let sql = |place: &str, query: &str| {
        folder.run(&format!(
            "sql --table a=a --table b=b --event-time b=t {place} \"{query}\""
        ))
    };
    for query in [
        "SELECT sum(n), sum(v), sum(tail), sum(kinds) FROM aggregate_join(a, b, key => 'key', time => 't', within => 9, \
         aggregates => 'count(*) AS n, sum(b_val) FILTER (WHERE b_val > 9) - min(b_val) AS v, \
         last_value(nullif(b_val % 3, 0)) IGNORE NULLS AS tail, count(DISTINCT b_val % 5) AS kinds')",
        "SELECT sum(n), sum(v), sum(top) FROM aggregate_join((SELECT *, t + 5 AS until FROM a), b, key => 'key', time => 't', \
         a_end => 'until', overlap => 'shared', aggregates => 'count(*) AS n, sum(shared + 1) AS v, max(b_val) AS top')",
        "SELECT sum(best_2), sum(best_9), sum(last_9), round(sum(mean_9)), sum(middle_2) FROM aggregate_join(a, b, key => 'key', \
         time => 't', windows => [2, 9], prevailing => true, aggregates => 'max_by(b_val, b_val % 7) best, \
         last_n(b_val, 2)[1] last, time_weighted_avg(b_val) mean, median(b_val) middle')",
        "SELECT sum(n), sum(v) FROM aggregate_join(a, b, key => 'key', time => 't', within => 3, condition => 'a_val < b_val', \
         aggregates => 'count(*) n, a_val + sum(b_val - a_val) v')",
        "SELECT horizon, count(*), sum(b_val) FROM temporal_join(a, b, key => 'key', time => 't', horizons => [-1, 5]) \
         GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM a JOIN b ON a.key = b.key AND b.t BETWEEN a.t AND a.t + a_val % 3",
        // This stays a hash join, which tests every pair of a key, so it gets few of A's rows.
        "SELECT count(*) FROM a JOIN b ON a.key = b.key AND b.t / 2 BETWEEN a.t AND a.t + a_val % 3 WHERE a_val % 101 = 0",
        "SELECT count(*), sum(b_val) FROM a JOIN b FOR SYSTEM_TIME AS OF a.t USING (key)",
        "SELECT count(*) FROM a JOIN b ON a.key = b.key AND b.t BETWEEN a.t AND a.t + 1 AND a_val < b_val",
    ] {
        assert_eq!(sql(&remote, query).rows(), sql("", query).rows());
    }
    let plan = sql(
        &remote,
        "EXPLAIN ANALYZE SELECT * FROM temporal_join(a, b, key => 'key', time => 't')",
    )
    .ok()
    .out;
    assert!(
        plan.contains("mode=partitioned") && plan.contains("partitions=4"),
        "{plan}"
    );
    folder
        .run(&format!("window {FLIGHTS} --within 15m {remote}"))
        .fails(2, &["Parquet", "timejoin sql --table"]);

    let copy = |rows: &str| {
        sql(
            &remote,
            &format!(
                "COPY (SELECT t, nullif(t % 3, 0) AS n FROM a {rows}) TO 'out/' STORED AS PARQUET PARTITIONED BY (n)"
            ),
        )
    };
    copy("").fails(1, &["NULL in 'n'"]);
    copy("WHERE t % 3 > 0").ok();
    assert_eq!(files_in(&folder, "out/n=*"), 2);

    std::fs::copy(
        folder.path().join("a/0.parquet"),
        folder.path().join("Bare.v1.parquet"),
    )
    .unwrap();
    let bare =
        format!("window Bare.v1.parquet Bare.v1.parquet --key a_val --time t --within 0 {remote}");
    assert_eq!(folder.run(&bare).rows().len(), 20_000);
    let quoted = "FROM window_join('./Bare.v1.parquet', 'a/0.parquet', key => 'a_val', time => 't', within => 0)";
    assert_eq!(sql(&remote, quoted).rows().len(), 20_000);
    sql(&remote, "FROM 'Bare.v1.parquet'").fails(2, &["start a file's with ./"]);
    sql(&remote, r#"SELECT t FROM a AS \"x.y\""#).fails(2, &["'x.y'", "without dots"]);
}

#[test]
fn the_rules_for_values_hold_on_the_cluster() {
    let folder = with_tables(500);
    let times = "SELECT to_timestamp(value * 1800) AS t, value * 4000000000000000 AS big FROM range(1, 100)";
    folder.run(&format!("sql -o times.parquet '{times}'")).ok();
    folder
        .run("sql -o backwards.parquet 'SELECT 9 - value // 2 AS t FROM range(9)'")
        .ok();
    let cluster = Cluster::start(&folder, "");
    let remote = format!("--cluster {} --threads 3", cluster.url);
    let sql = |place: &str, query: &str| {
        folder.run(&format!("sql --table a=a --table b=b --table z=times.parquet --timezone Asia/Kolkata -q {place} \"{query}\""))
    };
    for query in [
        "SELECT t // 100, avg(a_val), median(a_val), sum(a_val * 0.1), sum(t) / count(*) FROM a GROUP BY 1",
        "SELECT * FROM aggregate_join(a, b, key => 'key', time => 't', within => 9, aggregates => 'sum(b_val) / count(*) AS m, max(b_val) // 7 AS q')",
        "SELECT * FROM window_join(a, b, key => 'key', time => 't', within => 9, condition => 'a_val / (b_val + 1) < 0.5')",
        "SELECT date_trunc('day', t), count(*) FROM z WHERE t > '1970-01-01 09:00' GROUP BY 1",
        "SELECT window_start, count(*) FROM tumbling_join(z, z, time => 't', size => '1d') GROUP BY 1",
    ] {
        let [local, remote] = ["", &remote].map(|place| sorted(sql(place, query).rows()));
        assert!(local == remote && local.len() > 1, "{query}");
    }
    sql(&remote, "SELECT sum(big) FROM z").fails(1, &["overflow"]);

    let temporal = format!("temporal backwards.parquet backwards.parquet --time t -q {remote}");
    assert!(folder.run(&temporal).ok().err.contains("--newest-first"));
    folder
        .run(&format!("{temporal} --b-newest-first"))
        .fails(2, &["--newest-first", "--cluster"]);
}

fn files_in(folder: &Folder, pattern: &str) -> usize {
    glob::glob(&format!("{}/{pattern}", folder.path().display()))
        .unwrap()
        .count()
}

/// Kills an executor once the other has delivered some of the join's stage, which is the third.
fn with_an_executor_killed(select: &str, grouping: &str) {
    let folder = with_tables(40_000);
    let mut cluster = Cluster::with_executors(&folder, "", "--threads 1");
    let join = "window_join(a, b, key => 'key', time => 't', within => 2, how => 'full')";
    let query = format!(
        "sql --table a=a --table b=b --threads 24 \"SELECT {select} FROM {join} {grouping}\""
    );
    let running = folder.start(&format!("{query} --cluster {} -o out.csv", cluster.url));
    wait_until("the join's stage has begun", || {
        files_in(&folder, "work2/*/3/*") >= 3
    });
    cluster.servers[1].kill().unwrap();

    Ran::of(running).ok();
    let rows = sorted(
        folder
            .read("out.csv")
            .lines()
            .skip(1)
            .map(str::to_owned)
            .collect(),
    );
    assert!(
        rows == sorted(folder.run(&query).rows()),
        "{} rows",
        rows.len()
    );
}

#[test]
fn an_executor_killed_in_the_last_stage_repeats_no_row() {
    with_an_executor_killed("*", "");
}

#[test]
fn an_executor_killed_in_a_middle_stage_repeats_no_row() {
    with_an_executor_killed("tA % 7, count(*), sum(b_val)", "GROUP BY 1");
}

#[test]
fn a_result_is_kept_while_it_is_read_and_no_longer() {
    let folder = with_tables(20_000);
    let mut cluster = Cluster::start(&folder, "");
    let query = format!(
        "sql --table a=a --threads 8 --cluster {} 'SELECT *, md5(key || a_val) FROM a CROSS JOIN (VALUES (1), (2), (3), (4))'",
        cluster.url
    );
    let results = || files_in(&folder, "work*/*/[0-9]*");
    for reader in ["wc -l", "head -n 1"] {
        folder.run(&format!("{query} | {reader}")).ok();
        wait_until("the result is deleted", || results() == 0);
    }

    let mut slow = folder.start(&query);
    slow.stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0; 1 << 17])
        .unwrap();
    assert!(results() > 0);
    cluster.servers[1..]
        .iter_mut()
        .for_each(|executor| executor.kill().unwrap());
    Ran::of(slow).fails(1, &["an executor was lost"]);
}

#[test]
fn executors_spill_in_their_work_folders() {
    let folder = with_tables(40_000);
    let cluster =
        Cluster::with_executors(&folder, "TMPDIR=/nowhere", "--threads 1 --memory-limit 4M");
    let query = "EXPLAIN ANALYZE SELECT count(*) FROM temporal_join(a, b, time => 't')";
    let plan = folder
        .run(&format!(
            "sql --table a=a --table b=b --cluster {} \"{query}\"",
            cluster.url
        ))
        .ok()
        .out;
    let join = plan
        .lines()
        .find(|line| line.contains("TimeJoinExec"))
        .unwrap();
    assert!(
        join.contains("spill_count=") && !join.contains("spill_count=0"),
        "{join}"
    );
}

#[test]
fn a_scheduler_that_is_absent_or_silent_is_a_clear_error() {
    let (folder, silent) = (Folder::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let started = [free_port(), silent.local_addr().unwrap().port()].map(|port| {
        [
            format!("sql --cluster df://127.0.0.1:{port} 'SELECT 1'"),
            format!("executor --scheduler df://127.0.0.1:{port}"),
        ]
        .map(|arguments| folder.start(&arguments))
    });
    started
        .into_iter()
        .flatten()
        .for_each(|child| Ran::of(child).fails(1, &["cannot reach the scheduler"]));
}

#[test]
#[ignore = "needs TIMEJOIN_TEST_S3, the endpoint of a server with the bucket `timejoin`; .ci/run starts one"]
fn s3_is_read_and_written_locally_and_on_the_cluster() {
    let endpoint = std::env::var("TIMEJOIN_TEST_S3").unwrap();
    let keys = |secret: &str| {
        format!(
            "AWS_ENDPOINT={endpoint} AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=test-key AWS_SECRET_ACCESS_KEY={secret}"
        )
    };
    let folder = Folder::new(&[]);
    let run = |secret: &str, arguments: &str| {
        Ran::of(
            folder
                .shell(&format!("{} timejoin {arguments}", keys(secret)))
                .spawn()
                .unwrap(),
        )
    };
    let cluster = Cluster::start(&folder, &keys("test-secret"));
    for (name, target) in [
        ("jfk", "jfk/part=1/0.parquet"),
        ("lga", "lga.parquet"),
        ("lga", "lga.csv.gz"),
    ] {
        run(
            "test-secret",
            &format!(
                "sql --table t=data/flights/{name}.csv -o s3://timejoin/{target} 'SELECT * FROM t'"
            ),
        )
        .ok();
    }
    for (b, place) in [
        ("lga.csv.gz", String::new()),
        ("lga.parquet", format!("--cluster {}", cluster.url)),
    ] {
        let output = format!("s3://timejoin/pairs-{b}.parquet");
        run("test-secret", &format!("window s3://timejoin/jfk s3://timejoin/{b} --key dest --time scheduled --within 15m -o {output} {place}")).ok();
        assert_eq!(
            run(
                "test-secret",
                &format!("sql --table p={output} 'SELECT sum(part) FROM p'")
            )
            .rows(),
            ["690"]
        );
    }
    run(
        "test-secret",
        "sql --table t=s3://no-such-bucket/x 'SELECT 1'",
    )
    .fails(1, &["s3://no-such-bucket/x"]);
    let denied = run(
        "wrong-secret",
        "sql --table t=s3://timejoin/lga.parquet 'SELECT 1'",
    );
    assert!(!denied.err.contains("wrong-secret") && !denied.err.contains("test-key"));
    denied.fails(1, &["access was denied"]);
}

#[tokio::test]
async fn every_option_survives_the_codecs_and_another_release_is_refused() {
    let (folder, logical, physical) = (
        Folder::new(&[]),
        LogicalCodec::default(),
        PhysicalCodec::default(),
    );
    for seed in 0..60 {
        let case = crate::support::random::case(&mut Rng::with_seed(seed), seed % 4 == 0);
        let ctx = SessionContext::new_with_state(
            SessionStateBuilder::new_with_default_features()
                .with_config(session_config())
                .build(),
        );
        datafusion_timejoin::install(&ctx).unwrap();
        let mut inputs = Vec::new();
        for (side, rows) in case.sides.iter().enumerate() {
            let path = folder.path().join(format!("{seed}-{side}.parquet"));
            write_parquet(&path, &batch(side, rows));
            inputs.push(
                ctx.read_table(
                    open_table(&ctx, path.to_str().unwrap(), &ReadOptions::new())
                        .await
                        .unwrap(),
                )
                .unwrap(),
            );
        }
        let (kind, options): (_, JoinOptions) = case.options();
        let suffixes = if case.criteria.counts {
            ["A", "B"]
        } else {
            ["_1", "_2"]
        };
        let options = options
            .set("suffixes", suffixes)
            .idle_timeout("1s")
            .time_unit(datafusion_timejoin::TimeUnit::Second);
        let plan = inputs
            .remove(0)
            .time_join(inputs.remove(0), kind, options)
            .unwrap()
            .into_optimized_plan()
            .unwrap();
        let bytes = logical_plan_to_bytes_with_extension_codec(&plan, &logical).unwrap();
        let decoded =
            logical_plan_from_bytes_with_extension_codec(&bytes, &ctx.task_ctx(), &logical)
                .unwrap();
        assert_eq!(decoded.to_string(), plan.to_string());

        let plan = ctx.state().create_physical_plan(&decoded).await.unwrap();
        let mut bytes = physical_plan_to_bytes_with_extension_codec(plan.clone(), &physical)
            .unwrap()
            .to_vec();
        let decoded =
            physical_plan_from_bytes_with_extension_codec(&bytes, &ctx.task_ctx(), &physical)
                .unwrap();
        let [sent, received] =
            [&plan, &decoded].map(|plan| displayable(plan.as_ref()).one_line().to_string());
        assert_eq!(sent, received);
        assert_eq!(
            sorted(outputs(&collect(decoded, ctx.task_ctx()).await.unwrap())),
            case.expected().rows(case.how),
            "{sent}"
        );

        let release = bytes
            .windows(10)
            .position(|mark| mark == b"\0timejoin ")
            .unwrap()
            + 10;
        bytes[release] = b'9';
        let error =
            physical_plan_from_bytes_with_extension_codec(&bytes, &ctx.task_ctx(), &physical)
                .unwrap_err()
                .to_string();
        assert!(error.contains("run one version"), "{error}");
    }
}

#[test]
fn the_cluster_in_the_docs_runs() {
    let page = std::fs::read_to_string("docs/scaling.md").unwrap();
    let mut script = page
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .to_owned();
    for port in ["50050", "50051", "50052"] {
        script = script.replace(port, &free_port().to_string());
    }
    let folder = Folder::new(&[]);
    Ran::of(
        folder
            .shell(&format!("trap 'kill -9 $(jobs -p) || true' EXIT\n{script}"))
            .spawn()
            .unwrap(),
    )
    .ok();
    let rows = |table: &str, less: usize| {
        folder
            .run(&format!(
                "sql --table t={table} 'SELECT count(*) - {less} FROM t'"
            ))
            .rows()
    };
    assert_eq!(
        rows("hours.parquet", 0),
        rows("data/flights/weather.parquet", 3)
    );
}
