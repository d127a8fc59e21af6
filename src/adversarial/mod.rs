//! Adversarial losses.
