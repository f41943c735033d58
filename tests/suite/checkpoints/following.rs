//! `--follow`, with and without a checkpoint.

use crate::process::{Folder, Ran, signal};
use crate::support::deadline::wait_until;

fn wait_for(folder: &Folder, text: &str) {
    wait_until(text, || {
        std::fs::read_to_string(folder.path().join("out.jsonl")).is_ok_and(|all| all.contains(text))
    });
}

#[test]
fn pairs_leave_as_files_appear_grow_widen_and_are_rotated() {
    for saving in ["", "--checkpoint state --checkpoint-every 1h"] {
        let folder = Folder::new(&[("b/.keep", "")]);
        let child = folder.start(&format!("window a.jsonl b --key key --time t --within 0 --sorted --follow -o out.jsonl --bad-rows bad.jsonl {saving}"));
        let a = |line: &str| folder.append("a.jsonl", line);
        a("{\"key\":1,\"t\":1}\ntorn\n{\"key\":2,\"t\":2}\n");
        folder.write("b/x.csv", "key,t\n1,1\n");
        wait_for(&folder, r#"{"key":1,"tA":1,"tB":1}"#);

        a("{\"key\":\"007\",\"t\":3,");
        folder.write("b/day=2/a.csv", "key,t\n2,2\n007,3\n");
        a("\"new\":true}\n");
        std::fs::rename(
            folder.path().join("a.jsonl"),
            folder.path().join("a.jsonl.1"),
        )
        .unwrap();
        a("{\"key\":\"x\",\"t\":3.5}\n");
        wait_for(&folder, r#"{"key":"007","tA":3,"new":true,"tB":3,"day":2}"#);

        signal(child.id(), "INT");
        let ran = Ran::of(child).ok();
        assert!(
            ran.err.contains(
                "3 pairs\nA (a.jsonl): 5 rows, 3 matched, 0 unmatched, 1 invalid, 1 still waiting"
            ),
            "{}",
            ran.err
        );
        assert_eq!(
            (
                folder.read("out.jsonl").lines().count(),
                folder.read("bad.jsonl").lines().count()
            ),
            (3, 1)
        );
    }
}

#[test]
fn a_silent_file_can_fall_idle() {
    let folder = Folder::new(&[("a.csv", "t\n5\n6\n"), ("b.csv", "t\n1\n")]);
    let child = folder
        .start("temporal a.csv b.csv --time t --sorted --follow --idle-timeout 50ms -o out.jsonl");
    wait_for(&folder, r#"{"tA":6,"tB":1}"#);
    signal(child.id(), "TERM");
    Ran::of(child).ok();
}

#[test]
fn what_cannot_be_followed_is_refused_by_name() {
    let folder = Folder::new(&[("a.csv", "t\n1\n")]);
    for (flags, words) in [
        ("", "--sorted or --lateness"),
        ("--order stream", "needs time order"),
        ("--sorted --checkpoint state --finish", "--finish"),
        (
            "--sorted --cluster df://127.0.0.1:1",
            "--follow clashes with --cluster",
        ),
        ("--sorted --newest-first", "--newest-first"),
    ] {
        folder
            .run(&format!(
                "window a.csv a.csv --time t --within 0 --follow {flags}"
            ))
            .fails(2, &[words]);
    }
}
