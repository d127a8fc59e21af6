//! Penalties.
