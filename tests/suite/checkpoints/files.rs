//! A folder's files are known by their content, and are read once they are complete.

use crate::process::Folder;

const JOB: &str =
    "window logs b.csv --time t --within 0 --a-sorted --how semi --checkpoint state -o out.csv";

/// The rows of A that the job has joined, in their order. A row is written once a later one has been read.
/// `log NAME T…` writes a file, and `old` backdates files.
#[track_caller]
fn joined(lines: &str) -> String {
    let folder = Folder::new(&[("b.csv", &format!("t\n{}", "1\n2\n3\n4\n5\n6\n".repeat(2)))]);
    let helpers = "mkdir logs; log() { local name=$1; shift; printf '%s\\n' t \"$@\" > logs/$name; }; old() { touch -d '1 hour ago' \"$@\"; }";
    folder
        .with_job(JOB, &format!("{helpers}\n{lines}\njob --finish"))
        .ok();
    Vec::from_iter(folder.read("out.csv").lines().skip(1)).join(" ")
}

#[test]
fn files_may_come_under_any_name_and_any_may_grow() {
    assert_eq!(
        joined(
            "log m 1; job; log a 3; log z 2; job; echo 4 >> logs/z; echo 5 >> logs/m; log 0 6; job"
        ),
        "1 2 3 4 5 6"
    );
}

#[test]
fn files_may_be_renamed_copied_compressed_and_deleted() {
    let lines = "log a 1; log b 2; log c 3; job
                 mkdir logs/done; mv logs/a logs/done/x; gzip logs/b; echo 4 >> logs/c; job
                 cp -r logs copy; rm -r logs; mv copy logs; job
                 rm -r logs/*; job; log a 5; job";
    assert_eq!(joined(lines), "1 2 3 4 5");
}

#[test]
fn two_files_with_the_same_rows_are_two() {
    assert_eq!(joined("log one 1; job; log two 1; job"), "1 1");
}

#[test]
fn a_new_file_waits_for_one_that_is_being_written() {
    for (half, whole) in [
        ("log 2.csv.part 2", "mv logs/2.csv.part logs/2.csv"),
        ("printf 2 >> logs/1.csv", "echo >> logs/1.csv"),
        (
            "printf 't\\n2\\n' | gzip > all; head -c 12 all > logs/2.csv.gz",
            "mv all logs/2.csv.gz",
        ),
        (
            "printf 't\\n2\\n' | gzip > all; head -c -4 all > logs/2.csv.gz",
            "mv all logs/2.csv.gz",
        ),
    ] {
        let lines = format!(
            "log 1.csv 1; job; {half}; log 3.csv 3 4; job; test $(grep -c 3 out.csv) = 0; {whole}; job; grep -q 3 out.csv"
        );
        assert_eq!(joined(&lines), "1 2 3 4", "{half}");
    }
}

#[test]
fn a_last_line_without_a_line_break_counts_once_the_writer_has_moved_on() {
    let lines =
        "printf 't\\n1\\n2\\n3' > logs/1.csv; old logs/1.csv; job; test $(grep -c 2 out.csv) = 0
                 log 2.csv 4; job; grep -q 3 out.csv";
    assert_eq!(joined(lines), "1 2 3 4");
}

#[test]
fn a_file_that_was_given_up_holds_nothing_back() {
    assert_eq!(
        joined(
            "log 1.csv 1; log 2.tmp 2; old logs/2.tmp; log 3.csv 3 4; job 2> told; grep -q 3 out.csv; grep -q 'warning: logs/2.tmp' told"
        ),
        "1 3 4"
    );
}

#[test]
fn a_file_that_has_not_changed_is_not_opened() {
    let folder = Folder::new(&[("b.csv", "t\n2\n"), ("logs/1.csv", "t\n1\n")]);
    folder.with_job(JOB, "sleep 0.1; job").ok();
    // With a wrong checksum in the checkpoint, a job that opened the file would not know it.
    let mut envelope: serde_json::Value = serde_json::from_str(&folder.manifest()).unwrap();
    envelope["checkpoint"]["inputs"]["a"]["position"]["files"]["files"]["1.csv"]["content"]["checksum"] =
        0.into();
    let mut crc = flate2::Crc::new();
    crc.update(envelope["checkpoint"].to_string().as_bytes());
    envelope["checksum"] = crc.sum().into();
    folder.write("state/checkpoint.json", envelope.to_string());
    folder.write("logs/2.csv", "t\n2\n");
    folder.run(JOB).ok();
    folder
        .with_job(JOB, "touch logs/1.csv; job")
        .fails(1, &["1.csv", "its content has changed"]);
}
