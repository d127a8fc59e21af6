//! `losskit::kernel::integer`.

use crate::meter::{Meter, call};
use losskit::Result;
use losskit::kernel::integer::*;

pub fn call_kernels(meter: &mut Meter) -> Result<()> {
    let (mut signed, mut unsigned) = (SigmoidTable::<i8>::new(0.1, 0)?, SigmoidTable::<u8>::new(0.1, 0)?);
    call!(meter, SigmoidTable::rebuild(&mut signed, 0.2, 1));
    call!(meter, SigmoidTable::rebuild(&mut unsigned, 0.2, 1));
    call!(meter, sigmoid(&signed, &[1; 6][..], &mut [0; 6][..]));
    call!(meter, sigmoid(&unsigned, &[1; 6][..], &mut [0; 6][..]));
    call_on_table::<i8>(meter, 1)?;
    call_on_table::<u8>(meter, 1)?;
    let wide = call_on_table::<i16>(meter, 1)?;
    call!(meter, sigmoid(&wide, &[1; 6][..], &mut [0; 6][..]));
    Ok(())
}

fn call_on_table<Q: Quantized>(meter: &mut Meter, logit: Q) -> Result<ExpTable<Q>> {
    let (mut table, logits, out) = (ExpTable::new(0.1, 0)?, &[logit; 6][..], &mut [logit; 6][..]);
    call!(meter, ExpTable::rebuild(&mut table, 0.2, 1));
    call!(meter, softmax(&table, logits, 3, &mut *out));
    call!(meter, log_softmax(&table, logits, 3, &mut *out));
    call!(meter, sparse_softmax_cross_entropy(&table, logits, 3, &[0_u8, 2][..], Some(&mut [0; 6][..])));
    call!(meter, sigmoid_cross_entropy(&table, logits, &[true; 6][..], Some(&mut [0; 6][..])));
    Ok(table)
}

/// These return a table, and so have one on their stack.
pub fn call_constructors(meter: &mut Meter) -> Result<()> {
    let (exponentials, sigmoids) = (ExpTable::<i8>::new, SigmoidTable::<i8>::new);
    call!(meter, exponentials(0.1, 0));
    call!(meter, sigmoids(0.1, 0));
    Ok(())
}
