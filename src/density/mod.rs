//! Log-densities.
