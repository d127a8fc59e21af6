//! Cuts a large call into parts at places that depend only on its shape, so that the result has
//! the same bits on any number of threads, and without the `rayon` feature.

use crate::operand::{Geometry, Real};
use crate::rows::Work;

/// Runs `task`, which reads `cost` elements per loss, on each part of `work`, and merges in order.
#[inline(always)]
pub(super) fn in_halves<T: Real, R: Send>(
    work: &mut Work<'_, '_, T>,
    geometry: &Geometry,
    cost: usize,
    task: &(impl Fn(&mut Work<'_, '_, T>) -> R + Sync),
    merge: fn(R, R) -> R,
) -> R {
    /// Less work than this is not worth another thread's waking.
    const LEAF: usize = 1 << 17;
    let len = work.rows.len();
    // Neighbouring long rows overlap their passes, so a few are kept together.
    let leaf = if len < 16 { 8 * LEAF } else { LEAF };
    // A microcontroller has no threads to prepare for, and no stack to spare for recursion.
    if const { cfg!(hosted) } && len * cost > leaf {
        halve(work, geometry, cost, task, merge)
    } else {
        task(work)
    }
}

#[inline(never)]
fn halve<T: Real, R: Send>(
    work: &mut Work<'_, '_, T>,
    geometry: &Geometry,
    cost: usize,
    task: &(impl Fn(&mut Work<'_, '_, T>) -> R + Sync),
    merge: fn(R, R) -> R,
) -> R {
    let (start, end, len) = (work.rows.start, work.rows.end, work.rows.len());
    // Halves that start on a cache line share none. Interleaved rows share a buffer, and stay together.
    let half = if len >= 128 && len / 128 * 64 >= geometry.step() { len / 128 * 64 } else { len / 2 };
    let middle = start + half - half % geometry.inner;
    if middle == start {
        return task(work);
    }
    let run = |mut part: Work<'_, '_, T>| in_halves(&mut part, geometry, cost, task, merge);
    #[cfg(feature = "rayon")]
    if let Some([mut first_out, mut second_out]) = match &mut work.out {
        Some(out) => out.split_at(middle * geometry.classes).map(|halves| halves.map(Some)),
        None => Some([None, None]),
    } {
        let results = work.results.as_deref_mut().map(|results| results.split_at_mut(middle - start)).unzip();
        let (weights, scale) = (work.weights, work.scale);
        let (first, second) = crate::simd::join(
            || run(Work { rows: start..middle, weights, results: results.0, out: first_out.as_mut(), scale }),
            || run(Work { rows: middle..end, weights, results: results.1, out: second_out.as_mut(), scale }),
        );
        return merge(first, second);
    }
    let first = run(work.part(start..middle));
    merge(first, run(work.part(middle..end)))
}
