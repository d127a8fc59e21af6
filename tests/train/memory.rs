//! How much memory files take, and what happens when there is none.

use crate::{allocator, directory, state_of};
use losskit::gan::{Batch, CycleGan, Gan, Pool, Schedule};
use losskit::head::Regression;
use losskit::model::{Activation, Backward, BoxError, Mlp, Network, State};
use losskit::penalty::GradientPenalty;
use losskit::train::{Every, Examples, Loop, read_checkpoint, write_checkpoint};
use losskit::{Labels, View};
use std::{fs, io};

static COLUMN: [[f32; 1]; 1100] = [[0.5]; 1100];

fn thin() -> Mlp<f32> {
    Mlp::builder(1, &[1]).hidden(&[1]).activation(Activation::Tanh).build().unwrap()
}

fn thin_gan() -> crate::Model<f32> {
    Gan::new(thin(), thin()).gradient_penalty(1.0, GradientPenalty::new()).pool(Pool::new(2, 0.5))
}

/// Runs `task` once for each of its large allocations, and refuses that one. Returns their number.
fn refuse_each<S>(start: impl Fn() -> S, task: impl Fn(&mut S) -> Result<(), BoxError>) -> usize {
    let refuses = |&grants: &usize| {
        let mut subject = start();
        let Some(result) = allocator::refusing(grants, || task(&mut subject)) else { return false };
        let error = result.unwrap_err().to_string();
        assert!(error.contains("in memory"), "{error}");
        if grants % 7 == 0 {
            task(&mut subject).unwrap();
        }
        true
    };
    (0..).take_while(refuses).count()
}

#[test]
fn a_checkpoint_is_streamed() {
    let (path, mut state) = (directory("streamed").join("model"), State::new());
    let values: Vec<f32> = (0..500_001).map(|index| index as f32).collect();
    state.put("single", View::vector(&values));
    state.put_integers("integers", &Vec::from_iter(0..40_000));
    let size = 4 * 500_001 + 8 * 40_000;
    let (written, beside_state) = allocator::peak(|| write_checkpoint(&path, &state));
    let (read, with_state) = allocator::peak(|| read_checkpoint(&path));
    assert!(written.is_ok() && read.unwrap() == state);
    assert!(size + beside_state < size * 6 / 5 && with_state < size * 6 / 5, "{beside_state} {with_state}");
}

#[test]
fn a_run_without_memory_ends_with_an_error_and_can_go_on() {
    let (data, path) = ([View::matrix(&COLUMN)], directory("no-memory").join("model"));
    let batch = Batch::new(data[0], &data);
    let fresh_gan = || {
        _ = fs::remove_file(&path);
        thin_gan()
    };
    let resuming = refuse_each(fresh_gan, |gan| {
        for last_step in [1, 2] {
            let training = Loop::new(last_step).checkpoints(&path, Every::steps(1));
            training.run_gan(gan, Schedule::default(), &mut { batch }, |_, _| Ok(()))?;
        }
        Ok(())
    });
    let cycle = refuse_each(
        || CycleGan::new(Gan::new(thin(), thin()), Gan::new(thin(), thin())),
        |gan| Loop::new(1).run_gan(gan, Schedule::sequential(1, 0), &mut { batch }, |_, _| Ok(())).map(drop),
    );
    let examples = Examples::new(&data, Labels::dense(data[0]));
    let supervised = refuse_each(thin, |mlp| {
        Loop::new(1).run(mlp, &Regression::new(1), |_, _, learn| learn(examples), |_, _| Ok(())).map(drop)
    });
    assert!(resuming > 40 && cycle > 30 && supervised == 8, "{resuming} {cycle} {supervised}");
}

#[test]
fn a_batch_without_memory_leaves_the_slots_last_pass() {
    let (mut mlp, small) = (thin(), [View::matrix(&[[1.0]])]);
    mlp.forward(0, &small, true).unwrap();
    let before = mlp.output(0, 0).unwrap().as_slice().to_vec();
    for (slot, grants) in (0..2).flat_map(|slot| (0..5).map(move |grants| (slot, grants))) {
        let error = allocator::refusing(grants, || mlp.forward(slot, &[View::matrix(&COLUMN)], true));
        let message = "value count of the batch: is 1100, expected one that fits in memory";
        assert_eq!(error.unwrap().unwrap_err().to_string(), message);
        assert_eq!(mlp.output(0, 0).unwrap().as_slice(), before);
        assert!(mlp.output(1, 0).is_err());
        mlp.backward(0, Backward::new(&[Some(&[1.0])])).unwrap();
    }
}

#[test]
fn a_state_that_lacks_a_copy_does_not_replace_a_file() {
    let (path, good) = (directory("no-copy").join("model"), state_of(&thin_gan()));
    write_checkpoint(&path, &good).unwrap();
    let mut state = good.clone();
    allocator::refusing(0, || state.put("large", View::matrix(&COLUMN))).unwrap();
    let message = "large: a copy of shape [1100, 1] does not fit in memory";
    assert_eq!(state.get::<f32>("large").unwrap_err().to_string(), message);
    assert_eq!(write_checkpoint(&path, &state).unwrap_err().kind(), io::ErrorKind::OutOfMemory);
    assert_eq!(read_checkpoint(&path).unwrap(), good);

    let wide = Mlp::<f32>::builder(2000, &[1]).build().unwrap();
    assert_eq!(refuse_each(State::new, |state| wide.save("", state)), 2);
}
