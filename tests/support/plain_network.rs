//! A slow dense network that implements `Network` from outside the crate, in `f64` inside:
//! `#[path = "../support/plain_network.rs"] mod plain_network;`.
#![allow(dead_code, reason = "each binary uses a part")]

use crate::support::{Number, narrow, widen};
use losskit::View;
use losskit::model::{Backward, BoxError, Network, Optimizer, State};
use std::collections::BTreeMap;

/// A dense network with an activation between its layers.
#[derive(Clone, Debug)]
pub(crate) struct Design<T> {
    /// The input width, then each layer's.
    pub(crate) sizes: Vec<usize>,
    /// The last layer's columns, split into ports.
    pub(crate) ports: Vec<usize>,
    /// Leaky ReLU with slope 0.2, or else tanh.
    pub(crate) leaky: bool,
    pub(crate) l2: f64,
    pub(crate) optimizer: Optimizer<T>,
    /// Each layer's kernel, `[inputs, outputs]`, and then its bias.
    pub(crate) parameters: Vec<T>,
}

#[derive(Clone, Debug)]
pub(crate) struct Plain<T> {
    pub(crate) design: Design<T>,
    pub(crate) gradient: Vec<f64>,
    moments: Vec<T>,
    passes: BTreeMap<usize, Pass<T>>,
}

#[derive(Clone, Debug)]
struct Pass<T> {
    rows: Vec<Vec<f64>>,
    data_width: usize,
    ports: Vec<Vec<T>>,
}

/// A value, and its derivative along one direction of the input.
type Dual = [f64; 2];

fn times(a: Dual, b: Dual) -> Dual {
    [a[0] * b[0], a[0] * b[1] + a[1] * b[0]]
}

fn add(sum: &mut Dual, term: Dual) {
    *sum = [sum[0] + term[0], sum[1] + term[1]];
}

impl<T: Number> Plain<T> {
    pub(crate) fn new(design: Design<T>) -> Self {
        let count = design.parameters.len();
        let moments = vec![T::of(0.0); design.optimizer.state_len(count)];
        Self { design, gradient: vec![0.0; count], moments, passes: BTreeMap::new() }
    }

    /// Each layer's offset into the parameters, and its input and output widths.
    fn layers(&self) -> Vec<[usize; 3]> {
        let mut end = 0;
        let layer = |pair: &[usize]| {
            let start = end;
            end += (pair[0] + 1) * pair[1];
            [start, pair[0], pair[1]]
        };
        self.design.sizes.windows(2).map(layer).collect()
    }

    fn parameter(&self, index: usize) -> Dual {
        [self.design.parameters[index].into(), 0.0]
    }

    /// The activation and its slope.
    fn activate(&self, [z, dz]: Dual) -> (Dual, Dual) {
        let (value, slope, curve) = match (self.design.leaky, z.tanh()) {
            (true, _) if z > 0.0 => (z, 1.0, 0.0),
            (true, _) => (0.2 * z, 0.2, 0.0),
            (false, t) => (t, 1.0 - t * t, -2.0 * t * (1.0 - t * t)),
        };
        ([value, slope * dz], [slope, curve * dz])
    }

    /// For the input and after each layer, the values and their slopes in what they were made from.
    fn trace(&self, row: &[f64], direction: &[f64]) -> Vec<Vec<(Dual, Dual)>> {
        let input = |(i, &x)| ([x, direction.get(i).copied().unwrap_or(0.0)], [1.0, 0.0]);
        let (mut trace, layers) =
            (vec![row.iter().enumerate().map(input).collect::<Vec<_>>()], self.layers());
        for (depth, &[start, inputs, outputs]) in layers.iter().enumerate() {
            let unit = |j| {
                let mut z = self.parameter(start + inputs * outputs + j);
                (0..inputs).for_each(|i| {
                    add(&mut z, times(trace[depth][i].0, self.parameter(start + i * outputs + j)))
                });
                if depth + 1 == layers.len() { (z, [1.0, 0.0]) } else { self.activate(z) }
            };
            trace.push((0..outputs).map(unit).collect());
        }
        trace
    }

    /// Adds one row's parameter gradient to `sums`, and returns its input gradient.
    fn reverse(&self, row: &[f64], direction: &[f64], upstream: &[f64], sums: &mut [Dual]) -> Vec<Dual> {
        let trace = self.trace(row, direction);
        let mut above: Vec<Dual> = upstream.iter().map(|&value| [value, 0.0]).collect();
        for (values, [start, inputs, outputs]) in trace.iter().zip(self.layers()).rev() {
            let mut below = vec![[0.0; 2]; inputs];
            for (j, &delta) in above.iter().enumerate() {
                add(&mut sums[start + inputs * outputs + j], delta);
                for (i, &(value, slope)) in values.iter().enumerate() {
                    add(&mut sums[start + i * outputs + j], times(value, delta));
                    add(&mut below[i], times(slope, times(self.parameter(start + i * outputs + j), delta)));
                }
            }
            above = below;
        }
        above
    }

    fn pass(&self, slot: usize) -> Result<&Pass<T>, BoxError> {
        Ok(self.passes.get(&slot).ok_or("no pass in that slot")?)
    }
}

impl<T: Number> Network<T> for Plain<T> {
    fn forward(&mut self, slot: usize, inputs: &[View<'_, T>], _: bool) -> Result<(), BoxError> {
        let batch = inputs[0].shape()[0];
        let width = |input: &View<T>| input.shape()[1..].iter().product::<usize>();
        if inputs.iter().any(|input| input.shape()[0] != batch)
            || inputs.iter().map(width).sum::<usize>() != self.design.sizes[0]
        {
            return Err("the inputs do not fit".into());
        }
        let part =
            |input: &View<T>, row: usize| widen(&input.as_slice()[row * width(input)..][..width(input)]);
        let rows: Vec<Vec<f64>> =
            (0..batch).map(|row| inputs.iter().flat_map(|x| part(x, row)).collect()).collect();
        let mut ports = vec![Vec::new(); self.design.ports.len()];
        for row in &rows {
            let mut outputs =
                self.trace(row, &[]).pop().unwrap().into_iter().map(|(value, _)| T::of(value[0]));
            ports
                .iter_mut()
                .zip(&self.design.ports)
                .for_each(|(port, &n)| port.extend(outputs.by_ref().take(n)));
        }
        self.passes.insert(slot, Pass { rows, data_width: width(&inputs[0]), ports });
        Ok(())
    }

    fn output(&self, slot: usize, port: usize) -> Result<View<'_, T>, BoxError> {
        let pass = self.pass(slot)?;
        let values = pass.ports.get(port).ok_or_else(|| format!("has no port {port}"))?;
        Ok(View::new(values, &[pass.rows.len(), self.design.ports[port]])?)
    }

    fn backward(&mut self, slot: usize, mut request: Backward<'_, T>) -> Result<(), BoxError> {
        let (pass, mut sums, mut input) = (self.pass(slot)?, vec![[0.0; 2]; self.gradient.len()], Vec::new());
        for (index, row) in pass.rows.iter().enumerate() {
            let part =
                |(port, &n)| request.output(port).map_or(vec![0.0; n], |all| widen(&all[index * n..][..n]));
            let upstream: Vec<f64> = self.design.ports.iter().enumerate().flat_map(part).collect();
            input
                .extend(self.reverse(row, &[], &upstream, &mut sums)[..pass.data_width].iter().map(|x| x[0]));
        }
        if request.wants_parameters() {
            self.gradient.iter_mut().zip(sums).for_each(|(slot, sum)| *slot += sum[0]);
        }
        Ok(request.write_input(&narrow(&input))?)
    }

    /// Mixed derivatives commute, so this is how the plain parameter gradient changes along `direction`.
    fn backward_input_gradient(&mut self, slot: usize, direction: &[T]) -> Result<(), BoxError> {
        let (pass, mut sums) = (self.pass(slot)?, vec![[0.0; 2]; self.gradient.len()]);
        for (row, direction) in pass.rows.iter().zip(direction.chunks(pass.data_width)) {
            self.reverse(row, &widen(direction), &vec![1.0; self.design.ports[0]], &mut sums);
        }
        self.gradient.iter_mut().zip(sums).for_each(|(slot, sum)| *slot += sum[1]);
        Ok(())
    }

    fn regularize(&mut self) -> Result<Option<T>, BoxError> {
        let (l2, mut loss) = (self.design.l2, 0.0);
        for index in
            self.layers().into_iter().flat_map(|[start, inputs, outputs]| start..start + inputs * outputs)
        {
            let [weight, _] = self.parameter(index);
            loss += l2 * weight * weight;
            self.gradient[index] += 2.0 * l2 * weight;
        }
        Ok((l2 != 0.0).then(|| T::of(loss)))
    }

    fn zero_gradient(&mut self) {
        self.gradient.fill(0.0);
    }

    fn gradient_is_finite(&self) -> bool {
        self.gradient.iter().all(|value| value.is_finite())
    }

    fn check_update(&self) -> Result<(), BoxError> {
        Ok(self.design.optimizer.check(&narrow(&self.gradient))?)
    }

    fn update(&mut self) -> Result<(), BoxError> {
        self.passes.clear();
        let Design { optimizer, parameters, .. } = &mut self.design;
        Ok(optimizer.update(parameters, &narrow(&self.gradient), &mut self.moments)?)
    }

    fn save(&self, prefix: &str, state: &mut State) -> Result<(), BoxError> {
        state.put(&format!("{prefix}parameters"), View::vector(&self.design.parameters));
        state.put(&format!("{prefix}moments"), View::vector(&self.moments));
        Ok(())
    }

    fn restore(&mut self, prefix: &str, state: &State) -> Result<(), BoxError> {
        state.read(&format!("{prefix}parameters"), &[self.gradient.len()], &mut self.design.parameters)?;
        state.read(&format!("{prefix}moments"), &[self.moments.len()], &mut self.moments)
    }
}
