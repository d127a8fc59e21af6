//! What the C interface needs beyond the API. Any of it may change in any release.

use crate::metric::{ModelComparison, Tally};

/// A classifier's evaluation on plain slices.
pub mod flat {
    pub use crate::head::flat::*;
}

/// Saving parts whose types are known only at run time.
pub mod untyped {
    pub use crate::saved::untyped::*;
}

/// The whole state of a comparison, apart from its options.
pub const fn comparison_tallies(comparison: &mut ModelComparison<f32>) -> &mut [Tally<f32>; 8] {
    &mut comparison.tallies
}
