//! Builds the networks of a case, in each implementation.

use super::plain_network::{Design, Plain};
use crate::case::{Case, Tensor, number};
use crate::support::narrow;
use losskit::model::{Network, Optimizer};

/// A network whose parameters and gradient can be read, in the order of [`Design::parameters`].
pub(super) trait Subject: Network<f32> + 'static {
    fn build(design: Design<f32>) -> Self;
    fn flat_parameters(&self) -> Vec<f32>;
    fn flat_gradient(&self) -> Vec<f32>;
}

impl Subject for Plain<f32> {
    fn build(design: Design<f32>) -> Self {
        Self::new(design)
    }

    fn flat_parameters(&self) -> Vec<f32> {
        self.design.parameters.clone()
    }

    fn flat_gradient(&self) -> Vec<f32> {
        narrow(&self.gradient)
    }
}

/// The kernels and biases under `scope`, such as `x2y/generator`, with their full names.
fn tensors(case: &Case, scope: &str) -> Vec<(String, Tensor)> {
    let names = (0..).flat_map(|layer| ["kernel", "bias"].map(|part| format!("{scope}/{layer}/{part}")));
    names.map_while(|name| case.optional(&name).map(|tensor| (name, tensor))).collect()
}

/// The network under `scope`. Port 0 takes the columns that `further_ports` leave.
pub(super) fn load<N: Subject>(case: &Case, scope: &str, further_ports: &[usize]) -> N {
    let (tensors, role) = (tensors(case, scope), scope.rsplit('/').next().unwrap());
    let mut sizes = vec![tensors[0].1.shape[0]];
    sizes.extend(tensors.iter().step_by(2).map(|(_, kernel)| kernel.shape[1]));

    let spec = &case.params[format!("{role}_optimizer")];
    let option = |name: &str| number(&spec[name]) as f32;
    let optimizer = match spec["name"].as_str() {
        Some("adam") => Optimizer::adam(option("learning_rate"))
            .betas(option("beta1"), option("beta2"))
            .epsilon(option("epsilon")),
        Some("sgd") => Optimizer::sgd(option("learning_rate")),
        Some(other) => panic!("unknown optimizer {other}"),
        None => Optimizer::sgd(1.0),
    };
    N::build(Design {
        ports: [&[sizes[sizes.len() - 1] - further_ports.iter().sum::<usize>()], further_ports].concat(),
        sizes,
        leaky: case.params["activation"] == "leaky_relu",
        l2: case.param(&format!("{role}_l2")).unwrap_or(0.0).into(),
        optimizer,
        parameters: tensors.into_iter().flat_map(|(_, tensor)| tensor.data).collect(),
    })
}

/// Cuts flat values into the named tensors of `scope`.
pub(super) fn by_name(case: &Case, scope: &str, flat: Vec<f32>) -> Vec<(String, Vec<f32>)> {
    let mut values = flat.into_iter();
    let cut = |(name, tensor): (String, Tensor)| (name, values.by_ref().take(tensor.data.len()).collect());
    tensors(case, scope).into_iter().map(cut).collect()
}

/// Compares every field of `expect` with the result of that name. A field that holds named tensors
/// is compared with the results `field:name`.
pub(super) fn compare_all(case: &Case, results: &[(String, Vec<f32>)]) {
    let compare = |name: &str, expected| {
        let found = results.iter().find(|(own, _)| own == name).unwrap_or_else(|| panic!("no result {name}"));
        case.compare(name, &found.1, expected);
    };
    for (field, expected) in case.expect.as_object().unwrap() {
        match field.as_str() {
            "tf1" => {}
            "grad" | "parameters" => {
                expected
                    .as_object()
                    .unwrap()
                    .iter()
                    .for_each(|(name, tensor)| compare(&format!("{field}:{name}"), tensor));
            }
            _ => compare(field, expected),
        }
    }
}

pub(super) fn under(field: &str, tensors: Vec<(String, Vec<f32>)>) -> Vec<(String, Vec<f32>)> {
    tensors.into_iter().map(|(name, values)| (format!("{field}:{name}"), values)).collect()
}
