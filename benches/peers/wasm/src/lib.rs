//! What `contestants.mjs` calls. An error traps.

use losskit::loss::SoftmaxCrossEntropy;
use losskit::{Backend, Labels, Loss, View, Weights, kernel, tensor};

/// A job's buffers, which JavaScript fills and reads in this module's memory.
pub struct Job {
    shape: Vec<usize>,
    logits: Vec<f32>,
    classes: Vec<i64>,
    out: Vec<f32>,
}

#[unsafe(no_mangle)]
pub extern "C" fn new_job(rows: usize, columns: usize, pixels: usize) -> Box<Job> {
    assert_eq!(Backend::current(), Backend::Simd128);
    let shape: Vec<_> = [rows, columns].into_iter().chain((pixels > 1).then_some(pixels)).collect();
    let logits = vec![0.0; shape.iter().product()];
    Box::new(Job { shape, out: logits.clone(), logits, classes: vec![0; rows] })
}

#[unsafe(no_mangle)]
pub extern "C" fn logits(job: &mut Job) -> *mut f32 {
    job.logits.as_mut_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn classes(job: &mut Job) -> *mut i64 {
    job.classes.as_mut_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn out(job: &Job) -> *const f32 {
    job.out.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn probabilities(job: &mut Job) {
    tensor::softmax(View::new(&job.logits, &job.shape).unwrap(), 1, &mut job.out).unwrap();
}

#[unsafe(no_mangle)]
pub extern "C" fn log_probabilities(job: &mut Job) {
    tensor::log_softmax(View::new(&job.logits, &job.shape).unwrap(), 1, &mut job.out).unwrap();
}

#[unsafe(no_mangle)]
pub extern "C" fn logistic(job: &mut Job) {
    kernel::sigmoid(&job.logits[..], &mut job.out).unwrap();
}

/// The loss, as the first element of `out`.
#[unsafe(no_mangle)]
pub extern "C" fn softmax(job: &mut Job) {
    let (logits, ids) = (View::new(&job.logits, &job.shape).unwrap(), Labels::classes(&job.classes[..]));
    job.out[0] = SoftmaxCrossEntropy::new().forward(logits, ids, Weights::ONE).unwrap().value();
}
