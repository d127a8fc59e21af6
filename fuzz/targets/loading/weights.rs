//! An `Mlp` from a file alone: refused with a reason, or with the file's weights and ready to run.

use crate::checkpoint::{Claim, rewrite};
use crate::resume::{Change, changed};
use crate::{Damage, Scratch, capped, damage};
use arbitrary::Arbitrary;
use half::{bf16, f16};
use losskit::View;
use losskit::model::{Activation, Mlp, Network, Optimizer, State};
use losskit::train::write_checkpoint;
use losskit_fuzz::input::{Length, Values, bits};
use serde_json::{Map, json};
use std::path::Path;
use std::{fs, io};

/// Loads within the cap on memory. A network must then run, and its outputs are returned with it.
fn load(path: &Path, read: impl FnOnce() -> io::Result<Mlp<f32>>) -> io::Result<(Mlp<f32>, Vec<u64>)> {
    let mut mlp = capped(fs::metadata(path).unwrap().len() as usize, read).inspect_err(|error| {
        assert!(matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput), "{error}");
        assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    })?;
    assert!(mlp.names().all(|name| mlp.parameter(&name).unwrap().as_slice().iter().all(|x| x.is_finite())));
    let outputs = outputs(&mut mlp);
    Ok((mlp, outputs))
}

/// Those of the first port, for one example.
fn outputs(mlp: &mut Mlp<f32>) -> Vec<u64> {
    let inputs = mlp.parameter("0/kernel").unwrap().shape()[0];
    let x = Vec::from_iter((0..inputs).map(|index| (index % 3) as f32 - 1.5));
    mlp.forward(0, &[View::new(&x, &[1, inputs]).unwrap()], false).unwrap();
    bits(mlp.output(0, 0).unwrap().as_slice())
}

#[derive(Arbitrary, Debug)]
pub struct Checkpoint {
    widths: [u8; 5],
    depth: u8,
    activation: u8,
    changes: Vec<(u8, Change)>,
}

impl Checkpoint {
    pub fn check(&self) {
        let widths = self.widths.map(|width| usize::from(width % 5) + 1);
        let activations = [Activation::Relu, Activation::LeakyRelu(0.25), Activation::Tanh];
        let builder =
            Mlp::builder(widths[0], &widths[1..3]).hidden(&widths[3..][..usize::from(self.depth % 3)]);
        let builder = builder.activation(activations[usize::from(self.activation % 3)]);
        let mut saved = builder.optimizer(Optimizer::adam(0.1)).seed(7).build().unwrap();
        let (mut good, Scratch(path)) = (State::new(), &Scratch::new());
        saved.save("model/", &mut good).unwrap();
        let state = changed(&good, &self.changes);
        write_checkpoint(path, &state).unwrap();

        let loaded = load(path, || Mlp::from_checkpoint(path, "model/"));
        if self.changes.is_empty() {
            assert_eq!(loaded.as_ref().unwrap().1, outputs(&mut saved));
        }
        let Ok((mlp, _)) = loaded else { return };
        for name in mlp.names() {
            let (found, expected) =
                (mlp.parameter(&name).unwrap(), state.get::<f32>(&format!("model/{name}")).unwrap());
            assert_eq!((found.shape(), found.as_slice()), (expected.shape(), expected.as_slice()), "{name}");
        }
    }
}

#[derive(Arbitrary, Debug)]
pub struct PyTorch {
    inputs: Length,
    first: Linear,
    second: Option<Linear>,
    claims: Vec<(u8, Claim)>,
    damage: Vec<Damage>,
}

#[derive(Arbitrary, Debug)]
struct Linear {
    outputs: Length,
    /// In place of the outputs of the layer before.
    inputs: Option<Length>,
    dtype: u8,
    weight: Values,
    bias: Option<Values>,
}

/// A safetensors file in the making.
#[derive(Default)]
struct File {
    header: Map<String, serde_json::Value>,
    data: Vec<u8>,
}

impl File {
    /// Returns the values as they were stored, in `f32`.
    fn add(&mut self, name: String, dtype: u8, shape: &[usize], values: &Values) -> Vec<f32> {
        let (start, dtype) = (self.data.len(), ["F32", "F64", "F16", "BF16"][usize::from(dtype % 4)]);
        let store = |x: f64| {
            let (value, bytes) = match dtype {
                "F32" => (x as f32, (x as f32).to_le_bytes().to_vec()),
                "F64" => (x as f32, x.to_le_bytes().to_vec()),
                "F16" => (f16::from_f64(x).into(), f16::from_f64(x).to_le_bytes().to_vec()),
                _ => (bf16::from_f64(x).into(), bf16::from_f64(x).to_le_bytes().to_vec()),
            };
            self.data.extend(bytes);
            value
        };
        let stored = values.fill::<f64>(shape.iter().product(), -2.0, 2.0).into_iter().map(store).collect();
        self.header
            .insert(name, json!({"dtype": dtype, "shape": shape, "data_offsets": [start, self.data.len()]}));
        stored
    }

    fn into_bytes(self) -> Vec<u8> {
        let header = serde_json::to_vec(&self.header).unwrap();
        [&(header.len() as u64).to_le_bytes(), &header[..], &self.data].concat()
    }
}

impl PyTorch {
    pub fn check(&self) {
        let names: &[&str] = if self.second.is_some() { &["fc", "head.0"] } else { &[""] };
        let (mut file, mut width, mut fits) = (File::default(), self.inputs.get().min(40), true);
        let mut expected = Vec::new();
        for (index, (name, layer)) in
            names.iter().zip([&self.first].into_iter().chain(&self.second)).enumerate()
        {
            let (inputs, outputs) =
                (layer.inputs.map_or(width, |own| own.get().min(40)), layer.outputs.get().min(40));
            fits &= inputs * outputs > 0 && (index == 0 || inputs == width);
            width = outputs;
            let key = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
            let weight = file.add(key("weight"), layer.dtype, &[outputs, inputs], &layer.weight);
            let kernel = (0..weight.len()).map(|at| weight[at % outputs * inputs + at / outputs]).collect();
            let bias =
                layer.bias.as_ref().map(|bias| file.add(key("bias"), layer.dtype / 4, &[outputs], bias));
            expected.push((format!("{index}/kernel"), vec![inputs, outputs], kernel));
            expected.push((format!("{index}/bias"), vec![outputs], bias.unwrap_or(vec![0.0; outputs])));
        }
        let Scratch(path) = &Scratch::new();
        fs::write(path, damage(rewrite(&file.into_bytes(), &self.claims), &self.damage)).unwrap();

        let loaded = load(path, || Mlp::from_pytorch(path, names, Activation::Tanh));
        // PyTorch's files have no checksum, so damage may give other weights.
        if !self.claims.is_empty() || !self.damage.is_empty() {
            return;
        }
        let is_finite = expected.iter().flat_map(|(.., values)| values).all(|value| value.is_finite());
        assert_eq!(loaded.is_ok(), fits && is_finite, "{:?}", loaded.as_ref().err());
        let Ok((mlp, _)) = loaded else { return };
        assert_eq!(mlp.names().count(), expected.len());
        for (name, shape, values) in expected {
            let found = mlp.parameter(&name).unwrap();
            assert_eq!((found.shape(), found.as_slice()), (&shape[..], &values[..]), "{name}");
        }
    }
}
