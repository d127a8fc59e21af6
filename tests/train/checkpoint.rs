use crate::{directory, gan, state_of, train};
use losskit::gan::Game;
use losskit::model::{Activation, Mlp, State};
use losskit::train::{Every, Examples, Loop, read_checkpoint, write_checkpoint};
use losskit::{Labels, View, head::Classifier};
use std::path::Path;
use std::{fs, io};

/// `gan::<f32>(1, 2)` after three steps, as the first release wrote it. Never regenerate it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/train/version-1.safetensors");

fn every_type() -> State {
    let mut state = State::new();
    state.put("layer/kernel", View::matrix(&[[1.5_f32, -0.0, 1e-45], [f32::MAX, f32::INFINITY, 0.1]]));
    state.put("précis \"x\"", View::new(&[0.1_f64], &[]).unwrap());
    state.put("empty", View::<f32>::new(&[], &[0, 3]).unwrap());
    state.put_integers("counters", &[0, u64::MAX]);
    state
}

fn refusal(path: &Path, bytes: &[u8]) -> String {
    fs::write(path, bytes).unwrap();
    let error = read_checkpoint(path).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
    error.to_string().strip_prefix(&format!("{}: ", path.display())).unwrap().to_owned()
}

/// `tools/check_training_files.py` reads the file that this leaves.
#[test]
fn every_type_and_shape_comes_back() {
    let path = directory("interchange-checkpoint").join("types.safetensors");
    write_checkpoint(&path, &every_type()).unwrap();
    assert_eq!(format!("{:?}", read_checkpoint(&path).unwrap()), format!("{:?}", every_type()));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_version_1_file_still_resumes() {
    let path = directory("version-1").join("model");
    fs::copy(VERSION_1, &path).unwrap();
    let (mut resumed, mut fresh) = (gan::<f32>(9, 2), gan::<f32>(1, 2));
    let last = train(&Loop::new(4).checkpoints(&path, Every::steps(1)), &mut resumed, |progress| {
        assert_eq!(progress.step(), 4);
        Ok(())
    });
    let expected = train(&Loop::new(4), &mut fresh, |_| Ok(())).unwrap();
    assert_eq!(expected.terms().count(), last.as_ref().unwrap().terms().count());
    // The file may come from another CPU, so only the error bound holds.
    for (name, value) in last.unwrap().terms() {
        assert!((value - expected.get(name).unwrap()).abs() < 1e-5, "{name}");
    }
    let (resumed, fresh) = (state_of(&resumed), state_of(&fresh));
    for name in fresh.names() {
        match fresh.get::<f32>(name) {
            Ok(tensor) => {
                let pairs = tensor.as_slice().iter().zip(resumed.get::<f32>(name).unwrap().as_slice());
                assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-5), "{name}");
            }
            Err(_) => assert_eq!(fresh.integers(name).unwrap(), resumed.integers(name).unwrap()),
        }
    }
}

#[test]
fn what_version_1_wrote_is_written_again_byte_for_byte() {
    let path = directory("rewritten").join("model");
    write_checkpoint(&path, &read_checkpoint(VERSION_1).unwrap()).unwrap();
    assert_eq!(fs::read(path).unwrap(), fs::read(VERSION_1).unwrap());
}

#[test]
fn a_file_without_a_slope_goes_on_and_then_has_one() {
    let path = directory("slope").join("model");
    fs::write(&path, include_bytes!("version-1-leaky.safetensors")).unwrap();
    let resume = |slope, last_step| {
        let builder = Mlp::<f32>::builder(2, &[1]).hidden(&[8]).activation(Activation::LeakyRelu(slope));
        let (mut mlp, inputs) = (builder.build().unwrap(), [View::matrix(&[[1.0, -1.0]])]);
        Loop::new(last_step).checkpoints(&path, Every::steps(1)).run(
            &mut mlp,
            &Classifier::new(2),
            |step, _, learn| {
                assert_eq!(step, last_step);
                learn(Examples::new(&inputs, Labels::classes(&[1])))
            },
            |_, _| Ok(()),
        )
    };
    assert_eq!(resume(0.1, 9).unwrap().step(), 9);
    let error = resume(0.9, 10).unwrap_err().to_string();
    assert!(error.ends_with("does not fit this model: model/leaky_slope: is 0.1, expected 0.9"), "{error}");
}

#[test]
fn a_discriminator_is_not_restored_under_other_conditioning() {
    let saved = state_of(&gan::<f32>(1, 2).conditional(&[1, 2]));
    let restore = |inputs: &[usize], state| gan::<f32>(2, 2).conditional(inputs).restore("model/", state);
    let error = restore(&[2, 1], &saved).unwrap_err().to_string();
    assert_eq!(error, "model/gan/conditional: is [1, 2], expected [2, 1]");
    restore(&[1, 2], &saved).unwrap();
    restore(&[], &saved).unwrap();
    restore(&[2, 1], &read_checkpoint(VERSION_1).unwrap()).unwrap();
}

#[test]
fn every_truncation_and_every_flipped_byte_is_refused() {
    let path = directory("damage").join("model");
    write_checkpoint(&path, &every_type()).unwrap();
    let good = fs::read(&path).unwrap();
    for position in 0..good.len() {
        assert!(refusal(&path, &good[..position]).starts_with("is truncated"));
        let mut bytes = good.clone();
        bytes[position] ^= 1 << (position % 8);
        refusal(&path, &bytes);
    }
    assert_eq!(refusal(&path, &[&good[..], b"abc"].concat()), "is damaged: 3 bytes follow its last tensor");
}

#[test]
fn foreign_files_and_absurd_sizes_are_named() {
    let path = directory("foreign").join("model");
    let file = |header: &str, data: usize| {
        [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &vec![0; data]].concat()
    };
    let ours = |dtype: &str, shape: &str, end: u64, data| {
        let tensor = format!(r#""x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}"#);
        file(&format!(r#"{{"__metadata__":{{"losskit.checkpoint":"1"}},{tensor}}}"#), data)
    };
    let mut cases = vec![
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec(), "is not a safetensors file"),
        (file(r#"{"__metadata__":{"format":"pt"}}"#, 0), "is not a losskit checkpoint"),
        (
            file(r#"{"__metadata__":{"losskit.checkpoint":"2"}}"#, 0),
            "has format version 2, and this release reads 1",
        ),
        (
            [&u64::MAX.to_le_bytes()[..], b"{}"].concat(),
            "declares a header of 18446744073709551615 bytes, above the limit of 16777216",
        ),
        (ours("F32", "[100000000]", 400_000_000, 4), "is truncated"),
        (ours("F32", "[4294967296,4294967296]", 4, 4), "has a damaged header"),
        (ours("F32", "[1,1,1,1,1,1,1]", 4, 4), "x: rank: is 7"),
        (ours("F16", "[2]", 4, 4), "x: holds F16, expected F32, F64 or U64"),
        (ours("F32", "[1]", 4, 4), "__checksum__: is missing"),
    ];
    if cfg!(target_pointer_width = "64") {
        let message = "declares tensors of 4000000000000 bytes, above the limit of 4294967296";
        cases.push((ours("F32", "[1000000000000]", 4_000_000_000_000, 4), message));
    }
    for (bytes, message) in cases {
        let error = refusal(&path, &bytes);
        assert!(error.starts_with(message), "{error}");
    }
}

/// The files are sparse and as long as they claim, so that only the limits can refuse them.
#[test]
#[cfg(all(unix, target_pointer_width = "64"))]
fn a_file_above_a_limit_is_refused_within_16_kib_of_memory() {
    let path = directory("limits").join("model");
    let data = (4_u64 << 30) + 4;
    let tensor = format!(r#""x":{{"dtype":"F32","shape":[{}],"data_offsets":[0,{data}]}}"#, data / 4);
    let header = format!(r#"{{"__metadata__":{{"losskit.checkpoint":"1"}},{tensor}}}"#);
    for (header_size, data, message) in [
        (header.len() as u64, data, "tensors of 4294967300 bytes, above the limit of 4294967296"),
        ((16 << 20) + 1, 0, "a header of 16777217 bytes, above the limit of 16777216"),
    ] {
        fs::write(&path, [&header_size.to_le_bytes(), header.as_bytes()].concat()).unwrap();
        fs::File::options().write(true).open(&path).unwrap().set_len(8 + header_size + data).unwrap();
        let (result, peak) = crate::allocator::peak(|| read_checkpoint(&path));
        let error = result.unwrap_err();
        fs::remove_file(&path).unwrap();
        assert!(error.to_string().ends_with(message) && peak < 16 << 10, "{error}, {peak}");
    }
}

#[test]
fn reserved_names_are_refused() {
    let path = directory("reserved").join("model");
    for name in ["__metadata__", "__checksum__"] {
        let mut state = State::new();
        state.put_integers(name, &[1]);
        assert!(write_checkpoint(&path, &state).unwrap_err().to_string().ends_with("is reserved"));
        assert!(!path.exists());
    }
}

#[test]
fn a_file_that_does_not_fit_changes_neither_model_nor_file() {
    let path = directory("mismatch").join("model");
    let good = read_checkpoint(VERSION_1).unwrap();
    let with = |name, values: &[f32]| {
        let mut state = good.clone();
        state.put(name, View::vector(values));
        state
    };
    // Both are found out after the generator has been restored.
    let cases = [
        (
            with("model/discriminator/1/bias", &[0.0; 2]),
            "model/discriminator/1/bias: shape is [2], expected [1]",
        ),
        (with("model/generator/2/bias", &[0.0]), "model/generator/2/bias: has no place in it"),
        (every_type(), "step: is missing"),
    ];
    let training = Loop::new(9).checkpoints(&path, Every::steps(1));
    for (state, message) in cases {
        write_checkpoint(&path, &state).unwrap();
        let (mut model, bytes) = (gan::<f32>(5, 2), fs::read(&path).unwrap());
        let error = train(&training, &mut model, |_| Ok(())).unwrap_err().to_string();
        assert_eq!(error, format!("{}: does not fit this model: {message}", path.display()));
        assert_eq!((state_of(&model), fs::read(&path).unwrap()), (state_of(&gan::<f32>(5, 2)), bytes));
    }

    fs::copy(VERSION_1, &path).unwrap();
    let error = train(&training, &mut gan::<f64>(5, 2), |_| Ok(())).unwrap_err().to_string();
    assert!(error.ends_with("holds f32, expected f64"), "{error}");
    fs::write(&path, "notes, not a checkpoint").unwrap();
    assert!(train(&training, &mut gan::<f32>(5, 2), |_| Ok(())).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "notes, not a checkpoint");
}
