//! Calibration, temperatures and the comparison of two models, beside the Rust ones.

use crate::arena::{Arena, Role};
use crate::operands::{BatchPlan, Owned, OwnedBatch, Type};
use arbitrary::Arbitrary;
use losskit::metric::{
    Calibration, Estimate, ModelComparison, Tally, fit_binary_temperature, fit_temperature,
};
use losskit_c::*;
use losskit_fuzz::input::{Shape, Values, bits};

#[derive(Arbitrary, Debug)]
pub struct Case {
    function: Function,
    by_class: bool,
    /// A byte in the fresh state, which must be noticed.
    stray: Option<u16>,
    batch: BatchPlan,
}

#[derive(Arbitrary, Debug)]
enum Function {
    Calibration { tallies: u8 },
    Temperature,
    Comparison { ignored: Option<i8>, base: (Type, Option<Shape>, Values) },
}

/// A sound call must give what is `expected`, or say that it is undefined.
#[track_caller]
fn check_result(arena: &Arena, status: Status, out: *mut f32, expected: Option<&[f32]>) {
    assert_eq!(status, expected.map_or(LOSSKIT_ERROR_UNDEFINED, |_| LOSSKIT_OK));
    expected
        .into_iter()
        .for_each(|expected| assert_eq!(bits(&arena.read(out, expected.len())), bits(expected)));
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let by_class = self.by_class || matches!(self.function, Function::Comparison { .. });
        let mut batch = self.batch.build(if by_class { Type::I64 } else { Type::F32 }, by_class);
        // SAFETY, of every call in this file: the arena keeps the contract.
        match &self.function {
            Function::Calibration { tallies } => {
                if !by_class {
                    batch.logits = self.batch.logits(self.batch.shape.get(), [0.0, 1.0]);
                }
                self.calibrate(arena, &batch, usize::from(tallies.wrapping_add(3) % 32));
            }
            // A fit takes dozens of passes.
            Function::Temperature if batch.logits.len() > 64 => {}
            Function::Temperature => {
                let (given, binary, out) =
                    (batch.lend(arena), arena.code((!by_class).into()), arena.output(1));
                let status =
                    arena.call(|error| unsafe { losskit_fit_temperature(given, binary, out, error) });
                if arena.is_sound() {
                    let expected = batch.operands().and_then(|(x, y, w)| {
                        if by_class { fit_temperature(x, y, w) } else { fit_binary_temperature(x, y, w) }.ok()
                    });
                    assert_eq!(
                        bits((status == LOSSKIT_OK).then(|| arena.read(out, 1)[0]).as_slice()),
                        bits(expected.as_slice())
                    );
                }
            }
            Function::Comparison { ignored, base: (kind, shape, values) } => {
                let base = Owned::new(*kind, values, shape.unwrap_or(self.batch.shape).get(), -8.0, 8.0);
                self.compare(arena, &batch, &base, ignored.map(i64::from));
            }
        }
    }

    /// Two fresh states of `len` words, of which the first may have a stray byte.
    fn states<W: Copy + From<u8>>(&self, arena: &Arena, len: usize) -> [*mut W; 2] {
        let mut words = vec![W::from(0); len];
        let merged = arena.array(&words, Role::Output);
        self.stray.into_iter().for_each(|place| words[usize::from(place) % len] = W::from(1));
        [arena.array(&words, Role::Output), merged]
    }

    /// Updates one state, merges it into another, and reads that.
    fn calibrate(&self, arena: &Arena, batch: &OwnedBatch, tallies: usize) {
        let (given, top_class, out) = (batch.lend(arena), arena.code(self.by_class.into()), arena.output(1));
        let [state, merged] = self.states::<u32>(arena, 3 * (tallies + 1)).map(|state| state.cast());
        let len = arena.len(tallies + 1);
        let updated =
            arena.call(|error| unsafe { losskit_calibration_update(given, top_class, state, len, error) });
        // Later calls would write through the alias into a state, which only the library may do.
        if arena.is_aliased() {
            return;
        }
        arena.call(|error| unsafe { losskit_calibration_merge(merged, state, len, error) });
        let read = arena.call(|error| unsafe { losskit_calibration_error(merged, len, out, error) });
        if !arena.is_sound() {
            return;
        }
        let twin = batch.operands().filter(|_| self.stray.is_none()).and_then(|(x, y, w)| {
            let mut merged = Calibration::new(vec![Tally::ZERO; tallies]).ok()?;
            let mut state = merged.clone();
            if self.by_class { state.update_top_class(x, y, w) } else { state.update(x, y, w) }.ok()?;
            merged.merge(&state).unwrap();
            Some(merged.error().map(|error| [error]))
        });
        assert_eq!(updated == LOSSKIT_OK, twin.is_some(), "status {updated}");
        if let Some(error) = twin {
            check_result(arena, read, out, error.as_ref().map(|one| &one[..]));
        }
    }

    /// Likewise.
    fn compare(&self, arena: &Arena, batch: &OwnedBatch, base: &Owned, ignored: Option<i64>) {
        let (given, tensor) = (batch.lend(arena), arena.record(base.lend(arena), false));
        let label = arena.optional(ignored.as_ref().map(std::slice::from_ref));
        let out = arena.output(size_of::<ComparisonResults>() / 4);
        let [state, merged] =
            self.states::<u64>(arena, size_of::<Comparison>() / 8).map(|state| state.cast());
        let updated =
            arena.call(|error| unsafe { losskit_comparison_update(given, tensor, label, state, error) });
        if arena.is_aliased() {
            return;
        }
        arena.call(|error| unsafe { losskit_comparison_merge(merged, state, error) });
        let read = arena.call(|error| unsafe { losskit_comparison_read(merged, out.cast(), error) });
        if !arena.is_sound() {
            return;
        }
        let twin = batch.operands().filter(|_| self.stray.is_none()).and_then(|(x, y, w)| {
            let mut twin =
                ignored.map_or(ModelComparison::new(), |id| ModelComparison::new().ignore_label(id));
            twin.update(x, base.logits()?, y, w).ok()?;
            // As often as C has merged it into an empty one.
            Some((0..2).fold(twin, |part, _| {
                let mut whole = ModelComparison::new();
                whole.merge(&part);
                whole
            }))
        });
        assert_eq!(updated == LOSSKIT_OK, twin.is_some(), "status {updated}");
        let Some(twin) = twin else { return };
        let pair = |mean: Estimate<f32>| [mean.value, mean.standard_error.unwrap_or(f32::NAN)];
        let pairs = [twin.perplexity(), twin.base_perplexity(), twin.kl_divergence()]
            .into_iter()
            .flatten()
            .flat_map(pair);
        let expected = twin.top1_agreement().map(|agreement| Vec::from_iter(pairs.chain([agreement])));
        check_result(arena, read, out, expected.as_deref());
    }
}
