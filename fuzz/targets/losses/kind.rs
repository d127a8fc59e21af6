//! Each loss with its options: how to build it, what it refuses, and its definition.

use arbitrary::Arbitrary;
use losskit::loss::*;
use losskit::{Loss, Reduction};
use losskit_fuzz::bound::Bound;
use losskit_fuzz::input::Float;
use losskit_fuzz::numbers::Number;
use losskit_fuzz::oracle::{self, Term};
use losskit_fuzz::reference::one_hot;

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Kind {
    SparseSoftmax { smoothing: Float, ignored: Option<i8> },
    DenseSoftmax { smoothing: Float },
    Sigmoid { smoothing: Float, positive: Option<Float> },
    Focal { alpha: Option<Float>, gamma: Option<Float> },
    Precomputed,
    Absolute,
    Squared,
    Huber(Float),
    Hinge,
    LogLoss(Float),
    Poisson { full: bool },
    Divergence(Float),
    MultiClassHinge,
    Cosine(i8),
    Pairwise,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Nothing,
    Values,
    /// Refused outside [0, 1].
    Fractions,
    Classes,
}

/// Each loss takes `width` logits, `stride` apart.
pub struct Layout {
    pub losses: Vec<usize>,
    pub width: usize,
    pub stride: usize,
}

impl Layout {
    pub fn members(&self, loss: usize) -> impl Iterator<Item = usize> {
        (0..self.width)
            .map(move |step| (loss / self.stride * self.width + step) * self.stride + loss % self.stride)
    }
}

impl Kind {
    pub fn target(self) -> Target {
        match self {
            Self::Precomputed => Target::Nothing,
            Self::SparseSoftmax { .. } | Self::MultiClassHinge => Target::Classes,
            Self::Sigmoid { .. } | Self::Focal { .. } | Self::Hinge | Self::LogLoss(_) => Target::Fractions,
            _ => Target::Values,
        }
    }

    /// `None` for a shape that the loss refuses.
    pub fn layout(self, shape: &[usize]) -> Option<Layout> {
        let (losses, width, stride) = match self {
            Self::SparseSoftmax { .. }
            | Self::DenseSoftmax { .. }
            | Self::Divergence(_)
            | Self::MultiClassHinge => {
                let (&classes, rows) = shape.split_last().filter(|(classes, _)| **classes > 0)?;
                (rows.to_vec(), classes, 1)
            }
            Self::Cosine(axis) => {
                let axis =
                    usize::try_from(isize::from(axis) + if axis < 0 { shape.len() as isize } else { 0 })
                        .ok()?;
                let (&width, inner) = shape.get(axis..)?.split_first()?;
                ([&shape[..axis], &[1], inner].concat(), width, inner.iter().product())
            }
            Self::Pairwise if shape.len() < 2 => return None,
            Self::Pairwise => (vec![shape[0]], shape[1..].iter().product(), 1),
            _ => (shape.to_vec(), 1, 1),
        };
        Some(Layout { losses, width, stride })
    }

    pub fn is_valid<T: Number>(self) -> bool {
        let fraction = |option: Float| (0.0..=1.0).contains(&option.get::<T>());
        let at_least = |option: Float, least: f64| (least..=T::LARGEST).contains(&option.get::<T>());
        let factor = |option: Float| at_least(option, 0.0);
        match self {
            Self::SparseSoftmax { smoothing, .. } | Self::DenseSoftmax { smoothing } => fraction(smoothing),
            Self::Sigmoid { smoothing, positive } => fraction(smoothing) && positive.is_none_or(factor),
            Self::Focal { alpha, gamma } => alpha.is_none_or(fraction) && gamma.is_none_or(factor),
            Self::Huber(delta) => at_least(delta, T::TINY * T::EPSILON),
            Self::LogLoss(epsilon) => factor(epsilon),
            Self::Divergence(temperature) => at_least(temperature, T::TINY),
            _ => true,
        }
    }

    pub fn build<'a, T: Number>(
        self,
        how: Reduction<T>,
        class_weights: Option<&'a [T]>,
    ) -> Box<dyn Loss<T> + 'a> {
        let of = |option: Float| T::of(option.get::<T>());
        let softmax = |smoothing| {
            let loss = SoftmaxCrossEntropy::new().label_smoothing(of(smoothing)).reduction(how);
            class_weights.map_or(loss, |weights| loss.class_weights(weights))
        };
        match self {
            Self::SparseSoftmax { smoothing, ignored: Some(id) } => {
                Box::new(softmax(smoothing).ignore_label(id.into()))
            }
            Self::SparseSoftmax { smoothing, .. } | Self::DenseSoftmax { smoothing } => {
                Box::new(softmax(smoothing))
            }
            Self::Sigmoid { smoothing, positive } => {
                let loss = SigmoidCrossEntropy::new().label_smoothing(of(smoothing)).reduction(how);
                Box::new(positive.map_or(loss, |weight| loss.positive_weight(of(weight))))
            }
            Self::Focal { alpha, gamma } => {
                let loss = alpha.map_or(SigmoidFocal::new(), |alpha| SigmoidFocal::new().alpha(of(alpha)));
                Box::new(gamma.map_or(loss, |gamma| loss.gamma(of(gamma))).reduction(how))
            }
            Self::Precomputed => Box::new(Precomputed::new().reduction(how)),
            Self::Absolute => Box::new(AbsoluteDifference::new().reduction(how)),
            Self::Squared => Box::new(SquaredError::new().reduction(how)),
            Self::Huber(delta) => Box::new(Huber::new().delta(of(delta)).reduction(how)),
            Self::Hinge => Box::new(Hinge::new().reduction(how)),
            Self::LogLoss(epsilon) => Box::new(LogLoss::new().epsilon(of(epsilon)).reduction(how)),
            Self::Poisson { full } => Box::new(LogPoisson::new().full(full).reduction(how)),
            Self::Divergence(temperature) => {
                Box::new(KlDivergence::new().temperature(of(temperature)).reduction(how))
            }
            Self::MultiClassHinge => Box::new(MultiClassHinge::new().reduction(how)),
            Self::Cosine(axis) => Box::new(CosineDistance::new().axis(axis.into()).reduction(how)),
            Self::Pairwise => Box::new(PairwiseSquaredError::new().reduction(how)),
        }
    }

    /// One loss from its logits and valid labels; a class id is a single label.
    pub fn term<T: Number>(self, x: &[f64], y: &[f64]) -> Term {
        let of = Float::get::<T>;
        match self {
            Self::SparseSoftmax { smoothing, .. } => {
                oracle::softmax_cross_entropy(x, &one_hot(y[0] as usize, x.len()), of(smoothing))
            }
            Self::DenseSoftmax { smoothing } => oracle::softmax_cross_entropy(x, y, of(smoothing)),
            Self::Sigmoid { smoothing, positive } => {
                oracle::sigmoid_cross_entropy(x[0], y[0], of(smoothing), positive.map_or(1.0, of))
            }
            Self::Focal { alpha, gamma } => {
                oracle::sigmoid_focal(x[0], y[0], alpha.map(of), gamma.map_or(2.0, of))
            }
            Self::Precomputed => oracle::precomputed(x[0]),
            Self::Absolute => oracle::of_error(x[0], y[0], |e| [e.abs(), e.signum() * f64::from(e != 0.0)]),
            Self::Squared => oracle::squared_error(x[0], y[0]),
            Self::Huber(delta) => oracle::of_error(x[0], y[0], |e| match of(delta) {
                delta if e.abs() <= delta => [e * (e / 2.0), e],
                delta => [delta * (e.abs() - delta / 2.0), delta.copysign(e)],
            }),
            Self::Hinge => oracle::hinge(x[0], y[0]),
            Self::LogLoss(epsilon) => oracle::log_loss(x[0], y[0], of(epsilon)),
            Self::Poisson { full } => oracle::log_poisson(x[0], y[0], full),
            Self::Divergence(temperature) => oracle::kl_divergence(x, y, of(temperature)),
            Self::MultiClassHinge => oracle::multi_class_hinge(x, y[0] as usize),
            Self::Cosine(_) => oracle::cosine_distance(x, y),
            Self::Pairwise if x.is_empty() => Term::all(Bound::ZERO, 0),
            Self::Pairwise => oracle::pairwise_squared_error(x, y, T::EPSILON),
        }
    }

    /// Whether its loss has no terms of both signs, so that even an overflow is not NaN.
    pub fn is_never_negative(self) -> bool {
        use Kind::*;
        !matches!(
            self,
            Precomputed | DenseSoftmax { .. } | LogLoss(_) | Poisson { .. } | Cosine(_) | Pairwise
        )
    }
}
