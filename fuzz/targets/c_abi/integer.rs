//! The integer kernels and their tables, beside the Rust ones.

use crate::arena::{Arena, Role};
use crate::operands::single;
use arbitrary::Arbitrary;
use losskit::kernel::integer as twin;
use losskit_c::*;
use losskit_fuzz::input::{Float, Length, Values};
use std::fmt::Debug;

#[derive(Arbitrary, Debug)]
pub struct Case {
    element: u8,
    function: Function,
    with_grad: bool,
    sizes: [Length; 2],
    scale: Option<Float>,
    zero_point: i8,
    logits: Values,
    labels: Values,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Function {
    Softmax,
    LogSoftmax,
    Sigmoid,
    Sparse,
    Binary,
}

/// An output in the arena, and one with the same contents for the twin.
struct Out<T>(*mut T, Vec<T>);

impl<T: Copy + Debug + PartialEq + From<bool>> Out<T> {
    fn new(arena: &Arena, len: Option<usize>) -> Self {
        let stale = vec![T::from(true); len.unwrap_or(0)];
        Self(len.map_or(std::ptr::null_mut(), |_| arena.array(&stale, Role::Output)), stale)
    }

    fn assert_equal(&self, arena: &Arena) {
        assert_eq!(arena.read(self.0, self.1.len()), self.1);
    }
}

/// Makes the calls for one type of logits. `$table` is the kind that its sigmoid takes.
macro_rules! check {
    ($case:ident, $arena:ident, $type:ty, $dtype:ident, $table:ident, $init:ident,
     [$softmax:ident, $log_softmax:ident, $sigmoid:ident, $sparse:ident, $binary:ident]) => {{
        let (rows, classes) = ($case.sizes[0].get().min(8), $case.sizes[1].get());
        let (scale, zero, len) =
            ($case.scale.map_or(0.03, single), i32::from($case.zero_point), rows * classes);
        let x = $case.logits.fill::<f64>(len, <$type>::MIN.into(), <$type>::MAX.into());
        let x = Vec::from_iter(x.into_iter().map(|x| x as $type));
        let ids = Vec::from_iter($case.labels.ids(rows, classes).into_iter().map(|id| id as i32));
        let bits = Vec::from_iter($case.labels.ids(len, 2).into_iter().map(|bit| bit as u8));

        // A table that was refused stays all zeros, which every function must notice.
        let (dtype, is_sigmoid) = ($arena.code($dtype), $case.function == Function::Sigmoid);
        let size = if is_sigmoid { size_of::<$table>() } else { size_of::<ExpTable>() };
        let table = $arena.array(&vec![0_u32; size / 4], Role::Output);
        // SAFETY, of both calls: the arena keeps the contract.
        $arena.call(|error| unsafe {
            match is_sigmoid {
                true => $init(table.cast(), dtype, scale, zero, error),
                false => losskit_exp_table_init(table.cast(), dtype, scale, zero, error),
            }
        });
        let (logits, labels, binary) = ($arena.input(&x), $arena.input(&ids), $arena.input(&bits));
        let (mut out, mut loss) = (Out::<$type>::new($arena, Some(len)), Out::<u64>::new($arena, Some(1)));
        let mut grad = Out::<i16>::new($arena, $case.with_grad.then_some(len));
        let [n, c, all] = [rows, classes, len].map(|size| $arena.len(size));
        let status = $arena.call(|error| unsafe {
            match $case.function {
                Function::Softmax => $softmax(table.cast(), logits, n, c, out.0, error),
                Function::LogSoftmax => $log_softmax(table.cast(), logits, n, c, out.0, error),
                Function::Sigmoid => $sigmoid(table.cast(), logits, all, out.0, error),
                Function::Sparse => $sparse(table.cast(), logits, labels, n, c, loss.0, grad.0, error),
                Function::Binary => $binary(table.cast(), logits, binary, all, loss.0, grad.0, error),
            }
        });
        if $arena.is_sound() {
            let (own_grad, mut keep) = ($case.with_grad.then_some(&mut grad.1[..]), |sum| loss.1[0] = sum);
            let result = twin::ExpTable::new(scale, zero).and_then(|table| match $case.function {
                Function::Softmax => twin::softmax(&table, &x, classes, &mut out.1),
                Function::LogSoftmax => twin::log_softmax(&table, &x, classes, &mut out.1),
                Function::Sigmoid => twin::sigmoid(&twin::$table::new(scale, zero)?, &x, &mut out.1),
                Function::Sparse => {
                    twin::sparse_softmax_cross_entropy(&table, &x, classes, &ids, own_grad).map(&mut keep)
                }
                Function::Binary => twin::sigmoid_cross_entropy(&table, &x, &bits, own_grad).map(&mut keep),
            });
            assert_eq!(status == LOSSKIT_OK, result.is_ok(), "status {status}, {result:?}");
            out.assert_equal($arena);
            loss.assert_equal($arena);
            grad.assert_equal($arena);
        }
    }};
}

impl Case {
    #[rustfmt::skip]
    pub fn check(&self, arena: &Arena) {
        match self.element % 3 {
            0 => check!(self, arena, i8, LOSSKIT_DTYPE_I8, SigmoidTable, losskit_sigmoid_table_init,
                [losskit_softmax_int8, losskit_log_softmax_int8, losskit_sigmoid_int8,
                 losskit_sparse_softmax_cross_entropy_int8, losskit_sigmoid_cross_entropy_int8]),
            1 => check!(self, arena, u8, LOSSKIT_DTYPE_U8, SigmoidTable, losskit_sigmoid_table_init,
                [losskit_softmax_uint8, losskit_log_softmax_uint8, losskit_sigmoid_uint8,
                 losskit_sparse_softmax_cross_entropy_uint8, losskit_sigmoid_cross_entropy_uint8]),
            _ => check!(self, arena, i16, LOSSKIT_DTYPE_I16, ExpTable, losskit_exp_table_init,
                [losskit_softmax_int16, losskit_log_softmax_int16, losskit_sigmoid_int16,
                 losskit_sparse_softmax_cross_entropy_int16, losskit_sigmoid_cross_entropy_int16]),
        }
    }
}
