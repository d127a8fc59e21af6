//! The C kernels, beside the Rust ones that they stand for.

use crate::arena::{Arena, Role, STALE};
use crate::operands::{Owned, Type, floats, single};
use arbitrary::Arbitrary;
use losskit::{Grad, Result, kernel};
use losskit_c::*;
use losskit_fuzz::input::{Float, Length, Shape, Values, bits};

#[derive(Arbitrary, Debug)]
pub struct Flat {
    function: FlatFunction,
    len: Length,
    in_place: bool,
    values: [Values; 3],
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum FlatFunction {
    WeightedSum,
    Mean(Float),
    Count,
    Softmax,
    Sparse(i8),
    Sigmoid,
    Map(u8),
    Backward(u8),
}

impl Flat {
    pub fn check(&self, arena: &Arena) {
        let len = self.len.get();
        let [x, y, w] =
            [(0, -8.0), (1, 0.0), (2, 0.0)].map(|(index, low)| floats(&self.values[index], len, low, 1.0));
        let in_place = self.in_place
            && matches!(
                self.function,
                FlatFunction::Softmax | FlatFunction::Sparse(_) | FlatFunction::Sigmoid
            );
        let (labels, weights, value) = (arena.input(&y), arena.input(&w), arena.output(1));
        let logits = arena.array(&x, if in_place { Role::Output } else { Role::Input });
        let (out, count) =
            (if in_place { logits } else { arena.output(len) }, arena.array(&[0_usize], Role::Output));
        let (n, mut expected) = (arena.len(len), vec![STALE; len]);
        let grad = Grad::overwrite(&mut expected);

        // SAFETY, of every call in this file: the arena keeps the contract.
        let (status, twin): (_, Result<f32>) = match self.function {
            FlatFunction::WeightedSum => (
                arena.call(|error| unsafe { losskit_weighted_sum(logits, weights, n, value, error) }),
                kernel::weighted_sum(&x, &w),
            ),
            FlatFunction::Mean(by) => (
                arena.call(|error| unsafe { losskit_safe_mean(logits, n, single(by), value, error) }),
                Ok(kernel::safe_mean(&x, single(by))),
            ),
            FlatFunction::Count => {
                let status = arena.call(|error| unsafe { losskit_count_nonzero(logits, n, count, error) });
                assert!(!arena.is_sound() || arena.read(count, 1) == [kernel::count_nonzero(&x)]);
                (status, Ok(STALE))
            }
            FlatFunction::Softmax => (
                arena.call(|error| unsafe {
                    losskit_softmax_cross_entropy(logits, labels, n, value, out, error)
                }),
                kernel::softmax_cross_entropy_fused(&x, &y, grad),
            ),
            FlatFunction::Sparse(id) => (
                arena.call(|error| unsafe {
                    losskit_sparse_softmax_cross_entropy(logits, id.into(), n, value, out, error)
                }),
                kernel::sparse_softmax_cross_entropy_fused(&x, i32::from(id), grad),
            ),
            FlatFunction::Sigmoid => (
                arena.call(|error| unsafe {
                    losskit_sigmoid_cross_entropy(logits, labels, weights, n, value, out, error)
                }),
                kernel::sigmoid_cross_entropy_fused(&x, &y, Some(&w), grad),
            ),
            FlatFunction::Map(index) => {
                let index = usize::from(index % 4);
                let function = [losskit_exp, losskit_log, losskit_log1p, losskit_softplus][index];
                let twin = [kernel::exp, kernel::log, kernel::log1p, kernel::softplus][index];
                (
                    arena.call(|error| unsafe { function(logits, n, out, error) }),
                    twin(&x, &mut expected).map(|()| STALE),
                )
            }
            FlatFunction::Backward(index) => {
                let index = usize::from(index % 3);
                let function =
                    [losskit_sigmoid_backward, losskit_softmax_backward, losskit_log_softmax_backward][index];
                let twin =
                    [kernel::sigmoid_backward, kernel::softmax_backward, kernel::log_softmax_backward][index];
                (
                    arena.call(|error| unsafe { function(logits, labels, n, out, error) }),
                    twin(&x, &y, grad).map(|()| STALE),
                )
            }
        };
        if n > len || (n > 0 && (logits.is_null() || !logits.is_aligned())) {
            assert_ne!(status, LOSSKIT_OK);
        } else if arena.is_sound() {
            assert_eq!(status == LOSSKIT_OK, twin.is_ok(), "status {status}");
            if let Ok(twin) = twin {
                assert_eq!(bits(&arena.read(value, 1)), bits(&[twin]));
                assert_eq!(bits(&arena.read(out, len)), bits(&expected));
            }
        }
    }
}

#[derive(Arbitrary, Debug)]
pub struct Rows {
    function: RowFunction,
    kind: Type,
    shape: Shape,
    values: Values,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum RowFunction {
    Softmax,
    LogSoftmax,
    Sigmoid,
    LogSumExp,
    ToInt8,
    TopK(u8),
}

impl Rows {
    pub fn check(&self, arena: &Arena) {
        let owned = Owned::new(self.kind, &self.values, self.shape.get(), -8.0, 8.0);
        let (all, logits) = (owned.len(), arena.record(owned.lend(arena), false));
        let rows: usize = owned.shape.iter().rev().skip(1).product();
        let write =
            |function: unsafe extern "C" fn(*const Tensor, *mut f32, usize, *mut ErrorDetail) -> Status,
             len| {
                let (out, given) = (arena.output(len), arena.len(len));
                let status = arena.call(|error| unsafe { function(logits, out, given, error) });
                if arena.is_sound() && all > 0 {
                    assert_eq!(status == LOSSKIT_OK, owned.logits().is_some(), "status {status}");
                }
                (arena.is_sound() && status == LOSSKIT_OK && all > 0).then(|| arena.read(out, len))
            };
        // To Rust, all the logits are one row.
        let compare = |found: Option<Vec<f32>>, twin: &dyn Fn(&mut [f32]) -> Result<()>| {
            let Some(found) = found.filter(|_| rows == 1) else { return };
            let mut expected = vec![STALE; found.len()];
            twin(&mut expected).unwrap();
            assert_eq!(bits(&found), bits(&expected));
        };
        let row = || owned.logits().unwrap();
        match self.function {
            RowFunction::Softmax => compare(write(losskit_softmax, all), &|out| kernel::softmax(row(), out)),
            RowFunction::LogSoftmax => {
                compare(write(losskit_log_softmax, all), &|out| kernel::log_softmax(row(), out))
            }
            RowFunction::Sigmoid => compare(write(losskit_sigmoid, all), &|out| kernel::sigmoid(row(), out)),
            RowFunction::LogSumExp => compare(write(losskit_log_sum_exp, rows), &|out| {
                out.fill(kernel::log_sum_exp(row()));
                Ok(())
            }),
            RowFunction::ToInt8 => {
                let (out, len) = (arena.array(&vec![1_i8; all], Role::Output), arena.len(all));
                arena.call(|error| unsafe { losskit_softmax_to_int8(logits, out, len, error) });
            }
            RowFunction::TopK(k) => {
                let k = usize::from(k % 8);
                let (out, len) =
                    (arena.array(&vec![usize::MAX; rows * k], Role::Output), arena.len(rows * k));
                let k = arena.len(k);
                if arena.call(|error| unsafe { losskit_top_k(logits, k, out, len, error) }) == LOSSKIT_OK
                    && arena.is_sound()
                {
                    assert!(arena.read(out, len).iter().all(|&index| index < all / rows));
                }
            }
        }
    }
}
