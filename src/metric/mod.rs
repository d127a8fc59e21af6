//! Streaming metrics.
