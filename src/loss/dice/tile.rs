//! Visits the pixels of an image in tiles, with a strip of neighbouring pixels for each class.

use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::softmax::top::{gap, shift};
use crate::math::{BLOCK, Buffer, Place, Total, exp_nonpositive, spans, sweep};
use crate::operand::{Geometry, Grad, Ids, Real, Source, class_of};
use crate::simd::{Lanes, Step, WIDEST, dispatch, vectorized};
use core::ops::Range;

pub(super) const MOST_CLASSES: usize = if cfg!(hosted) { 192 } else { 16 };

/// Elements in a tile.
const TILE: usize = if cfg!(hosted) { 8 * MOST_CLASSES } else { MOST_CLASSES };

/// In a tile, the label of what is ignored or padding.
const ABSENT: f32 = -1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Activation {
    Sigmoid,
    Softmax,
    None,
}

pub(super) enum Mask<'a, T> {
    Dense(Source<'a, T>),
    Ids(&'a Ids<'a>),
}

/// Of one class: `Σ min(p, y)`, `Σ max(p - y, 0)` and `Σ max(y - p, 0)`.
pub(super) type Overlap<T> = [Total<T>; 3];

/// A row of the geometry is a pixel.
pub(super) struct Pixels<'a, T> {
    pub(super) geometry: Geometry,
    pub(super) per_image: usize,
    pub(super) mask: Mask<'a, T>,
    pub(super) ignored: Option<i64>,
    pub(super) activation: Activation,
}

struct Tile<T> {
    values: [T; TILE],
    labels: [T; TILE],
    /// The distance between two strips.
    stride: usize,
    /// The pixels in each, with the padding that lets every tile run on one backend.
    len: usize,
}

impl<T: Real> Tile<T> {
    #[inline(always)]
    fn new(classes: usize) -> Self {
        let most = TILE.checked_div(classes).unwrap_or(TILE).min(BLOCK);
        let stride = if most > WIDEST { most - most % WIDEST } else { most };
        Self { values: [T::ZERO; TILE], labels: [T::ZERO; TILE], stride, len: 0 }
    }

    #[inline(always)]
    fn strip(&self, class: usize) -> Range<usize> {
        class * self.stride..class * self.stride + self.len
    }
}

impl<T: Real> Pixels<'_, T> {
    /// Ranges of at most `limit` of these pixels, in each of which a class's elements are evenly spaced.
    fn runs(
        &self,
        Range { mut start, end }: Range<usize>,
        limit: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let inner = self.geometry.inner;
        core::iter::from_fn(move || {
            let in_plane = if inner.get() > 1 { inner.get() - start % inner } else { limit };
            let len = (end - start).min(limit).min(in_plane);
            start += len;
            (len > 0).then_some(start - len..start)
        })
    }

    fn of_image(&self, image: usize) -> Range<usize> {
        image * self.per_image..(image + 1) * self.per_image
    }

    /// The first element of a class in the run that starts at `pixel`, and the distance to the next.
    fn locate(&self, pixel: usize, class: usize) -> (usize, usize) {
        let geometry = &self.geometry;
        (
            geometry.start(pixel) + class * geometry.step(),
            if geometry.step() > 1 { 1 } else { geometry.classes },
        )
    }

    /// Refuses a bad label or probability of a loss that `counts`, given its index.
    #[inline(never)]
    pub(super) fn check(&self, predictions: &Source<'_, T>, counts: &dyn Fn(usize) -> bool) -> Result<()> {
        let (geometry, classes) = (&self.geometry, self.geometry.classes);
        let first_loss = |pixel: usize| pixel.checked_div(self.per_image).unwrap_or(0) * classes;
        let refuse_outside_unit = |name, source: &Source<'_, T>, is_excused: &dyn Fn(usize, T) -> bool| {
            let (mut buffer, is_unit) =
                (Buffer::<T>::new(), |value: T| (value >= T::ZERO) & (value <= T::ONE));
            for span in spans(0..geometry.len(), BLOCK) {
                let values = source.slice(span.clone(), &mut buffer);
                if vectorized(
                    values.len(),
                    #[inline(always)]
                    || values.iter().fold(true, |all, &value| all & is_unit(value)),
                ) {
                    continue;
                }
                for (index, &value) in
                    span.zip(values).filter(|&(index, &value)| !is_unit(value) && !is_excused(index, value))
                {
                    let class = (index / geometry.inner).checked_rem(classes).unwrap_or(0);
                    if counts(first_loss(geometry.row_of(index)) + class) {
                        return Err(Error::value(
                            ErrorKind::Label,
                            name,
                            value,
                            Some(index),
                            "a value in [0, 1]",
                        ));
                    }
                }
            }
            Ok(())
        };
        let is_ignored = |label: T| self.ignored.is_some_and(|ignored| label == T::from_integer(ignored));
        if self.activation == Activation::None {
            refuse_outside_unit("probabilities", predictions, &|index, value| {
                value.is_nan()
                    || match &self.mask {
                        Mask::Dense(labels) => is_ignored(labels.get(index)),
                        Mask::Ids(ids) => Some(ids.get(geometry.row_of(index))) == self.ignored,
                    }
            })?;
        }
        let (ids, mut buffer) = match &self.mask {
            Mask::Dense(labels) => {
                return refuse_outside_unit("labels", labels, &|_, label| is_ignored(label));
            }
            Mask::Ids(ids) => (ids, Buffer::<i64>::new()),
        };
        for span in spans(0..geometry.rows, BLOCK) {
            for (pixel, &id) in span.clone().zip(ids.slice(span, &mut buffer)) {
                let is_valid = class_of(id, classes).is_some() || Some(id) == self.ignored;
                if !is_valid && (0..classes).any(|class| counts(first_loss(pixel) + class)) {
                    return Err(Error::class(id, pixel, classes));
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn load(&self, run: Range<usize>, predictions: &Source<'_, T>, tile: &mut Tile<T>) {
        let (len, absent, mut buffer) = (run.len(), T::from(ABSENT), Buffer::<i64>::new());
        tile.len = len.max(tile.stride.min(WIDEST));
        for class in 0..self.geometry.classes {
            let ((start, step), strip) = (self.locate(run.start, class), tile.strip(class));
            predictions.gather(start, step, tile.values.part_mut(strip.start..strip.start + len));
            tile.labels.part_mut(strip.start + len..strip.end).fill(absent);
            let labels = tile.labels.part_mut(strip.start..strip.start + len);
            let Mask::Dense(source) = &self.mask else {
                labels.fill(T::ZERO);
                continue;
            };
            source.gather(start, step, labels);
            if let Some(ignored) = self.ignored.map(T::from_integer) {
                labels.iter_mut().for_each(|label| *label = if *label == ignored { absent } else { *label });
            }
        }
        let Mask::Ids(ids) = &self.mask else { return };
        for (pixel, &id) in ids.slice(run, &mut buffer).iter().enumerate() {
            match class_of(id, self.geometry.classes).filter(|_| Some(id) != self.ignored) {
                Some(class) => tile.labels.set(class * tile.stride + pixel, T::ONE),
                None => (0..self.geometry.classes)
                    .for_each(|class| tile.labels.set(class * tile.stride + pixel, absent)),
            }
        }
    }

    /// Finds the overlap of each class in one image.
    #[inline(never)]
    pub(super) fn sum(&self, image: usize, predictions: &Source<'_, T>, overlaps: &mut [Overlap<T>]) {
        let (tile, overlaps) =
            (&mut Tile::new(self.geometry.classes), overlaps.part_mut(0..self.geometry.classes));
        overlaps.fill([Total::ZERO; 3]);
        for run in self.runs(self.of_image(image), tile.stride) {
            self.load(run, predictions, tile);
            self.normalize(tile);
            dispatch!(T, tile.len, registers = 2, add_overlaps(self.activation, tile, overlaps));
        }
    }

    /// Writes the gradient of one image, given each class's slope above a label and below.
    #[inline(never)]
    pub(super) fn write(
        &self,
        image: usize,
        predictions: &Source<'_, T>,
        slopes: &[[T; 2]],
        grad: &mut Grad<'_, T>,
    ) {
        let (tile, slopes) = (&mut Tile::new(self.geometry.classes), slopes.part(0..self.geometry.classes));
        for run in self.runs(self.of_image(image), tile.stride) {
            let held = predictions.is_in_grad().then(|| grad.contents());
            self.load(run.clone(), held.as_ref().unwrap_or(predictions), tile);
            self.normalize(tile);
            dispatch!(T, tile.len, registers = 2, differentiate(self.activation, tile, slopes));
            for class in 0..slopes.len() {
                let ((start, step), first) = (self.locate(run.start, class), tile.strip(class).start);
                grad.scatter(start, step, tile.labels.part(first..first + run.len()));
            }
        }
    }

    /// Under a softmax, turns the logits into probabilities.
    #[inline(never)]
    fn normalize(&self, tile: &mut Tile<T>) {
        if self.activation == Activation::Softmax {
            dispatch!(T, tile.len, registers = 2, softmax(tile, self.geometry.classes));
        }
    }
}

/// Replaces each of `out` by `step` of the place and of what is there.
#[inline(always)]
fn update<T: Real, V: Step<T>>(zero: V, out: &mut [T], step: impl Fn(Place<V>, V) -> V) {
    sweep(
        zero,
        out.len(),
        out,
        #[inline(always)]
        |at, old| (step(at, at.load(old)), []),
    );
}

#[inline(always)]
fn softmax<T: Real, V: Step<T>>(zero: V, tile: &mut Tile<T>, classes: usize) {
    let (mut tops, mut sums) = ([-T::INFINITY; BLOCK], [T::ZERO; BLOCK]);
    let (tops, sums) = (tops.part_mut(0..tile.len), sums.part_mut(0..tile.len));
    for class in 0..classes {
        let logits = tile.values.part(tile.strip(class));
        update(
            zero,
            tops,
            #[inline(always)]
            |at, top| top.at_least(at.load(logits)),
        );
    }
    for class in 0..classes {
        let strip = tile.strip(class);
        let values = tile.values.part_mut(strip);
        update(
            zero,
            values,
            #[inline(always)]
            |at, x| exp_nonpositive(gap(x, shift(at.load(tops)))),
        );
        update(
            zero,
            sums,
            #[inline(always)]
            |at, sum| sum + at.load(values),
        );
    }
    for class in 0..classes {
        let strip = tile.strip(class);
        update(
            zero,
            tile.values.part_mut(strip),
            #[inline(always)]
            |at, e| e / at.load(sums),
        );
    }
}

/// `p`, `1 - p`, and `p - y` without cancellation at a label of 0 or 1.
#[inline(always)]
fn compare<T: Real, V: Lanes<T>>(activation: Activation, value: V, y: V) -> (V, V, V) {
    let one = y.constant(1.0);
    if activation != Activation::Sigmoid {
        return (value, one - value, value - y);
    }
    let (small, is_low) = (exp_nonpositive(-value.abs()), value.less(y.constant(0.0)));
    let larger = one / (one + small);
    let (p, rest) = (V::select(is_low, small * larger, larger), V::select(is_low, larger, small * larger));
    (p, rest, p * (one - y) - y * rest)
}

#[inline(always)]
fn add_overlaps<T: Real, V: Step<T>>(
    zero: V,
    activation: Activation,
    tile: &Tile<T>,
    overlaps: &mut [Overlap<T>],
) {
    for (class, overlap) in overlaps.iter_mut().enumerate() {
        let (values, labels) = (tile.values.part(tile.strip(class)), tile.labels.part(tile.strip(class)));
        let sums = sweep(
            zero,
            tile.len,
            None,
            #[inline(always)]
            |at, _| {
                let y = at.load(labels);
                let (p, _, lead) = compare(activation, at.load(values), y);
                let (shared, lead) = (p.at_most(y).zero_if(y.less(zero)), lead.zero_if(y.less(zero)));
                (zero, [shared, lead.at_least(zero), (-lead).at_least(zero)])
            },
        );
        for (total, sum) in overlap.iter_mut().zip(sums) {
            *total = total.add_unguarded(sum.value());
        }
    }
}

/// Replaces the labels by the gradient.
#[inline(always)]
fn differentiate<T: Real, V: Step<T>>(
    zero: V,
    activation: Activation,
    tile: &mut Tile<T>,
    slopes: &[[T; 2]],
) {
    let (mut means, one) = ([T::ZERO; BLOCK], zero.constant(1.0));
    let means = means.part_mut(0..tile.len);
    for (class, &[above, below]) in slopes.iter().enumerate() {
        let strip = tile.strip(class);
        let (values, labels) = (tile.values.part(strip.clone()), tile.labels.part_mut(strip));
        update(
            zero,
            labels,
            #[inline(always)]
            |at, y| {
                let (p, rest, lead) = compare(activation, at.load(values), y);
                // A probability can leave a label of 0 or 1 in one direction only.
                let side =
                    V::select(lead.is_zero(), one.only_if(y.is_zero()) - one.only_if(y.equal(one)), lead);
                let slope =
                    V::select(side.less(zero), zero.splat(below), zero.splat(above)).zero_if(side.is_zero());
                let chain = match activation {
                    Activation::Sigmoid => p * rest,
                    Activation::Softmax => p,
                    Activation::None => one,
                };
                chain.weighted(slope.zero_if(y.less(zero)))
            },
        );
        if activation == Activation::Softmax {
            update(
                zero,
                means,
                #[inline(always)]
                |at, mean| mean + at.load(labels),
            );
        }
    }
    for class in 0..if activation == Activation::Softmax { slopes.len() } else { 0 } {
        let strip = tile.strip(class);
        let values = tile.values.part(strip.clone());
        update(
            zero,
            tile.labels.part_mut(strip),
            #[inline(always)]
            |at, own| own - at.load(values).weighted(at.load(means)),
        );
    }
}
