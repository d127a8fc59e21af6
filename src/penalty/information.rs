//! InfoGAN's mutual information penalty.

use crate::density::{Categorical, Normal, Part};
use crate::error::{Error, ErrorKind, Result};
use crate::loss::driver::WeightGrad;
use crate::loss::{Call, Compute, Outputs, Precomputed, Reduced, SoftmaxCrossEntropy, Writes, value_of};
use crate::math::Values;
use crate::operand::{Given, Grad, Labels, Logits, Real, Reduction, Shape, Sink, Source, View, Weights};

const MAX_CODES: usize = 32;

/// A structured input of the generator, with the distribution that the discriminator predicts for
/// it. See [`mutual_information_penalty`].
#[derive(Debug)]
pub struct Code<'a, T> {
    kind: Kind<'a, T>,
    grad: Option<Grad<'a, T>>,
    scale_grad: Option<Grad<'a, T>>,
}

#[derive(Debug)]
enum Kind<'a, T> {
    Categorical(Categorical<'a, T>, Labels<'a, T>),
    Normal(Normal<'a, T>, View<'a, T>),
}

impl<'a, T: Real> Code<'a, T> {
    /// A class for each row of the distribution.
    pub const fn categorical(predicted: Categorical<'a, T>, code: Labels<'a, T>) -> Self {
        Self { kind: Kind::Categorical(predicted, code), grad: None, scale_grad: None }
    }

    /// A continuous code, which the parameters of the distribution broadcast to.
    pub fn normal(predicted: Normal<'a, T>, code: impl Into<View<'a, T>>) -> Self {
        Self { kind: Kind::Normal(predicted, code.into()), grad: None, scale_grad: None }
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

    /// The mean negative log-probability, once everything that `backward` needs is checked.
    #[inline(never)]
    fn forward(&self) -> Result<T> {
        let check = |name, grad: &Option<Grad<'_, T>>, shape: Option<&Shape>| match (grad, shape) {
            (None, _) => Ok(()),
            (Some(grad), Some(shape)) => grad.check_plain(name, shape.count()),
            (Some(_), None) => {
                Err(Error::new(ErrorKind::Unsupported, name, "a categorical code has no scale"))
            }
        };
        match &self.kind {
            Kind::Categorical(Categorical { logits, axis }, code) => {
                check("grad", &self.grad, Some(&logits.shape))?;
                check("scale_grad", &self.scale_grad, None)?;
                cross_entropy(logits, *axis, code, T::ONE, None)
            }
            Kind::Normal(normal, code) => {
                check("grad", &self.grad, normal.shape_of(Part::Loc))?;
                check("scale_grad", &self.scale_grad, normal.shape_of(Part::Scale))?;
                let mut mean = [T::ZERO];
                normal_mean(normal, code, Part::LogProb, T::ONE, Sink::overwrite(&mut mean))?;
                Ok(mean[0])
            }
        }
    }

    /// Records the gradients of `factor` times the mean.
    #[inline(never)]
    fn backward(&mut self, factor: T) -> Result<()> {
        for (part, grad) in [(Part::Loc, &mut self.grad), (Part::Scale, &mut self.scale_grad)] {
            let Some(grad) = grad else { continue };
            match &self.kind {
                Kind::Categorical(Categorical { logits, axis }, code) => {
                    cross_entropy(logits, *axis, code, factor, Some(grad))?;
                }
                Kind::Normal(normal, code) => {
                    grad.sink().map_or(Ok(()), |out| normal_mean(normal, code, part, factor, out))?
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn cross_entropy<T: Real>(
    logits: &Logits<'_, T>,
    axis: isize,
    labels: &Labels<'_, T>,
    weight: T,
    grad: Option<&mut Grad<'_, T>>,
) -> Result<T> {
    let weight = &Source::constant(weight);
    let call = &Call::uniform(logits, weight).labelled(labels);
    value_of(SoftmaxCrossEntropy::new().axis(axis).run(call, &mut Writes::only(grad)))
}

/// `-factor` times the mean of `part` over the code.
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

/// InfoGAN's penalty. There is one loss for each of at most 32 codes, `l = -mean log p(code)`, so
/// `weights` are a scalar or one per code, not per example. TF-GAN's reduction is the default.
///
/// `outputs` can ask for the weighted losses, an upstream gradient and the weights' gradient. Those
/// of the distributions are asked for on each [`Code`].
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
    if outputs.grad.is_some() {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "grad",
            "is asked for on each Code, not in the outputs",
        ));
    }
    let mut numbers = [T::ZERO; MAX_CODES];
    let Some(numbers) = numbers.get_mut(..codes.len()) else {
        return Err(Error::integer(ErrorKind::Length, "the number of codes", codes.len(), "at most 32"));
    };
    // Each code's number is first its weight, then its mean, and last the derivative in that.
    copy_weights(&weights, numbers)?;
    for (code, number) in codes.iter().zip(&mut *numbers) {
        *number = match code.forward() {
            Ok(mean) => mean,
            Err(ref error)
                if number.is_zero() && error.kind() == ErrorKind::Label && code.has_class_ids() =>
            {
                T::NAN
            }
            Err(error) => return Err(error),
        };
    }
    let reduced = combine(numbers, &weights, reduction, &mut outputs)?;
    for (code, factor) in codes.iter_mut().zip(numbers) {
        code.backward(*factor)?;
    }
    Ok(reduced)
}

#[inline(never)]
fn copy_weights<T: Real>(weights: &Weights<'_, T>, out: &mut [T]) -> Result<()> {
    weights.expand(&Shape::vector(out.len())).map(|weights| weights.copy_to(0, out))
}

/// Reduces the codes' means, and replaces each by the derivative in it.
#[inline(never)]
fn combine<T: Real>(
    means: &mut [T],
    weights: &Weights<'_, T>,
    reduction: Reduction<T>,
    outputs: &mut Outputs<'_, T>,
) -> Result<Reduced<T>> {
    let logits = Logits { source: Source::IN_GRAD, shape: Shape::vector(means.len()) };
    let mut weight_grad = outputs.weight_grad.as_mut().map(WeightGrad::reborrow);
    let outputs = &mut Writes {
        losses: outputs.losses.as_deref_mut(),
        grad: Some(&mut Grad::overwrite(means)),
        weight_grad: weight_grad.as_mut(),
        upstream: outputs.upstream,
    };
    Precomputed::new().reduction(reduction).run(&Call::unlabelled(&logits, weights), outputs)
}
