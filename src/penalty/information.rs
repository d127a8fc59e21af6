//! InfoGAN's mutual information penalty.

use crate::density::{Categorical, Normal, Part};
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::loss::{Call, Compute, Outputs, Precomputed, Reduced, SoftmaxCrossEntropy, Writes, value_of};
use crate::math::{Total, Values};
use crate::operand::{Given, Grad, Labels, Logits, Real, Reduction, Shape, Sink, Source, View, Weights};
use core::panic::AssertUnwindSafe;

const MAX_CODES: usize = 32;

/// A structured input of the generator, with the distribution that the discriminator predicts for
/// it. See [`mutual_information_penalty`].
#[derive(Debug)]
pub struct Code<'a, T> {
    kind: Kind<'a, T>,
    grad: Option<Grad<'a, T>>,
    scale_grad: Option<Grad<'a, T>>,
    /// Its loss in the call under way, for which a small stack has no room.
    mean: T,
}

#[derive(Debug)]
enum Kind<'a, T> {
    Categorical(Categorical<'a, T>, Labels<'a, T>),
    Normal(Normal<'a, T>, View<'a, T>),
}

impl<'a, T: Real> Code<'a, T> {
    /// A class for each row of the distribution.
    pub const fn categorical(predicted: Categorical<'a, T>, code: Labels<'a, T>) -> Self {
        Self { kind: Kind::Categorical(predicted, code), grad: None, scale_grad: None, mean: T::ZERO }
    }

    /// A continuous code, which the parameters of the distribution broadcast to.
    pub fn normal(predicted: Normal<'a, T>, code: impl Into<View<'a, T>>) -> Self {
        Self { kind: Kind::Normal(predicted, code.into()), grad: None, scale_grad: None, mean: T::ZERO }
    }

    /// Asks for the gradient with respect to the logits, or to a Normal's mean.
    #[must_use]
    pub const fn grad(mut self, grad: Grad<'a, T>) -> Self {
        self.grad = Some(grad);
        self
    }

    /// Asks for the gradient with respect to a Normal's scale. An error for a categorical code.
    #[must_use]
    pub const fn scale_grad(mut self, grad: Grad<'a, T>) -> Self {
        self.scale_grad = Some(grad);
        self
    }

    fn has_class_ids(&self) -> bool {
        matches!(self.kind, Kind::Categorical(_, Labels { given: Given::Integers(..), .. }))
    }

    #[inline(never)]
    fn check_grads(&self) -> Result<()> {
        let check = |name, grad: &Option<Grad<'_, T>>, shape: Option<&Shape>| match (grad, shape) {
            (None, _) => Ok(()),
            (Some(grad), Some(shape)) => grad.check_plain(name, shape.count()),
            (Some(_), None) => {
                Err(Error::new(ErrorKind::Unsupported, name, "a categorical code has no scale"))
            }
        };
        let (shape, scale_shape) = match &self.kind {
            Kind::Categorical(predicted, _) => (Some(&predicted.logits.shape), None),
            Kind::Normal(normal, _) => (normal.shape_of(Part::Loc), normal.shape_of(Part::Scale)),
        };
        check("grad", &self.grad, shape)?;
        check("scale_grad", &self.scale_grad, scale_shape)
    }

    /// Finds the mean negative log-probability.
    #[inline(never)]
    fn forward(&mut self) -> Result<()> {
        match &self.kind {
            Kind::Categorical(predicted, code) => {
                value_of(cross_entropy(predicted, code, T::ONE, None)).map(|mean| self.mean = mean)
            }
            Kind::Normal(normal, code) => normal_mean(
                normal,
                code,
                Part::LogProb,
                T::ONE,
                Sink::overwrite(core::slice::from_mut(&mut self.mean)),
            ),
        }
    }

    /// Records the gradients of `factor` times the mean. What `forward` has taken, this does.
    #[inline(never)]
    fn backward(&mut self, factor: T) {
        match (&self.kind, &mut self.grad) {
            // A zero weight hides the class ids that `forward` has refused.
            (Kind::Categorical(predicted, code), Some(grad)) => {
                cross_entropy(predicted, code, factor, Some(grad)).ok().map(drop).assured()
            }
            (Kind::Categorical(..), None) => {}
            (Kind::Normal(normal, code), grad) => {
                normal_grad(normal, code, Part::Loc, factor, grad);
                normal_grad(normal, code, Part::Scale, factor, &mut self.scale_grad);
            }
        }
    }
}

#[inline(always)]
fn cross_entropy<T: Real>(
    predicted: &Categorical<'_, T>,
    labels: &Labels<'_, T>,
    weight: T,
    grad: Option<&mut Grad<'_, T>>,
) -> Result<Reduced<T>> {
    let weight = &Source::constant(weight);
    let call = &Call::uniform(&predicted.logits, weight).labelled(labels);
    SoftmaxCrossEntropy::new().axis(predicted.axis).run(call, &mut Writes::only(grad))
}

#[inline(always)]
fn normal_grad<T: Real>(
    normal: &Normal<'_, T>,
    code: &View<'_, T>,
    part: Part,
    factor: T,
    grad: &mut Option<Grad<'_, T>>,
) {
    if let Some(out) = grad.as_mut().and_then(Grad::sink) {
        normal_mean(normal, code, part, factor, out).ok().assured();
    }
}

/// `-factor` times the mean of `part` over the code.
#[inline(always)]
fn normal_mean<T: Real>(
    normal: &Normal<'_, T>,
    code: &View<'_, T>,
    part: Part,
    factor: T,
    out: Sink<'_, T>,
) -> Result<()> {
    let (shape, count) =
        (normal.shape_of(part).unwrap_or(&Shape::SCALAR), T::from_count(code.data.len() as u64));
    normal.sum(part, code, Values::all(-factor), shape, count, out)
}

/// InfoGAN's penalty, which makes the generator's structured inputs recoverable from its output.
///
/// There is one loss for each of at most 32 codes, `l = -mean log p(code)`, so `weights` are a scalar or one
/// per code, not per example. TF-GAN's reduction is the default.
///
/// `outputs` can ask for the weighted losses, an upstream gradient and the weights' gradient. Those
/// of the distributions are asked for on each [`Code`].
///
/// The penalty is from Chen et al. (2016). It is TF-GAN's function of the same name.
///
/// # Errors
/// If a shape, length or class id is wrong, there are too many codes, or `outputs` has a `grad`.
///
/// ```
/// use losskit::density::{Categorical, Normal};
/// use losskit::penalty::{Code, mutual_information_penalty};
/// use losskit::{Grad, Labels, Outputs, Reduction, View, Weights};
/// let (mut logits_grad, mut mean_grad) = ([0.0; 2], [0.0]);
/// let digit = Categorical::new(View::matrix(&[[0.0_f32, 0.0]]));
/// let mut codes = [
///     Code::categorical(digit, Labels::classes(&[1])).grad(Grad::overwrite(&mut logits_grad)),
///     Code::normal(Normal::new(&[3.0], &[1.0])?, &[1.0]).grad(Grad::overwrite(&mut mean_grad)),
/// ];
/// let penalty = mutual_information_penalty(&mut codes, Weights::ONE, Reduction::default(), Outputs::new())?;
/// assert!((penalty.value() - 1.806_043).abs() < 1e-6);
/// assert_eq!((logits_grad, mean_grad), ([0.25, -0.25], [1.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn mutual_information_penalty<T: Real>(
    codes: &mut [Code<'_, T>],
    weights: Weights<'_, T>,
    reduction: Reduction<T>,
    mut outputs: Outputs<'_, T>,
) -> Result<Reduced<T>> {
    check(codes.len(), &weights, &outputs)?;
    for (index, code) in codes.iter_mut().enumerate() {
        code.check_grads()?;
        match code.forward() {
            Err(ref error)
                if error.kind() == ErrorKind::Label
                    && code.has_class_ids()
                    && weight_of(&weights, index).is_zero() =>
            {
                code.mean = T::NAN;
            }
            Err(error) => return Err(error),
            Ok(()) => {}
        }
    }
    let result = combine(codes, &weights, reduction, &mut outputs);
    if let Ok(reduced) = &result {
        for (index, code) in codes.iter_mut().enumerate() {
            code.backward(slope(reduced, &weights, outputs.upstream, index));
        }
    }
    result
}

#[inline(never)]
fn check<T: Real>(codes: usize, weights: &Weights<'_, T>, outputs: &Outputs<'_, T>) -> Result<()> {
    if outputs.grad.is_some() {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "grad",
            "is asked for on each Code, not in the outputs",
        ));
    }
    if codes > MAX_CODES {
        return Err(Error::integer(ErrorKind::Length, "the number of codes", codes, "at most 32"));
    }
    weights.expand(&Shape::vector(codes)).map(drop)
}

/// Weights that fit are one for all codes, or one for each.
#[inline(never)]
fn weight_of<T: Real>(weights: &Weights<'_, T>, index: usize) -> T {
    weights.source.get(if weights.shape.count() == 1 { 0 } else { index })
}

/// Reduces the codes' means.
#[inline(never)]
fn combine<T: Real>(
    codes: &[Code<'_, T>],
    weights: &Weights<'_, T>,
    reduction: Reduction<T>,
    outputs: &mut Outputs<'_, T>,
) -> Result<Reduced<T>> {
    let codes = AssertUnwindSafe(codes);
    let means = |start: usize, out: &mut [T]| {
        out.iter_mut().zip(codes.part(start..codes.len())).for_each(|(slot, code)| *slot = code.mean);
    };
    let logits = Logits { source: Source::computed(&means), shape: Shape::vector(codes.len()) };
    Precomputed::new().reduction(reduction).run(&Call::unlabelled(&logits, weights), &mut outputs.lend())
}

/// The derivative of the result in the mean of one code.
#[inline(never)]
fn slope<T: Real>(reduced: &Reduced<T>, weights: &Weights<'_, T>, upstream: Option<&[T]>, index: usize) -> T {
    let weight = weight_of(weights, index);
    let slope = match upstream {
        Some(upstream) => weight.weighted(upstream.element(index)),
        None => Total::of(weight).over(reduced.divisor_total()),
    };
    slope.zero_if(weight.is_zero())
}
