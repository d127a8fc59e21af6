//! `losskit::saved`.

use crate::T;
use crate::meter::{Meter, call};
use losskit::Result;
use losskit::head::Evaluation;
use losskit::metric::*;
use losskit::saved::{self, Load, Save, Storage};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (slots, piece) = (&mut [[0_u8; 160]; 2], &mut [0; 32][..]);
    call!(meter, Ok Storage::slot_len(&mut *slots));
    call!(meter, Storage::erase(&mut *slots, 1));
    call!(meter, Storage::write(&mut *slots, 1, 32, &*piece));
    call!(meter, Storage::read(&mut *slots, 1, 32, &mut *piece));

    // The parts are hidden, so the link covers the code of each kind. An `Auc` differs only in length.
    let parts: &mut [&mut dyn Load] = &mut [
        &mut [0.5 as T; 3],
        &mut &mut [1_i16; 3][..],
        &mut Mean::<T>::new(),
        &mut Perplexity::<T>::new(),
        &mut Accuracy::<T>::new(),
        &mut TopKAccuracy::<T>::new(2)?,
        &mut PrecisionRecall::<T>::new(0.5)?,
        &mut ConfusionMatrix::new([Tally::<T>::ZERO])?,
        &mut ClassDistribution::new([Tally::<T>::ZERO], 1.0)?,
        &mut Evaluation::new([Tally::<T>::ZERO; 3]),
    ];
    for part in parts {
        let source: &[&dyn Save] = &[&**part];
        call!(meter, Ok saved::len(source));
        call!(meter, saved::save(slots as &mut dyn Storage, 1, source));
        call!(meter, saved::load(slots as &mut dyn Storage, 1, core::slice::from_mut(part)));
    }
    Ok(())
}
