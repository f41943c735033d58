//! The server for metrics, on a live pipe.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::process::{Folder, Ran};
use crate::support::deadline::{Lines, wait_until};

const JOIN: &str = "window - data/tiny/b.csv --time t --within 0 --a-sorted";

fn get(address: &str, path: &str) -> String {
    let (mut socket, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(socket, "GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_live_run_serves_its_counts_at_the_one_address_until_it_ends() {
    let folder = Folder::new(&[]);
    let mut child = folder.start(&format!("{JOIN} --metrics 127.0.0.1:0"));
    let (mut told, mut input) = (Lines::of(child.stderr.take()), child.stdin.take().unwrap());
    let note = told.next().unwrap();
    let address = note.split('/').nth(2).unwrap();
    let _idle = TcpStream::connect(address).unwrap();
    assert!(get(address, "/metrics").starts_with("HTTP/1.1 200"));
    assert!(get(address, "/other").starts_with("HTTP/1.1 404"));
    assert!(TcpStream::connect(address.replace("127.0.0.1", "127.0.0.2")).is_err());

    input.write_all(b"t\n7\n99\n").unwrap();
    let wanted = [
        "timejoin_pairs_total{join=\"1\"} 1\n",
        "timejoin_rows_total{join=\"1\",side=\"A\",status=\"matched\"} 1\n",
        "timejoin_watermark{join=\"1\",side=\"A\"} 99",
    ];
    wait_until("the pair is counted", || {
        let text = get(address, "/metrics");
        wanted.iter().all(|line| text.contains(line))
    });
    drop(input);
    Ran::of(child).ok();
}

#[test]
fn an_address_that_cannot_be_used_is_refused() {
    let (folder, taken) = (Folder::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = |flags: &str| folder.run(&format!("{JOIN} --metrics {flags}"));
    run("9464").fails(2, &["--metrics", "HOST:PORT"]);
    run(":9464").fails(2, &["--metrics", "HOST:PORT"]);
    run(&taken.local_addr().unwrap().to_string()).fails(1, &["cannot serve the metrics"]);
    run("127.0.0.1:0 --cluster df://127.0.0.1:1").fails(2, &["--metrics clashes with --cluster"]);
}
