//! An `Mlp` from a file alone: a checkpoint's weights, or PyTorch's layers.

use super::header::{Header, invalid, zeros};
use super::{at, read_checkpoint};
use crate::error::{Error, ErrorKind};
use crate::model::{Activation, BoxError, Mlp};
use crate::operand::Real;
use half::{bf16, f16};
use safetensors::tensor::{Dtype, TensorInfo};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::string::String;
use std::vec::Vec;
use std::{format, vec};

/// The rows of a weight that are read and transposed at once, so that whole cache lines are written.
const BAND: usize = 16;

impl<T: Real> Mlp<T> {
    /// A trained network from a checkpoint, for inference or fine-tuning. The file gives the widths, the activation
    /// and the weights; every other option has the [builder's](crate::model::MlpBuilder) default.
    ///
    /// `prefix` is the one that it was saved under. A [`Loop`](super::Loop) uses `"model/"`, and
    /// `"model/generator/"` for a GAN's generator.
    ///
    /// ```
    /// use losskit::model::{Mlp, Network, Optimizer, State};
    /// let path = std::env::temp_dir().join(format!("losskit-load-{}.safetensors", std::process::id()));
    /// let trained = Mlp::<f32>::builder(4, &[2]).hidden(&[8]).optimizer(Optimizer::adam(0.01)).seed(3).build()?;
    /// let mut state = State::new();
    /// trained.save("model/", &mut state)?;
    /// losskit::train::write_checkpoint(&path, &state)?;
    ///
    /// let loaded = Mlp::<f32>::from_checkpoint(&path, "model/")?;
    /// assert_eq!(loaded.parameter("1/kernel"), trained.parameter("1/kernel"));
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), losskit::model::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// As [`read_checkpoint`]; or if the file has no `Mlp` of this float type under the prefix.
    pub fn from_checkpoint(path: impl AsRef<Path>, prefix: &str) -> io::Result<Self> {
        let state = read_checkpoint(&path)?;
        Self::from_weights(prefix, &state)
            .map_err(|error| at(path.as_ref(), &refusal(error, io::ErrorKind::InvalidData)))
    }

    /// A network of PyTorch's `Linear` layers, from a `state_dict` that was saved as safetensors. It transposes their
    /// weights, which may be `F32`, `F64`, `F16` or `BF16`. The rest of the file is not read.
    ///
    /// `layers` are the names of the modules, first layer first: `"fc"` reads `fc.weight` and, if there is one,
    /// `fc.bias`. A `Linear` that was saved alone has the name `""`. The file does not say what stood between the
    /// layers, so `activation` does; with one layer it is not used. The network has one port.
    ///
    /// ```
    /// use losskit::model::{Activation, Mlp};
    /// // torch.nn.Sequential(Linear(3, 3), Tanh(), Linear(3, 2))
    /// let mlp = Mlp::<f32>::from_pytorch("tests/train/pytorch.safetensors", &["0", "2"], Activation::Tanh)?;
    /// assert_eq!(mlp.parameter("1/kernel").unwrap().shape(), [3, 2]);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the system refuses, memory included; if an argument is wrong; or, of kind `InvalidData`, if the file is damaged, a layer is missing or does not fit
    /// the one before it, or a value is not finite as a `T`.
    pub fn from_pytorch(
        path: impl AsRef<Path>,
        layers: &[&str],
        activation: Activation<T>,
    ) -> io::Result<Self> {
        let path = path.as_ref();
        File::open(path).and_then(|file| import(file, layers, activation)).map_err(|error| at(path, &error))
    }
}

fn import<T: Real>(mut file: File, layers: &[&str], activation: Activation<T>) -> io::Result<Mlp<T>> {
    let header = Header::read(&mut file)?;
    header.check_length()?;
    let (mut widths, mut tensors) = (Vec::new(), Vec::new());
    for (index, layer) in layers.iter().enumerate() {
        let dot = if layer.is_empty() { "" } else { "." };
        let [weight, bias] = ["weight", "bias"].map(|part| format!("{layer}{dot}{part}"));
        let info = header.tensors.info(&weight).ok_or_else(|| missing(&header, &weight))?;
        let [outputs, inputs] = info.shape[..] else {
            return Err(invalid(format!("{weight}: shape is {:?}, expected [outputs, inputs]", info.shape)));
        };
        if widths.is_empty() {
            widths = vec![inputs];
        }
        check_shape(&weight, info, &[outputs, widths[index]])?;
        widths.push(outputs);
        tensors.push((weight, info, format!("{index}/kernel")));
        if let Some(info) = header.tensors.info(&bias) {
            check_shape(&bias, info, &[outputs])?;
            tensors.push((bias, info, format!("{index}/bias")));
        }
    }
    let [inputs, ref hidden @ .., outputs] = widths[..] else {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "layers: is empty, expected at least one name",
        ));
    };
    let mut mlp = Mlp::builder(inputs, &[outputs])
        .hidden(hidden)
        .activation(activation)
        .build()
        .map_err(|error| refusal(error.into(), io::ErrorKind::InvalidInput))?;
    for (name, info, own) in tensors {
        file.seek(SeekFrom::Start(header.data_start + info.data_offsets.0 as u64))?;
        let out = mlp.parameter_mut(&own).expect("the network was built with this layer");
        read_transposed(&mut file, &name, info, out)?;
    }
    Ok(mlp)
}

/// An error of this kind, unless memory ran out.
fn refusal(error: BoxError, kind: io::ErrorKind) -> io::Error {
    let lacks_memory = error.downcast_ref().map(Error::kind) == Some(ErrorKind::Overflow);
    io::Error::new(if lacks_memory { io::ErrorKind::OutOfMemory } else { kind }, error)
}

fn check_shape(name: &str, info: &TensorInfo, expected: &[usize]) -> io::Result<()> {
    if info.shape != expected {
        return Err(invalid(format!("{name}: shape is {:?}, expected {expected:?}", info.shape)));
    }
    Ok(())
}

fn missing(header: &Header, weight: &str) -> io::Error {
    let tensors = header.tensors.tensors();
    let matrices = tensors.iter().filter(|(_, info)| info.shape.len() == 2);
    let mut known: Vec<String> = matrices
        .filter_map(|(name, _)| {
            Some(name.strip_suffix(".weight").or((name == "weight").then_some(""))?.into())
        })
        .collect();
    known.sort();
    let more = if known.len() > 16 { " and more" } else { "" };
    known.truncate(16);
    invalid(format!("{weight}: is missing; the file has the layers {known:?}{more}"))
}

/// Reads `[rows, columns]` into `[columns, rows]`. A vector is one column.
fn read_transposed<T: Real>(file: &mut File, name: &str, info: &TensorInfo, out: &mut [T]) -> io::Result<()> {
    fn each<T: Real, const N: usize>(
        file: &mut File,
        (rows, out): (usize, &mut [T]),
        convert: impl Fn([u8; N]) -> f64,
    ) -> io::Result<()> {
        let columns = out.len() / rows;
        let mut buffer = zeros(BAND.min(rows) * columns * N)?;
        for first in (0..rows).step_by(BAND) {
            let band = &mut buffer[..BAND.min(rows - first) * columns * N];
            file.read_exact(band)?;
            for (column, out) in out.chunks_exact_mut(rows).enumerate() {
                let values = band.as_chunks().0[column..].iter().step_by(columns);
                out[first..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(slot, &bytes)| *slot = T::nearest(convert(bytes)));
            }
        }
        Ok(())
    }
    let target = (info.shape[0], &mut *out);
    match info.dtype {
        Dtype::F32 => each(file, target, |bytes| f32::from_le_bytes(bytes).into()),
        Dtype::F64 => each(file, target, f64::from_le_bytes),
        Dtype::F16 => each(file, target, |bytes| f16::from_le_bytes(bytes).into()),
        Dtype::BF16 => each(file, target, |bytes| bf16::from_le_bytes(bytes).into()),
        other => Err(invalid(format!("{name}: holds {other}, expected F32, F64, F16 or BF16"))),
    }?;
    match out.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => {
            Err(invalid(format!("{name}: has a value that is not finite as {}", core::any::type_name::<T>())))
        }
    }
}
