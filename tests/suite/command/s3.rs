//! Slow, breaking and refused transfers, against a mock of the few S3 calls that they take.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::parquet::arrow::ArrowWriter;

use crate::process::{Folder, Ran};
use crate::support::tables::times;

const ROWS: &str = "t\n1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const KEYS: &str = "AWS_ACCESS_KEY_ID=key AWS_SECRET_ACCESS_KEY=secret";

#[derive(Debug, Clone)]
struct Call {
    method: String,
    /// The first byte that it asks for.
    start: usize,
    authorization: String,
}

/// An object's name says how the mock treats it. It lets nobody list.
struct Mock {
    url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Mock {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let noted = Arc::clone(&calls);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let noted = Arc::clone(&noted);
                std::thread::spawn(move || answer(connection, &noted));
            }
        });
        Self { url, calls }
    }

    fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    fn run(&self, folder: &Folder, arguments: &str) -> Ran {
        run_with(
            folder,
            &format!("AWS_ENDPOINT={} {KEYS}", self.url),
            arguments,
        )
    }

    fn sum(&self, object: &str) -> Ran {
        self.run(&Folder::new(&[]), &sum_of(object))
    }
}

fn sum_of(object: &str) -> String {
    format!("sql --table 't=s3://bucket/{object}' 'SELECT sum(t) FROM t'")
}

fn run_with(folder: &Folder, settings: &str, arguments: &str) -> Ran {
    let line =
        format!("AWS_EC2_METADATA_DISABLED=true AWS_TIMEOUT=3s {settings} timejoin {arguments}");
    Ran::of(folder.shell(&line).spawn().unwrap())
}

fn object_at(path: &str) -> Vec<u8> {
    if !path.contains(".parquet") {
        return ROWS.into();
    }
    let rows = times((1..10).collect());
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

fn answer(mut connection: TcpStream, calls: &Mutex<Vec<Call>>) -> std::io::Result<()> {
    let mut request = BufReader::new(connection.try_clone()?);
    let head: Vec<String> = (&mut request)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
    std::io::copy(&mut request.take(length), &mut std::io::sink())?;
    let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else {
        panic!("{head:?}")
    };

    let object = object_at(path);
    let range = header("range: bytes=").and_then(|range| range.split_once('-'));
    let start = range.map_or(0, |(start, _)| start.parse().unwrap());
    let last = range.and_then(|(_, last)| last.parse::<usize>().ok());
    let end = last.map_or(object.len(), |last| last + 1);
    let earlier_calls = {
        let mut calls = calls.lock().unwrap();
        let authorization = header("authorization: ").unwrap_or_default().to_owned();
        calls.push(Call {
            method: method.to_owned(),
            start,
            authorization,
        });
        calls.len() - 1
    };

    let mut headers = match path {
        _ if path.contains("replaced") => format!("ETag: \"{earlier_calls}\"\r\n"),
        _ if path.contains("tagged") => "ETag: \"1\"\r\n".to_owned(),
        _ => String::new(),
    };
    // The first four bytes, which tell the format, always come well.
    let (status, body): (_, &[u8]) = match method {
        _ if path.contains("denied") || path.contains("list-type") => ("403 Forbidden", b""),
        _ if path.contains("busy") && earlier_calls < 3 => return Ok(()),
        _ if path.contains("busy") && earlier_calls < 6 => ("503 Slow Down", b""),
        "HEAD" if path.contains("folder") => ("404 Not Found", b""),
        "GET" if path.contains("sealed") && end > 4 => ("403 Forbidden", b""),
        "GET" if range.is_some() => {
            headers += &format!("Content-Range: bytes {start}-{}/{}\r\n", end - 1, object.len());
            ("206 Partial Content", &object[start..end])
        }
        "GET" | "HEAD" => ("200 OK", &object),
        "POST" => ("200 OK", b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"),
        "PUT" => ("400 Bad Request", b""),
        _ => ("204 No Content", b""),
    };
    write!(
        connection,
        "HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;

    let (sent, pause) = match method {
        "HEAD" => (0, 0),
        _ if path.contains("breaks") => (object.len() / 3, 0),
        _ if path.contains("slow") && end > 4 => (usize::MAX, 250),
        _ if path.contains("stalled") && end > 4 => {
            std::thread::sleep(Duration::from_secs(30));
            (0, 0)
        }
        _ => (usize::MAX, 0),
    };
    for byte in body.iter().take(sent) {
        connection.write_all(&[*byte])?;
        std::thread::sleep(Duration::from_millis(pause));
    }
    Ok(())
}

#[test]
fn a_download_may_outlast_the_timeout_but_not_fall_silent_for_as_long() {
    let mock = Mock::start();
    assert_eq!(mock.sum("slow.csv").rows(), ["45"]);
    mock.sum("stalled.csv")
        .fails(1, &["s3://bucket/stalled.csv", "nothing came for 3s"]);
}

#[test]
fn a_broken_transfer_goes_on_from_where_it_was() {
    // With one attempt for each request, it is as if the time for retries had run out.
    for (object, attempts) in [
        ("breaks-tagged.csv", 100),
        ("breaks-tagged.csv", 1),
        ("breaks.csv", 100),
    ] {
        let mock = Mock::start();
        let settings = format!(
            "AWS_ENDPOINT={} {KEYS} AWS_MAX_ATTEMPTS={attempts}",
            mock.url
        );
        assert_eq!(
            run_with(&Folder::new(&[]), &settings, &sum_of(object)).rows(),
            ["45"]
        );
        let starts = mock.calls().into_iter().map(|call| call.start);
        assert_eq!(
            Vec::from_iter(starts.filter(|start| *start > 0)),
            [6, 12, 18],
            "{object}"
        );
    }
    assert_eq!(Mock::start().sum("breaks-tagged.parquet").rows(), ["45"]);
    Mock::start()
        .sum("breaks-replaced.csv")
        .fails(1, &["s3://bucket/breaks-replaced.csv", "has changed"]);
}

#[test]
fn dropped_connections_and_a_busy_server_are_waited_out() {
    assert_eq!(Mock::start().sum("busy.csv").rows(), ["45"]);
}

#[test]
fn a_refusal_names_the_missing_right_and_one_object_needs_no_listing() {
    let mock = Mock::start();
    for object in ["deep/er/a.csv", "day=1/a.parquet", "a[1].csv"] {
        assert_eq!(mock.sum(object).rows(), ["45"]);
    }
    for (location, rights) in [
        ("folder", &["s3:ListBucket"][..]),
        ("folder/", &["s3:ListBucket"]),
        ("denied/*.csv", &["s3:ListBucket"]),
        ("denied.csv", &["s3:GetObject", "s3:ListBucket"]),
        ("sealed.csv", &["s3:GetObject"]),
        ("sealed.parquet", &["s3:GetObject"]),
    ] {
        mock.sum(location)
            .fails(1, &[&[location, "access was denied"], rights].concat());
    }
}

#[test]
fn a_profile_gives_the_keys_the_region_and_the_endpoint() {
    let mock = Mock::start();
    let endpoint = format!("endpoint_url = {}", mock.url);
    let folder = Folder::new(&[
        (
            ".aws/credentials",
            "[default]\naws_access_key_id = usual\naws_secret_access_key = hidden\n\
             [work]\naws_access_key_id = named\naws_secret_access_key = hidden\n",
        ),
        (
            ".aws/config",
            &format!(
                "[default]\n{endpoint}\n[profile work]\n{endpoint}\nregion = eu-north-1\n\
                 [profile vault]\n{endpoint}\ncredential_process = cat keys.json\n"
            ),
        ),
        (
            "keys.json",
            r#"{"Version": 1, "AccessKeyId": "fetched", "SecretAccessKey": "hidden"}"#,
        ),
        (
            "elsewhere",
            "[default]\naws_access_key_id = moved\naws_secret_access_key = hidden\n",
        ),
    ]);
    let run =
        |settings: &str| run_with(&folder, &format!("HOME=$PWD {settings}"), &sum_of("a.csv"));
    for (settings, key, region) in [
        ("", "usual", "us-east-1"),
        ("AWS_PROFILE=work", "named", "eu-north-1"),
        (
            "AWS_PROFILE=work AWS_REGION=sa-east-1",
            "named",
            "sa-east-1",
        ),
        ("AWS_PROFILE=vault", "fetched", "us-east-1"),
        (
            "AWS_SHARED_CREDENTIALS_FILE=elsewhere",
            "moved",
            "us-east-1",
        ),
        (KEYS, "key", "us-east-1"),
    ] {
        assert_eq!(run(settings).rows(), ["45"], "{settings}");
        let signed = mock.calls().pop().unwrap().authorization;
        assert!(
            signed.contains(&format!("Credential={key}/")) && signed.contains(region),
            "{settings}: {signed}"
        );
    }

    let endpoint = format!("AWS_ENDPOINT={}", mock.url);
    run(&format!("{endpoint} AWS_PROFILE=mistyped")).fails(1, &["there are no keys", "mistyped"]);
    run_with(&folder, &endpoint, &sum_of("a.csv")).fails(1, &["there are no keys", "AWS_PROFILE"]);
}

#[test]
fn missing_write_access_is_found_before_the_query_runs() {
    Mock::start()
        .run(
            &Folder::new(&[]),
            "sql -o s3://bucket/denied.csv 'SELECT 1 / (value - 5) FROM range(9)'",
        )
        .fails(
            1,
            &[
                "s3://bucket/denied.csv",
                "access was denied",
                "s3:PutObject",
            ],
        );
}

#[test]
fn a_failed_upload_is_aborted_and_leaves_the_late_file_as_it_was() {
    let (mock, folder) = (
        Mock::start(),
        Folder::new(&[("a.csv", "t\n9\n1\n"), ("late.csv", "precious")]),
    );
    mock.run(
        &folder,
        "window a.csv a.csv --time t --within 1 --lateness 0 --late late.csv -o s3://bucket/out.csv",
    )
    .fails(1, &["s3://bucket/out.csv"]);
    assert_eq!(
        Vec::from_iter(mock.calls().into_iter().map(|call| call.method)),
        ["POST", "DELETE", "POST", "PUT", "DELETE"]
    );
    assert_eq!(folder.read("late.csv"), "precious");
}
