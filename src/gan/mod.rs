//! GAN models.
