//! What a generator and a discriminator each minimise, given the discriminator's scores.
//!
//! Each loss is a small `Copy` value of options with TF-GAN's defaults, used through the
//! [`Adversarial`] trait. It is the sum of a term over the real scores `r` and a term over the
//! generated scores `g`, each with its own weights and reduced on its own.
//!
//! ```
//! use losskit::adversarial::{Adversarial, Hinge, Scores};
//! use losskit::{Grad, Weights};
//! let (mut real_grad, mut generated_grad) = ([0.0; 2], [0.0; 2]);
//! let real = Scores::new(&[0.5, 2.0]).grad(Grad::overwrite(&mut real_grad));
//! let generated = Scores::new(&[1.0, f32::NAN])
//!     .weights(Weights::per_example(&[1.0, 0.0]))
//!     .grad(Grad::overwrite(&mut generated_grad));
//! assert_eq!(Hinge::new().discriminator(real, generated)?.value(), 0.25 + 2.0);
//! assert_eq!((real_grad, generated_grad), ([-0.5, 0.0], [1.0, 0.0]));
//! # Ok::<(), losskit::Error>(())
//! ```

/// Adds `Default` and `reduction` to a loss with a `const fn new()` and a field `reduction`.
macro_rules! adversarial_options {
    ($($name:ident),*) => {$(
        impl<T: $crate::Real> $name<T> {
            /// Sets how the weighted losses of each term become one number.
            #[must_use]
            pub const fn reduction(mut self, reduction: $crate::Reduction<T>) -> Self {
                self.reduction = reduction;
                self
            }
        }

        impl<T: $crate::Real> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }
    )*};
}

mod acgan;
mod interface;
mod least_squares;
mod minimax;
mod relativistic;
mod scores;
mod wasserstein;

pub use acgan::Acgan;
pub use interface::{Adversarial, ReducedPair};
pub use least_squares::LeastSquares;
pub use minimax::{Minimax, Modified};
pub use relativistic::Relativistic;
pub use scores::Scores;
pub use wasserstein::{Hinge, Wasserstein};
