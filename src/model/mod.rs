//! Layers and optimizers.
