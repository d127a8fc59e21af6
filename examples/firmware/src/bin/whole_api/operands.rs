//! The inputs that the other modules share, and the API that builds them.

use crate::T;
use crate::meter::{Meter, call, each};
use core::hash::{Hash, Hasher};
use core::hint::black_box;
use half::{bf16, f16};
use losskit::{Backend, Error, ErrorKind, Grad, Labels, Logits, Outputs, Reduction, Result, View, Weights};

pub const ROWS: usize = 6;
pub const CLASSES: usize = 3;
/// More than one block.
pub const LEN: usize = ROWS * CLASSES;

/// In (0, 1), so that they serve as logits, probabilities, labels and weights.
pub static VALUES: [T; LEN] =
    [0.1, 0.7, 0.2, 0.5, 0.4, 0.1, 0.3, 0.1, 0.6, 0.8, 0.1, 0.1, 0.2, 0.2, 0.6, 0.4, 0.3, 0.3];
/// Their sums overflow, which takes the cold paths.
pub static HUGE: [T; LEN] = {
    let mut values = [T::MAX; LEN];
    (values[0], values[4]) = (T::MIN, T::MIN);
    values
};
static PADDED: [bf16; LEN + ROWS] = [bf16::from_f32_const(0.25); LEN + ROWS];
pub static IDS: [u8; ROWS] = [0, 1, 2, 1, 0, 2];
pub static PER_ROW: [T; ROWS] = [1.0, 2.0, 0.0, 0.5, 1.0, 3.0];
pub static PER_CLASS: [T; CLASSES] = [1.0, 2.0, 0.5];

pub fn matrix<E>(values: &[E]) -> Result<View<'_, E>> {
    View::new(black_box(values), black_box(&[ROWS, CLASSES]))
}

/// `[ROWS, CLASSES]` logits: ordinary, huge, quantized, and narrow with gaps.
pub fn every_logits() -> Result<[Logits<'static, T>; 4]> {
    let quantized = Logits::int8(matrix(&[3; LEN])?, 0.125, 0)?;
    let with_gaps = Logits::bf16(&PADDED).strided(&[ROWS, CLASSES], &[CLASSES + 1, 1])?;
    Ok([matrix(&VALUES)?.into(), matrix(&HUGE)?.into(), quantized, with_gaps])
}

/// Logits with their classes on axis 1, their class ids, and their dense labels. All have gaps.
pub fn channels_first() -> Result<(Logits<'static, T>, Labels<'static, T>, Labels<'static, T>)> {
    let (shape, strides) = (&[2, CLASSES, ROWS / 2], &[LEN / 2 + 1, ROWS / 2, 1]);
    let ids = Labels::classes(&[0_i16, 1, 2, 9, 1, 0, 2]).strided(&[2, ROWS / 2], &[ROWS / 2 + 1, 1])?;
    Ok((Logits::bf16(&PADDED).strided(shape, strides)?, ids, Labels::bf16(&PADDED).strided(shape, strides)?))
}

/// A gradient of this shape, with a gap after each element.
pub fn with_gaps<'a>(buffer: &'a mut [bf16; 4 * LEN], shape: &[usize]) -> Result<Grad<'a, T>> {
    let (mut strides, mut stride) = ([0; 3], 2);
    let strides = strides.get_mut(..shape.len()).unwrap_or_default();
    for (slot, size) in strides.iter_mut().zip(shape).rev() {
        (*slot, stride) = (stride, stride * size);
    }
    Grad::bf16(buffer).strided(shape, strides)
}

/// One weight for each index along the first axis.
pub fn per_example(logits: &Logits<'_, T>) -> &'static [T] {
    logits.shape().first().and_then(|&len| PER_ROW.get(..len)).unwrap_or_default()
}

pub fn hash<V: Hash>(meter: &mut Meter, value: &V) {
    struct Sink;
    impl Hasher for Sink {
        fn write(&mut self, bytes: &[u8]) {
            black_box(bytes);
        }
        fn finish(&self) -> u64 {
            0
        }
    }
    call!(meter, Ok V::hash(value, &mut Sink));
}

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (view, logits) = (matrix(&VALUES)?, Logits::<T>::from(&VALUES));
    call!(meter, View::new(&VALUES[..], &[ROWS, CLASSES][..]));
    call!(meter, Ok View::vector(&VALUES[..]));
    call!(meter, Ok View::matrix(&[[1.0, 2.0]][..]));
    call!(meter, Ok View::shape(&view));
    call!(meter, Ok View::as_slice(&view));
    each!(meter, View<T>: from(&VALUES), from(&VALUES[..]));
    each!(meter, Logits<T>: from(view), shape(&logits));

    type Narrow<'a> = Logits<'a, T>;
    call!(meter, Narrow::int8(&[1][..], 0.5, 0));
    call!(meter, Narrow::uint8(&[1][..], 0.5, 0));
    call!(meter, Narrow::int16(&[1][..], 0.5, 0));
    let (shape, strides) = (&[2, 2][..], &[3, 1][..]);
    call!(meter, Narrow::strided(logits, shape, strides));
    call!(meter, Ok Narrow::f16(&[f16::ONE][..]));
    call!(meter, Ok Narrow::bf16(&[bf16::ONE][..]));
    type Targets<'a> = Labels<'a, T>;
    call!(meter, Ok Targets::dense(view));
    call!(meter, Ok Targets::classes(&IDS[..]));
    call!(meter, Ok Targets::constant(1.0));
    call!(meter, Ok Targets::names(&["a"][..]));
    call!(meter, Ok Targets::f16(&[f16::ONE][..]));
    call!(meter, Ok Targets::bf16(&[bf16::ONE][..]));
    call!(meter, Targets::strided(Labels::dense(view), shape, strides));
    call!(meter, Weights::strided(Weights::broadcast(view), shape, strides));
    each!(meter, Weights<T>: mask(&[true][..]), mask(&[1_u64][..]));
    call!(meter, Ok Weights::scalar(1.0 as T));
    call!(meter, Ok Weights::per_example(view));
    call!(meter, Ok Weights::broadcast(view));

    let out = &mut [0.0 as T; LEN][..];
    each!(meter, Weights<T>: default());
    each!(meter, Reduction<T>: default());
    each!(meter, Grad<T>: overwrite(&mut *out), accumulate(&mut *out), scale(Grad::overwrite(out), 2.0));
    let (mut ieee, mut brain) = ([f16::ONE], [bf16::ONE]);
    each!(meter, Grad<T>: f16(&mut ieee[..]), bf16(&mut brain[..]), accumulating(Grad::overwrite(out)));
    call!(meter, Grad::strided(Grad::overwrite(out), shape, strides));
    each!(meter, Outputs<T>:
        new(),
        default(),
        losses(Outputs::new(), &mut *out),
        upstream(Outputs::new(), &VALUES[..]),
        grad(Outputs::new(), Grad::overwrite(out)),
        weight_grad(Outputs::new(), Grad::overwrite(out))
    );

    call!(meter, Ok Error::new(ErrorKind::Unsupported, "operand", "problem"));
    let error = Error::new(ErrorKind::Unsupported, "operand", "problem");
    call!(meter, Ok Error::kind(&error));
    call!(meter, Ok Error::operand(&error));
    each!(meter, Backend: current(), name(Backend::current()));
    hash(meter, &Backend::current());
    hash(meter, &error.kind());
    Ok(())
}
