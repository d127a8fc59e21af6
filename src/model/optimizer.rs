//! Optimizers on the caller's memory.

use super::clip::{Factor, check_finite, check_limit};
use super::rule::{Rule, Update, next_correction};
use crate::error::{Error, ErrorKind, Result};
use crate::operand::{Real, check_factors, check_option};
use crate::penalty::global_norm;

/// An update rule of `tf.compat.v1.train`, with its options.
///
/// The caller owns the state: [`state_len`](Self::state_len) values, all 0 at the start. Below, `θ`
/// is a parameter, `g` its gradient after clipping, and `η` the learning rate.
///
/// ```
/// use losskit::model::Optimizer;
/// const ADAM: Optimizer<f32> = Optimizer::adam(0.1).betas(0.5, 0.9).clip_norm(1.0).clamp(-2.0, 2.0);
/// let (mut parameters, mut state) = ([0.0; 2], [0.0; ADAM.state_len(2)]);
/// for _ in 0..200 {
///     let gradient = [parameters[0] - 1.0, parameters[1] + 5.0];
///     ADAM.update(&mut parameters, &gradient, &mut state)?;
/// }
/// assert!((parameters[0] - 1.0).abs() < 0.1 && parameters[1] == -2.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Optimizer<T> {
    method: Method<T>,
    pub(super) rate: T,
    // Options that one method has. `None` is its default, which `const` code cannot write as a `T`.
    betas: Option<[T; 2]>,
    epsilon: Option<T>,
    initial_accumulator: Option<T>,
    clip_norm: Option<T>,
    bounds: Option<[T; 2]>,
    constraint: Option<fn(&mut [T])>,
}

#[derive(Clone, Copy, Debug)]
enum Method<T> {
    Sgd,
    Momentum {
        momentum: T,
        nesterov: bool,
    },
    Adagrad,
    /// With AdamW's weight decay.
    Adam(Option<T>),
}

impl<T: Real> Optimizer<T> {
    const fn new(method: Method<T>, rate: T) -> Self {
        Self {
            method,
            rate,
            betas: None,
            epsilon: None,
            initial_accumulator: None,
            clip_norm: None,
            bounds: None,
            constraint: None,
        }
    }

    /// `θ -= η·g`. It has no state.
    #[doc(alias = "GradientDescentOptimizer")]
    pub const fn sgd(learning_rate: T) -> Self {
        Self::new(Method::Sgd, learning_rate)
    }

    /// `a = momentum·a + g`, then `θ -= η·a`.
    #[doc(alias = "MomentumOptimizer")]
    pub const fn momentum(learning_rate: T, momentum: T) -> Self {
        Self::new(Method::Momentum { momentum, nesterov: false }, learning_rate)
    }

    /// `a = momentum·a + g`, then `θ -= η·(g + momentum·a)`.
    #[doc(alias = "use_nesterov")]
    pub const fn nesterov(learning_rate: T, momentum: T) -> Self {
        Self::new(Method::Momentum { momentum, nesterov: true }, learning_rate)
    }

    /// `s += g²`, then `θ -= η·g / √(s₀ + s)`.
    #[doc(alias = "AdagradOptimizer")]
    pub const fn adagrad(learning_rate: T) -> Self {
        Self::new(Method::Adagrad, learning_rate)
    }

    /// At step `t`, `m = β₁·m + (1 - β₁)·g` and `v = β₂·v + (1 - β₂)·g²`, then
    /// `θ -= η·√(1 - β₂ᵗ) / (1 - β₁ᵗ) · m / (√v + ε)`. PyTorch adds `ε` after correcting `v`.
    #[doc(alias = "AdamOptimizer")]
    pub const fn adam(learning_rate: T) -> Self {
        Self::new(Method::Adam(None), learning_rate)
    }

    /// Adam with decoupled weight decay, as PyTorch has it: `θ *= 1 - η·λ`, then Adam's step with `ε` added
    /// after correcting `v`. `λ` is not negative, and at most `1 / η`. The options and the state are Adam's.
    ///
    /// ```
    /// use losskit::model::Optimizer;
    /// let (mut parameters, mut state) = ([8.0_f32], [0.0; 4]);
    /// Optimizer::adamw(0.5, 0.25).update(&mut parameters, &[3.0], &mut state)?;
    /// assert!((parameters[0] - 6.5).abs() < 1e-5);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "AdamW")]
    pub const fn adamw(learning_rate: T, weight_decay: T) -> Self {
        Self::new(Method::Adam(Some(weight_decay)), learning_rate)
    }

    /// Another learning rate. The state does not depend on it, so a schedule can set it each step.
    #[must_use]
    pub const fn learning_rate(self, rate: T) -> Self {
        Self { rate, ..self }
    }

    /// Adam's `β₁` and `β₂`, in [0, 1); 0.9 and 0.999 by default.
    #[must_use]
    pub const fn betas(self, beta1: T, beta2: T) -> Self {
        Self { betas: Some([beta1, beta2]), ..self }
    }

    /// Adam's `ε`; 1e-8 by default.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Adagrad's `s₀`; 0.1 by default.
    #[must_use]
    pub const fn initial_accumulator(self, value: T) -> Self {
        Self { initial_accumulator: Some(value), ..self }
    }

    /// Scales down a gradient whose norm is above `limit`. For one norm over several slices, use
    /// [`clip_by_global_norm`](super::clip_by_global_norm).
    #[must_use]
    pub const fn clip_norm(self, limit: T) -> Self {
        Self { clip_norm: Some(limit), ..self }
    }

    /// Keeps each parameter in `[low, high]`, within the update's own pass: a Wasserstein critic's
    /// weight clipping or, with `(0, ∞)`, a non-negative model.
    #[must_use]
    #[doc(alias = "clip_weights", alias = "NonNeg")]
    pub const fn clamp(self, low: T, high: T) -> Self {
        Self { bounds: Some([low, high]), ..self }
    }

    /// Calls `project` on the parameters after each update, and after [`clamp`](Self::clamp).
    ///
    /// ```
    /// use losskit::model::{Optimizer, clip_by_global_norm};
    /// let unit_ball = Optimizer::sgd(1.0).constraint(|all| _ = clip_by_global_norm(&mut [all], 1.0));
    /// let mut parameters = [0.0, 0.0];
    /// unit_ball.update(&mut parameters, &[0.0, -4.0], &mut [])?;
    /// assert_eq!(parameters, [0.0, 1.0]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[must_use]
    pub const fn constraint(self, project: fn(&mut [T])) -> Self {
        Self { constraint: Some(project), ..self }
    }

    /// The length of the state for `n` parameters: 0 for SGD, `n` for momentum and Adagrad, and
    /// `2n + 2` for Adam.
    pub const fn state_len(&self, n: usize) -> usize {
        match self.method {
            Method::Sgd => 0,
            Method::Momentum { .. } | Method::Adagrad => n,
            Method::Adam(_) => n.saturating_add(1).saturating_mul(2),
        }
    }

    /// Takes one step.
    ///
    /// # Errors
    /// If a length or option is wrong, the gradient is not finite, or the state is one that no run
    /// can reach, as when it is read from erased flash. Nothing has then changed.
    pub fn update(&self, parameters: &mut [T], gradient: &[T], state: &mut [T]) -> Result<()> {
        let mut rule = self.rule()?;
        Error::check_length("gradient", gradient.len(), parameters.len())?;
        Error::check_length("state", state.len(), self.state_len(parameters.len()))?;
        if let (Method::Adam(Some(_)), Rule::Adam { betas, epsilon }, Some(&last)) =
            (self.method, &mut rule, state.last())
        {
            *epsilon = *epsilon * next_correction(last, betas[1]).sqrt();
        }
        let bounds = self.bounds.unwrap_or([-T::INFINITY, T::INFINITY]);
        let mut update =
            Update { rule, rate: self.rate, clipping: self.clipping(gradient)?, bounds, gradient };
        let moments = rule.split(state, parameters.len());
        let is_fresh = moments.is_fresh();
        let is_ordinary = update.is_ordinary(&moments, is_fresh);
        if !is_ordinary {
            check_finite("gradient", gradient)?;
            moments.check_pairs("state")?;
        }
        if !is_fresh {
            moments.check_corrections("state")?;
        }
        if let Method::Adam(Some(decay)) = self.method {
            let kept = T::ONE - self.rate * decay;
            parameters.iter_mut().for_each(|parameter| *parameter = *parameter * kept);
        }
        update.apply(parameters, state, is_ordinary);
        if let Some(project) = self.constraint {
            project(parameters);
        }
        Ok(())
    }

    /// Finds out whether [`update`](Self::update) would take this gradient, before the first of
    /// several updates that must all happen or none. It does not see the state.
    ///
    /// ```
    /// use losskit::model::Optimizer;
    /// assert!(Optimizer::sgd(0.1).check(&[2.0]).is_ok());
    /// assert_eq!(Optimizer::sgd(-0.1).check(&[2.0]).unwrap_err().operand(), "learning_rate");
    /// ```
    ///
    /// # Errors
    /// If an option is wrong, or the gradient is not finite.
    pub fn check(&self, gradient: &[T]) -> Result<()> {
        self.rule()?;
        check_finite("gradient", gradient)
    }

    /// What clipping multiplies the gradient by.
    #[inline(always)]
    fn clipping(&self, gradient: &[T]) -> Result<Factor<T>> {
        let Some(limit) = self.clip_norm else { return Ok(Factor::ONE) };
        let norm = global_norm(&[gradient]);
        if !norm.is_finite() {
            check_finite("gradient", gradient)?;
        }
        Ok(Factor::clipping(&[gradient], norm, limit)?.unwrap_or(Factor::ONE))
    }

    /// Names the layout of the state, so that one method's is never restored into another.
    #[cfg(feature = "train")]
    pub(super) const fn name(&self) -> &'static str {
        match self.method {
            Method::Sgd => "sgd",
            Method::Momentum { .. } => "momentum",
            Method::Adagrad => "adagrad",
            Method::Adam(_) => "adam",
        }
    }

    /// Checks the options and fills in the defaults.
    pub(super) fn rule(&self) -> Result<Rule<T>> {
        let misplaced = |name, problem| Err(Error::new(ErrorKind::InvalidOption, name, problem));
        let check_decay = |name, x: T| check_option(name, x, x >= T::ZERO && x < T::ONE, "a value in [0, 1)");
        let (adam, adagrad) =
            (matches!(self.method, Method::Adam(_)), matches!(self.method, Method::Adagrad));
        if !adam && (self.betas.is_some() || self.epsilon.is_some()) {
            return misplaced(
                if self.betas.is_some() { "betas" } else { "epsilon" },
                "is an option of Adam only",
            );
        }
        if !adagrad && self.initial_accumulator.is_some() {
            return misplaced("initial_accumulator", "is an option of Adagrad only");
        }
        check_factors("learning_rate", &[self.rate])?;
        self.clip_norm.map_or(Ok(()), check_limit)?;
        if let Some([low, high]) = self.bounds {
            check_option("clamp", low, low < T::INFINITY, "a lower bound below infinity")?;
            let ordered = high >= low && high > -T::INFINITY;
            check_option("clamp", high, ordered, "an upper bound at or above the lower")?;
        }
        Ok(match self.method {
            Method::Sgd => Rule::Sgd,
            Method::Momentum { momentum, nesterov } => {
                check_decay("momentum", momentum)?;
                Rule::Momentum { momentum, nesterov }
            }
            Method::Adagrad => {
                let initial = self.initial_accumulator.unwrap_or(T::ONE / T::from(10.0));
                check_factors("initial_accumulator", &[initial])?;
                Rule::Adagrad { initial }
            }
            Method::Adam(decay) => {
                let decay = decay.unwrap_or(T::ZERO);
                let is_valid = decay >= T::ZERO && decay * self.rate <= T::ONE;
                check_option("weight_decay", decay, is_valid, "from 0 to 1 / learning_rate")?;
                // Quotients of exact values round to the nearest `T` without passing through `f64`.
                let ratio = |above: f32, below: f32| T::from(above) / T::from(below);
                let betas @ [beta1, beta2] = self.betas.unwrap_or([ratio(9.0, 10.0), ratio(999.0, 1000.0)]);
                let epsilon = self.epsilon.unwrap_or(ratio(1.0, 1e8));
                check_decay("beta1", beta1)?;
                check_decay("beta2", beta2)?;
                check_factors("epsilon", &[epsilon])?;
                Rule::Adam { betas, epsilon }
            }
        })
    }
}
