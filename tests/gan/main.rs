//! The adversarial losses, and the GAN layer over networks of our own.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/plain_network.rs"]
mod plain_network;
#[path = "../support/mod.rs"]
mod support;

mod adversarial;
mod models;
mod table;
mod training;
