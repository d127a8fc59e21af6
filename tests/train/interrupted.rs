//! A write that fails, or is killed, part of the way through. The test runs itself again under a
//! limit on file size: at the limit the kernel kills it or, if that signal is ignored, fails the
//! write as a full disk does.

use crate::directory;
use losskit::View;
use losskit::model::State;
use losskit::train::{EventWriter, read_checkpoint, write_checkpoint};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const CHILD_DIRECTORY: &str = "LOSSKIT_INTERRUPTED_DIRECTORY";

fn state(len: usize) -> State {
    let mut state = State::new();
    state.put("values", View::vector(&vec![1.0_f32; len]));
    state
}

fn write_past_the_limit(directory: &Path) {
    let error = write_checkpoint(directory.join("model"), &state(10_000)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::FileTooLarge);

    let mut events = EventWriter::create(directory.join("events"), 1).unwrap();
    let length = |events: &EventWriter| fs::metadata(events.path()).unwrap().len();
    let before = length(&events);
    events.scalars(1, [("x".repeat(40_000).as_str(), 1.0)]).unwrap_err();
    assert_eq!(length(&events), before);
    events.scalars(2, [("loss", 1.0)]).unwrap();
    assert_eq!(crate::events::records(events.path()).len(), 3);
}

#[test]
fn the_last_good_file_survives() {
    if let Some(directory) = env::var_os(CHILD_DIRECTORY) {
        return write_past_the_limit(Path::new(&directory));
    }
    let directory = directory("interrupted");
    let (path, partial) = (directory.join("model"), directory.join("model.partial"));
    write_checkpoint(&path, &state(3)).unwrap();
    let child = |prelude: &str| {
        let script = format!(r#"{prelude} ulimit -c 0; ulimit -f 8; exec "$0" the_last_good_file_survives"#);
        let mut command = Command::new("sh");
        command.args(["-c", &script]).arg(env::current_exe().unwrap()).env(CHILD_DIRECTORY, &directory);
        command.output().unwrap()
    };

    let killed = child("");
    assert!(killed.status.signal().is_some(), "{killed:?}");
    assert!(fs::metadata(&partial).unwrap().len() > 0);
    assert_eq!(read_checkpoint(&path).unwrap(), state(3));

    let refused = child("trap '' XFSZ;");
    assert!(refused.status.success(), "{refused:?}");
    assert!(!partial.exists());
    assert_eq!(read_checkpoint(&path).unwrap(), state(3));
}
