//! Trains under WebAssembly. Without WASI there are no files and no clock, and asking for a file
//! must give an error. A failure is a trap.

use losskit::head::Regression;
use losskit::model::{BoxError, Mlp, State};
use losskit::train::{EventWriter, Every, Examples, Loop, Progress, write_checkpoint};
use losskit::{Labels, View};
use std::fs;

fn fit(training: Loop) -> Result<Progress, BoxError> {
    let (x, y) = ([View::matrix(&[[-1.0_f32], [1.0]])], View::matrix(&[[0.5], [-0.5]]));
    let examples = Examples::new(&x, Labels::dense(y));
    let mut mlp = Mlp::builder(1, &[1]).hidden(&[8]).build()?;
    training.run(&mut mlp, &Regression::new(1), |_, _, learn| learn(examples), |_, _| Ok(()))
}

fn main() {
    let unbroken = fit(Loop::new(100)).unwrap();
    assert!(unbroken.step() == 100 && unbroken.get("loss").unwrap() < 1e-3);

    let saving = |steps| Loop::new(steps).checkpoints("/run/model", Every::seconds(60));
    if cfg!(target_os = "wasi") {
        let logging = |steps| saving(steps).summaries("/run/events", Every::seconds(0));
        fit(logging(3)).unwrap();
        assert_eq!(fit(logging(100)).unwrap().get("loss"), unbroken.get("loss"));
        assert_eq!(fs::read_dir("/run/events").unwrap().count(), 2);
    } else {
        assert!(fit(saving(1)).is_err());
        assert!(fit(Loop::new(1).summaries("/run/events", Every::seconds(0))).is_err());
        assert!(EventWriter::create("", 1).is_err() && write_checkpoint("model", &State::new()).is_err());
    }
}
