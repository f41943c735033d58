//! Slow and failing transfers, against a mock of the few S3 calls that they take.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::process::{Folder, Ran};

const ROWS: &str = "t\n1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// An object's name says how the mock treats it. Returns the port, and the calls so far.
fn mock() -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, calls) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<Mutex<Vec<String>>>::default(),
    );
    let (port, noted) = (listener.local_addr().unwrap().port(), Arc::clone(&calls));
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let noted = Arc::clone(&noted);
            std::thread::spawn(move || answer(connection, &noted));
        }
    });
    (port, calls)
}

fn answer(mut connection: TcpStream, calls: &Mutex<Vec<String>>) -> std::io::Result<()> {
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
    calls.lock().unwrap().push(method.to_owned());

    let range = format!("Content-Range: bytes 0-3/{}\r\n", ROWS.len());
    let (status, headers, body) = match method {
        _ if path.contains("denied") => ("403 Forbidden", "", ""),
        "GET" if header("range: ").is_some() => ("206 Partial Content", range.as_str(), &ROWS[..4]),
        "GET" | "HEAD" => ("200 OK", "", ROWS),
        "POST" => (
            "200 OK",
            "",
            "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>",
        ),
        "PUT" => ("400 Bad Request", "", ""),
        _ => ("204 No Content", "", ""),
    };
    write!(
        connection,
        "HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    let pause = match (method, body) {
        ("HEAD", _) => return Ok(()),
        (_, ROWS) if path.contains("stalled") => 30_000,
        (_, ROWS) => 250,
        _ => 0,
    };
    for byte in body.bytes() {
        connection.write_all(&[byte])?;
        std::thread::sleep(Duration::from_millis(pause));
    }
    Ok(())
}

fn run(folder: &Folder, port: u16, arguments: &str) -> Ran {
    let settings = "AWS_ACCESS_KEY_ID=key AWS_SECRET_ACCESS_KEY=secret AWS_TIMEOUT=3s";
    Ran::of(
        folder
            .shell(&format!(
                "AWS_ENDPOINT=http://127.0.0.1:{port} {settings} timejoin {arguments}"
            ))
            .spawn()
            .unwrap(),
    )
}

#[test]
fn a_download_may_outlast_the_timeout_but_not_fall_silent_for_as_long() {
    let ((port, _), folder) = (mock(), Folder::new(&[]));
    let sum = |object: &str| {
        run(
            &folder,
            port,
            &format!("sql --table t=s3://bucket/{object} 'SELECT sum(t) FROM t'"),
        )
    };
    assert_eq!(sum("slow.csv").rows(), ["45"]);
    sum("stalled.csv").fails(1, &["s3://bucket/stalled.csv", "nothing came for 3s"]);
}

#[test]
fn missing_write_access_is_found_before_the_query_runs() {
    let ran = run(
        &Folder::new(&[]),
        mock().0,
        "sql -o s3://bucket/denied.csv 'SELECT 1 / (value - 5) FROM range(9)'",
    );
    ran.fails(1, &["s3://bucket/denied.csv", "access was denied"]);
}

#[test]
fn a_failed_upload_is_aborted_and_leaves_the_late_file_as_it_was() {
    let ((port, calls), folder) = (
        mock(),
        Folder::new(&[("a.csv", "t\n9\n1\n"), ("late.csv", "precious")]),
    );
    run(
        &folder,
        port,
        "window a.csv a.csv --time t --within 1 --lateness 0 --late late.csv -o s3://bucket/out.csv",
    )
    .fails(1, &["s3://bucket/out.csv"]);
    assert_eq!(
        *calls.lock().unwrap(),
        ["POST", "DELETE", "POST", "PUT", "DELETE"]
    );
    assert_eq!(folder.read("late.csv"), "precious");
}
