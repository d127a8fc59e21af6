//! Networks from a file alone.

use crate::directory;
use losskit::model::{Activation, Backward, Mlp, Network, Optimizer, State};
use losskit::train::{read_checkpoint, write_checkpoint};
use losskit::{Real, View};
use serde_json::{Value, from_value};
use std::{fs, io};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/train");

fn output<T: Real>(mlp: &mut Mlp<T>, x: &[T], port: usize) -> Vec<T> {
    mlp.forward(0, &[View::new(x, &[2, x.len() / 2]).unwrap()], false).unwrap();
    mlp.output(0, port).unwrap().as_slice().to_vec()
}

fn saved(mlp: &Mlp<f32>) -> State {
    let mut state = State::new();
    mlp.save("model/", &mut state).unwrap();
    state
}

#[track_caller]
fn refused<T: Real>(outcome: io::Result<Mlp<T>>, expected: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == io::ErrorKind::InvalidData && error.to_string().contains(expected), "{error}");
}

#[test]
fn a_loaded_network_is_the_same_function_and_trains_on() {
    let (path, x) = (directory("load").join("model"), [0.5, -1.0, 2.0, -0.25]);
    for (activation, hidden) in
        [(Activation::Relu, &[][..]), (Activation::LeakyRelu(0.3), &[5, 3]), (Activation::Tanh, &[2])]
    {
        let builder = Mlp::builder(2, &[1, 3]).hidden(hidden).activation(activation).seed(4);
        let mut trained = builder.optimizer(Optimizer::adam(0.125)).build().unwrap();
        write_checkpoint(&path, &saved(&trained)).unwrap();
        let mut loaded = Mlp::from_checkpoint(&path, "model/").unwrap();
        assert_eq!(output(&mut loaded, &x, 1), output(&mut trained, &x, 1));

        loaded.set_optimizer(Optimizer::adam(0.125)).unwrap();
        assert!(loaded.set_optimizer(Optimizer::sgd(f32::NAN)).is_err());
        for mlp in [&mut loaded, &mut trained] {
            mlp.backward(0, Backward::new(&[Some(&[1.0, -2.0])])).unwrap();
            mlp.update().unwrap();
        }
        assert_eq!(output(&mut loaded, &x, 0), output(&mut trained, &x, 0));
    }
}

#[test]
fn the_first_releases_files_load_or_say_why_not() {
    let (gan, name) = (format!("{FOLDER}/version-1.safetensors"), "model/generator/1/kernel");
    let generator = Mlp::<f32>::from_checkpoint(&gan, "model/generator/").unwrap();
    assert_eq!(generator.parameter("1/kernel"), read_checkpoint(&gan).unwrap().get(name).ok());
    refused(
        Mlp::<f32>::from_checkpoint(&gan, "model/"),
        r#"are ["model/discriminator/", "model/generator/"]"#,
    );
    refused(Mlp::<f64>::from_checkpoint(&gan, "model/generator/"), "holds f32, expected f64");
    refused(
        Mlp::<f32>::from_checkpoint(format!("{FOLDER}/version-1-leaky.safetensors"), "model/"),
        "leaky_slope: is missing",
    );
    refused(Mlp::<f32>::from_checkpoint(format!("{FOLDER}/pytorch.safetensors"), ""), "Mlp::from_pytorch");
}

#[test]
fn weights_that_do_not_fit_together_are_refused() {
    let (path, mlp) =
        (directory("misfit").join("model"), Mlp::builder(2, &[1]).hidden(&[2]).build().unwrap());
    let check = |change: &dyn Fn(&mut State), expected| {
        let mut state = saved(&mlp);
        change(&mut state);
        write_checkpoint(&path, &state).unwrap();
        refused(Mlp::<f32>::from_checkpoint(&path, "model/"), expected);
    };
    check(&|state| state.put_integers("model/layout", &[3, 1]), "a known activation");
    check(&|state| state.put_integers("model/layout", &[0, u64::MAX, 2]), "do not add up to the 1 outputs");
    check(
        &|state| state.put("model/1/kernel", View::matrix(&[[1.0_f32]])),
        "shape is [1, 1], expected [2, 1]",
    );
    check(&|state| state.put("model/0/bias", View::vector(&[0.0, f32::NAN])), "model/0/bias: ");
}

/// `tools/pytorch_layers.py` wrote both files.
#[test]
fn imported_layers_compute_what_pytorch_does() {
    let path = format!("{FOLDER}/pytorch.safetensors");
    let cases: [Value; 5] = serde_json::from_str(include_str!("pytorch.json")).unwrap();
    for case in cases {
        let layers: Vec<_> =
            case["layers"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        let [x, y]: [Vec<f64>; 2] = ["x", "y"].map(|name| from_value(case[name].clone()).unwrap());
        let double = output(&mut Mlp::from_pytorch(&path, &layers, Activation::Tanh).unwrap(), &x, 0);
        let x: Vec<_> = x.iter().map(|&x| x as f32).collect();
        let single = output(&mut Mlp::from_pytorch(&path, &layers, Activation::Tanh).unwrap(), &x, 0);
        assert_eq!([single.len(), double.len()], [y.len(); 2]);
        for ((y, single), double) in y.iter().zip(single).zip(double) {
            assert!((double - y).abs() < 1e-14 && (f64::from(single) - y).abs() < 1e-6, "{layers:?}");
        }
    }
}

#[test]
fn an_import_names_what_is_wrong() {
    let (path, mut bytes) =
        (directory("import").join("layers"), include_bytes!("pytorch.safetensors").to_vec());
    let import = |bytes: &[u8], layers: &[&str]| {
        fs::write(&path, bytes).unwrap();
        Mlp::<f32>::from_pytorch(&path, layers, Activation::Relu)
    };
    assert_eq!(import(&bytes, &[]).unwrap_err().kind(), io::ErrorKind::InvalidInput);
    refused(
        import(&bytes, &["fc"]),
        r#"fc.weight: is missing; the file has the layers ["", "0", "2", "brain.fc","#,
    );
    refused(import(&bytes, &["2", "0"]), "0.weight: shape is [3, 3], expected [3, 2]");
    refused(import(&bytes, &["quantized"]), "quantized.weight: holds I8");
    refused(import(&bytes[..bytes.len() - 1], &["0"]), "is truncated");
    refused(import(b"PK\x03\x04 as torch.save writes", &["0"]), "is not a safetensors file");
    let start = 8 + usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
    bytes[start..].fill(0x7f);
    refused(import(&bytes, &["double"]), "double.weight: has a value that is not finite as f32");
}
