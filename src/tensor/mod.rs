//! Reductions and softmax over axes.
