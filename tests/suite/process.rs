//! Running the command.

use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::support::deadline::STALLED;
use crate::support::files::Files;

pub const BINARY: &str = env!("CARGO_BIN_EXE_timejoin");
pub const FLIGHTS: &str = "data/flights/jfk.csv data/flights/lga.csv --key dest --time scheduled";

pub fn signal(process: u32, name: &str) {
    assert!(
        Command::new("bash")
            .args(["-c", &format!("kill -{name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let (id, (sender, ended)) = (child.id(), std::sync::mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let output = ended.recv_timeout(STALLED).unwrap_or_else(|_| {
            signal(id, "KILL");
            panic!("the command has not ended")
        });
        let [out, err] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self {
            status: output.status.code(),
            bytes: output.stdout,
            out,
            err,
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    /// The lines after the header.
    #[track_caller]
    pub fn rows(self) -> Vec<String> {
        self.ok().out.lines().skip(1).map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) {
        assert!(
            self.status == Some(status) && words.iter().all(|word| self.err.contains(word)),
            "{:?}: {}",
            self.status,
            self.err
        );
        assert!(!self.err.contains("internal failure"), "{}", self.err);
    }
}

/// A folder to run in, with the project's `data` in it.
pub struct Folder(Files);

impl Deref for Folder {
    type Target = Files;

    fn deref(&self) -> &Files {
        &self.0
    }
}

impl Folder {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(Files::new(files));
        std::os::unix::fs::symlink(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("data"),
            folder.path().join("data"),
        )
        .unwrap();

        folder
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// A shell line, with the command on the path. No cloud setting of the machine reaches it.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(["-e", "-o", "pipefail", "-c", line])
            .current_dir(self.path())
            .env_clear()
            .env("PATH", path);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.shell(&format!("exec timejoin {arguments}"))
            .spawn()
            .unwrap()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.start(arguments))
    }

    pub fn feed(&self, arguments: &str, input: &str) -> Ran {
        let mut child = self.start(arguments);
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        Ran::of(child)
    }
}
