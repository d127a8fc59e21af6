use crate::{directory, gan, train};
use losskit::train::{EventWriter, Every, Loop, Progress};
use std::fs;
use std::path::Path;

/// Each event of a file, without its time.
pub(crate) fn records(path: &Path) -> Vec<Vec<u8>> {
    let bytes = fs::read(path).unwrap();
    let (mut rest, mut records) = (&bytes[..], Vec::new());
    while let Some(&length) = rest.first_chunk() {
        let end = 12 + u64::from_le_bytes(length) as usize;
        records.push(rest[12 + 9..end].to_vec());
        rest = &rest[end + 4..];
    }
    records
}

#[test]
fn events_are_laid_out_as_tensorflows() {
    let mut events = EventWriter::create(directory("events"), 300).unwrap();
    events.scalars(300, [("a", 1.0)]).unwrap();
    assert!(events.scalars(u64::MAX, [("a", 1.0)]).is_err());
    let expected: [&[u8]; 3] = [
        b"\x10\x00\x1a\x0dbrain.Event:2",
        b"\x10\xac\x02\x3a\x02\x08\x01",
        b"\x10\xac\x02\x2a\x0a\x0a\x08\x0a\x01a\x15\x00\x00\x80\x3f",
    ];
    assert_eq!(records(events.path()), expected);
}

/// `tools/check_training_files.py` reads the files that this leaves.
#[test]
fn a_resumed_run_logs_its_repeated_steps_to_a_later_file() {
    let directory = directory("interchange-run");
    let training = Loop::new(9)
        .checkpoints(directory.join("model.safetensors"), Every::steps(4))
        .summaries(directory.join("events"), Every::steps(2));
    let long_name = "é".repeat(100);
    let run = |attempt: f64, fails_at: u64| {
        train(&training, &mut gan::<f32>(1, 2), |progress: &mut Progress| {
            progress.record(&long_name, attempt + progress.step() as f64 / 16.0);
            if progress.step() == fails_at { Err("power cut".into()) } else { Ok(()) }
        })
    };
    run(1.0, 7).unwrap_err();
    let last = run(2.0, 0).unwrap();
    let terms: serde_json::Map<_, _> =
        last.terms().map(|(name, value)| (name.into(), value.into())).collect();
    fs::write(directory.join("last.json"), serde_json::to_string(&terms).unwrap()).unwrap();

    let mut files: Vec<_> =
        fs::read_dir(directory.join("events")).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let steps: Vec<Vec<u8>> =
        files.iter().map(|file| records(file).iter().map(|event| event[1]).collect()).collect();
    assert_eq!(steps, [&[0, 1, 2, 4, 6][..], &[0, 5, 5, 6, 8, 9]]);
}

/// `tools/check_training_files.py` shows these files to TensorBoard's server, one after the other.
#[test]
fn a_resumed_run_blanks_the_tags_that_have_later_points() {
    let directory = directory("interchange-stale");
    let mut first = EventWriter::create(&directory, 1).unwrap();
    first.scalars(2, [("loss", 1.0), ("early", 1.0), ("rare", 1.0)]).unwrap();
    first.scalars(5, [("loss", 1.0), ("rare", 1.0)]).unwrap();
    first.scalars(300, [("loss", 1.0), ("late", 1.0)]).unwrap();
    // The run was killed in the middle of a record.
    let bytes = [fs::read(first.path()).unwrap(), fs::read(first.path()).unwrap()[..20].to_vec()].concat();
    fs::write(first.path(), &bytes).unwrap();

    let mut second = EventWriter::create(&directory, 5).unwrap();
    second.scalars(6, [("loss", 2.0)]).unwrap();
    let blank =
        |tag: &[u8]| [b"\x0a\x17\x0a\x04", tag, b"\x1a\x00\x4a\x0d\x0a\x09\x0a\x07scalars\x20\x01"].concat();
    let blanks = [b"\x10\x05\x2a\x4b".to_vec(), blank(b"late"), blank(b"loss"), blank(b"rare")].concat();
    assert_eq!(records(second.path())[1], blanks);
    assert_eq!(fs::read(first.path()).unwrap(), bytes);
}

#[test]
fn a_damaged_earlier_file_does_not_stop_a_run() {
    let mut first = EventWriter::create(directory("damaged-events"), 1).unwrap();
    first.scalars(5, [("loss", 1.0)]).unwrap();
    let good = fs::read(first.path()).unwrap();
    for position in 0..good.len() {
        let mut bytes = good.clone();
        bytes[position] ^= 0x80;
        fs::write(first.path(), bytes).unwrap();
        let second = EventWriter::create(first.path().parent().unwrap(), 5).unwrap();
        let written = records(second.path());
        // Either the point is still read, and blanked under its own name, or it is lost.
        assert!(written.len() == 2 || written[1].windows(4).any(|tag| tag == b"loss"));
        fs::remove_file(second.path()).unwrap();
    }
}
