//! Several writers on one path, and what a write keeps of the file that it replaces.

use crate::{directory, gan, state_of, train};
use losskit::model::State;
use losskit::train::{Every, Loop, read_checkpoint, write_checkpoint};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io, thread};

fn state(value: u64) -> State {
    let mut state = State::new();
    state.put_integers("values", &[value; 2000]);
    state
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn writers_take_turns_and_the_file_is_always_whole() {
    let directory = directory("writers");
    let path = &directory.join("model");
    thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for _ in 0..15 {
                    write_checkpoint(path, &state(writer)).unwrap();
                    let read = read_checkpoint(path).unwrap();
                    assert!((0..4).any(|writer| read == state(writer)));
                }
            });
        }
    });
    assert_eq!(names(&directory), ["model"]);
}

#[test]
fn links_and_the_mode_are_kept() {
    let directory = directory("links");
    let (link, file) = (directory.join("latest"), directory.join("store/model"));
    symlink("second", &link).unwrap();
    symlink("store/model", directory.join("second")).unwrap();
    write_checkpoint(&link, &state(0)).unwrap();
    for mode in [0o600, 0o666, 0o440] {
        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        write_checkpoint(&link, &state(mode.into())).unwrap();
        assert_eq!(read_checkpoint(&file).unwrap(), state(mode.into()));
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o7777, mode);
    }
    assert!(link.is_symlink() && directory.join("second").is_symlink());
    assert_eq!(names(&directory.join("store")), ["model"]);

    symlink("circle", directory.join("circle")).unwrap();
    assert!(Command::new("mkfifo").arg(directory.join("pipe")).status().unwrap().success());
    for (name, message) in [("circle", "more than 40 symbolic links"), ("pipe", "is not a regular file")] {
        let error = write_checkpoint(directory.join(name), &state(0)).unwrap_err().to_string();
        assert!(error.ends_with(message), "{error}");
    }
}

#[test]
fn a_second_loop_is_refused_while_the_first_runs() {
    let directory = directory("in-use");
    let (path, link) = (directory.join("model"), directory.join("link"));
    symlink("model", &link).unwrap();
    let training = |path: &Path, steps| Loop::new(steps).checkpoints(path, Every::steps(1));
    let first = train(&training(&path, 2), &mut gan::<f32>(1, 2), |_| {
        for path in [&path, &link] {
            let mut second = gan::<f32>(2, 2);
            let error = train(&training(path, 9), &mut second, |_| panic!("it must not step")).unwrap_err();
            assert_eq!(error.to_string(), format!("{}: is in use by another training loop", path.display()));
            assert_eq!(error.downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::ResourceBusy);
            assert_eq!(state_of(&second), state_of(&gan::<f32>(2, 2)));
        }
        // The hook itself may write there.
        Ok(write_checkpoint(&path, &read_checkpoint(&path)?)?)
    });
    assert_eq!(first.unwrap().step(), 2);
    assert_eq!(train(&training(&link, 3), &mut gan::<f32>(2, 2), |_| Ok(())).unwrap().step(), 3);
    assert_eq!(names(&directory), ["link", "model"]);

    // Where no lock can be made, a finished run is still read.
    fs::create_dir(directory.join("model.run-lock")).unwrap();
    assert_eq!(train(&training(&path, 3), &mut gan::<f32>(2, 2), |_| Ok(())).unwrap().step(), 3);
    assert!(train(&training(&path, 4), &mut gan::<f32>(2, 2), |_| panic!("it must not step")).is_err());
}

/// The test runs itself again, and that process ends in its second step without cleaning up.
#[test]
fn dead_runs_leave_one_file_and_no_lock() {
    const CHILD_PATH: &str = "LOSSKIT_DYING_CHECKPOINT";
    let training = |path: &Path| Loop::new(3).checkpoints(path, Every::steps(1));
    if let Some(path) = env::var_os(CHILD_PATH) {
        _ = train(&training(Path::new(&path)), &mut gan::<f32>(1, 2), |progress| match progress.step() {
            2 => std::process::exit(42),
            _ => Ok(()),
        });
        return;
    }
    let directory = directory("dead");
    let path = directory.join("model");
    for _ in 0..2 {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("dead_runs_leave_one_file_and_no_lock").env(CHILD_PATH, &path);
        assert_eq!(child.output().unwrap().status.code(), Some(42));
        assert_eq!(names(&directory), ["model", "model.run-lock"]);
    }
    assert_eq!(train(&training(&path), &mut gan::<f32>(1, 2), |_| Ok(())).unwrap().step(), 3);
    assert_eq!(names(&directory), ["model"]);
}
