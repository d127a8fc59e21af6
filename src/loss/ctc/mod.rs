//! Connectionist temporal classification.

mod lattice;
mod leak;
mod sequence;

use super::driver::{Domain, Reducer};
use super::{Call, Outputs, Reduced, Writes};
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::kernel::Line;
use crate::math::Values;
use crate::operand::{
    ClassId, Geometry, Given, Ids, Labels, Logits, Real, Reduction, Shape, Source, Weights, class_of,
};
use lattice::Lattice;
use sequence::Sequence;

/// Ids are kept in floats, which hold no more exactly.
const MOST_CLASSES: usize = 1 << 24;

/// The loss of speech and handwriting models, whose frames are not aligned with their targets.
///
/// `l = -log Σ p(path)`, over the paths that give the target once repeats are merged and blanks dropped.
///
/// Logits are `[sequences, frames, classes]`, and there is one loss per sequence. The targets are
/// [ids](Labels::classes), either padded to `[sequences, longest]` or one after the other. `lengths` are
/// `[input_lengths, target_lengths]`. What lies past a length is not read, and has a gradient of 0.
///
/// A target that has no path, as when it is longer than its input, has an infinite loss and a gradient of NaN,
/// unless [`zero_infinity`](Self::zero_infinity) is set. The loss is never negative. There may be 2²⁴ classes.
///
/// This is the connectionist temporal classification of Graves et al. (2006), and PyTorch's `CTCLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Outputs, View, Weights, loss::Ctc};
/// let (logits, target) = (View::new(&[0.0_f32, 9.0, 0.0, 0.0], &[1, 2, 2])?, Labels::classes(&[1]));
/// let (mut scratch, mut grad) = ([0.0; Ctc::<f32>::scratch_len(1, 2, 2, 1)], [0.0; 4]);
/// let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
/// let mean = Ctc::new().compute(logits, target, [&[2], &[1]], Weights::ONE, outputs, &mut scratch)?;
/// assert!(mean.value() < 1e-4);
///
/// let (mut decoded, mut lengths) = ([0; 2], [0]);
/// Ctc::new().decode(logits, &[2], &mut decoded, &mut lengths)?;
/// assert_eq!(decoded[..lengths[0]], [1]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "CTCLoss", alias = "ctc_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ctc<T> {
    blank: usize,
    zero_infinity: bool,
    log_probabilities: bool,
    time_major: bool,
    per_label: bool,
    reduction: Reduction<T>,
}

reduction_option!(Ctc);

/// The sizes of the logits, and where each frame lies.
#[derive(Clone, Copy)]
struct Layout {
    sequences: usize,
    frames: usize,
    classes: usize,
    time_major: bool,
}

impl Layout {
    fn rows(&self) -> Geometry {
        Geometry::matrix(self.sequences * self.frames, self.classes)
    }

    fn row(&self, sequence: usize, frame: usize) -> usize {
        if self.time_major { frame * self.sequences + sequence } else { sequence * self.frames + frame }
    }

    /// Refuses lengths that are not one for each sequence, in `0..=most`. Returns their sum and the largest.
    fn check_lengths(
        &self,
        name: &'static str,
        (lengths, count): &(Ids<'_>, usize),
        most: usize,
    ) -> Result<(usize, usize)> {
        Error::check_length(name, *count, self.sequences)?;
        (0..*count).map(|index| lengths.get(index)).try_fold((0_usize, 0), |(sum, largest), found| {
            match usize::try_from(found).ok().filter(|&length| length <= most) {
                Some(length) => Ok((sum.saturating_add(length), length.max(largest))),
                None => Err(Error::integer(
                    ErrorKind::Length,
                    name,
                    found,
                    "a length from 0 to that of its tensor",
                )),
            }
        })
    }
}

/// A call whose shapes have been checked.
struct Batch<'a, T> {
    layout: Layout,
    logits: &'a Source<'a, T>,
    targets: &'a Ids<'a>,
    /// The distance between padded targets.
    pitch: Option<usize>,
    lengths: [&'a Ids<'a>; 2],
    longest: usize,
}

impl<T: Real> Batch<'_, T> {
    fn sequences(&self) -> impl Iterator<Item = Sequence<'_, T>> {
        let mut next = 0;
        (0..self.layout.sequences).map(move |index| {
            let [frames, labels] = self.lengths.map(|lengths| lengths.get(index) as usize);
            let first = self.pitch.map_or(next, |pitch| index * pitch);
            next = first + labels;
            Sequence { batch: self, index, frames, target: first..next }
        })
    }
}

impl<T: Real> Ctc<T> {
    /// Creates the loss with its defaults: it takes logits, the blank is class 0, and the result is the mean
    /// over the sequences of nonzero weight.
    pub const fn new() -> Self {
        Self {
            blank: 0,
            zero_infinity: false,
            log_probabilities: false,
            time_major: false,
            per_label: false,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Sets the class of the blank. A target that holds it is an error.
    #[must_use]
    pub const fn blank(self, blank: usize) -> Self {
        Self { blank, ..self }
    }

    /// Gives a sequence without a path a loss and a gradient of 0. It still counts in the divisor.
    #[must_use]
    pub const fn zero_infinity(self, zero_infinity: bool) -> Self {
        Self { zero_infinity, ..self }
    }

    /// Takes the inputs as log-probabilities, and gives the gradient for those. One above 0 is an error.
    /// PyTorch's gradient is that for logits, whichever it is given.
    #[must_use]
    pub const fn log_probabilities(self, log_probabilities: bool) -> Self {
        Self { log_probabilities, ..self }
    }

    /// Takes the logits as `[frames, sequences, classes]`, as PyTorch does.
    #[must_use]
    pub const fn time_major(self, time_major: bool) -> Self {
        Self { time_major, ..self }
    }

    /// Divides each loss by the length of its target, or by 1 if that is empty, as PyTorch's mean does.
    #[must_use]
    pub const fn per_label(self, per_label: bool) -> Self {
        Self { per_label, ..self }
    }

    /// The least length of `scratch`, which is about `2 · frames · longest_target`. Its contents never matter.
    /// Without a gradient, `frames` may be given as 0.
    pub const fn scratch_len(
        sequences: usize,
        frames: usize,
        classes: usize,
        longest_target: usize,
    ) -> usize {
        Lattice::<T>::scratch_len(frames, longest_target).saturating_add(sequences).saturating_add(classes)
    }

    /// Computes the reduced loss and whatever `outputs` asks for, as [`Loss::compute`](super::Loss::compute)
    /// does. In the gradient of a zero weight, that sequence's loss counts as 0.
    ///
    /// # Errors
    /// If a shape, length, target or option is wrong. Nothing is then written.
    pub fn compute<'a, I: ClassId>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        targets: Labels<'_, T>,
        lengths: [&[I]; 2],
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let lengths = &lengths.map(|lengths| (Ids::of(lengths), lengths.len()));
        self.run(&Call::new(&logits.into(), &targets, &weights), lengths, &mut outputs.lend(), scratch)
    }

    /// Greedy decoding: the [top class](crate::kernel::argmax) of each frame, with repeats merged and blanks
    /// dropped. `ids` is `[sequences, frames]`. The first `lengths[i]` of its row `i` are written.
    ///
    /// # Errors
    /// If a shape or length is wrong, or the blank is no class.
    #[doc(alias = "ctc_greedy_decoder")]
    pub fn decode<'a, I: ClassId>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        input_lengths: &[I],
        ids: &mut [usize],
        lengths: &mut [usize],
    ) -> Result<()> {
        let logits = logits.into();
        let layout = self.layout(&logits.shape)?;
        layout.check_lengths(
            "input_lengths",
            &(Ids::of(input_lengths), input_lengths.len()),
            layout.frames,
        )?;
        Error::check_length("ids", ids.len(), layout.rows().rows)?;
        Error::check_length("lengths", lengths.len(), layout.sequences)?;
        for (sequence, (frames, length)) in input_lengths.iter().zip(lengths).enumerate() {
            let mut previous = self.blank;
            *length = 0;
            for frame in 0..frames.widen() as usize {
                let top = Line::new(&logits.source, &layout.rows(), layout.row(sequence, frame)).argmax();
                if top != previous && top != self.blank {
                    ids.set(sequence * layout.frames + *length, top);
                    *length += 1;
                }
                previous = top;
            }
        }
        Ok(())
    }

    fn layout(&self, shape: &Shape) -> Result<Layout> {
        let &[outer, middle, classes @ 1..=MOST_CLASSES] = shape.sizes() else {
            let needs = "three axes, with 1 to 16777216 classes on the last";
            return Err(Error::shape("logits", shape.sizes(), needs, None));
        };
        if self.blank >= classes {
            return Err(Error::integer(ErrorKind::InvalidOption, "blank", self.blank, "one of the classes"));
        }
        let (sequences, frames) = if self.time_major { (middle, outer) } else { (outer, middle) };
        Ok(Layout { sequences, frames, classes, time_major: self.time_major })
    }

    #[inline(never)]
    fn plan<'a>(
        &self,
        call: &'a Call<'a, T>,
        [inputs, outputs]: &'a [(Ids<'a>, usize); 2],
    ) -> Result<Batch<'a, T>> {
        let layout = self.layout(call.shape)?;
        let Given::Integers(targets, _) = call.labels else { return Err(call.labels.refusal()) };
        let (pitch, most) = match *call.label_shape.sizes() {
            [rows, pitch] if rows == layout.sequences => (Some(pitch), pitch),
            [all] => (None, all),
            _ => {
                let needs = "one axis, or a row for each sequence:";
                return Err(Error::shape(
                    "labels",
                    call.label_shape.sizes(),
                    needs,
                    Some(&[layout.sequences]),
                ));
            }
        };
        layout.check_lengths("input_lengths", inputs, layout.frames)?;
        let (sum, longest) = layout.check_lengths("target_lengths", outputs, most)?;
        if pitch.is_none() {
            Error::check_length("labels", most, sum)?;
        }
        Ok(Batch { layout, logits: call.logits, targets, pitch, lengths: [&inputs.0, &outputs.0], longest })
    }

    #[inline(never)]
    fn check(&self, Sequence { batch, index, frames, target }: Sequence<'_, T>) -> Result<()> {
        for id in target.map(|position| batch.targets.get(position)) {
            match class_of(id, batch.layout.classes) {
                None => return Err(Error::class(id, index, batch.layout.classes)),
                Some(class) if class == self.blank => {
                    return Err(Error::integer(
                        ErrorKind::Label,
                        "labels",
                        id,
                        "a class other than the blank",
                    ));
                }
                Some(_) => {}
            }
        }
        (0..if self.log_probabilities { frames } else { 0 }).try_for_each(|frame| {
            let row = batch.layout.row(index, frame);
            Domain::LogProbabilities.check(batch.logits, &batch.layout.rows(), row..row + 1, Values::ONE)
        })
    }

    #[inline(never)]
    fn run(
        &self,
        call: &Call<'_, T>,
        lengths: &[(Ids<'_>, usize); 2],
        outputs: &mut Writes<'_, '_, T>,
        mut scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let batch = &self.plan(call, lengths)?;
        let Layout { sequences, frames, classes, .. } = batch.layout;
        let shape = &Shape::vector(sequences);
        let reducer = &Reducer::new(call, shape, &|_| T::ONE, self.reduction, outputs)?;
        outputs.grad.as_ref().map_or(Ok(()), |grad| grad.check_length(call.shape.count()))?;
        let needed = Self::scratch_len(
            sequences,
            if outputs.grad.is_some() { frames } else { 0 },
            classes,
            batch.longest,
        );
        Error::check_length("scratch", scratch.len().min(needed), needed)?;
        let is_present = |sequence: &Sequence<'_, T>| !reducer.weight(sequence.index).is_zero();
        batch.sequences().filter(is_present).try_for_each(|sequence| self.check(sequence))?;

        let [losses, row] = [sequences, classes].map(|len| scratch.split_off_mut(..len).assured());
        for (sequence, loss) in batch.sequences().zip(&mut *losses) {
            let factor = reducer.factor(sequence.index, outputs.upstream);
            let mut grad = outputs.grad.as_deref_mut();
            let mut written = 0;
            *loss = T::ZERO;
            if is_present(&sequence) {
                let wanted = grad.as_deref_mut().filter(|_| !factor.is_zero());
                (*loss, written) = sequence.evaluate(self, factor, wanted, row, scratch);
            }
            if let Some(grad) = grad {
                (written..frames).for_each(|frame| grad.zero(sequence.start(frame), 1, classes));
            }
        }
        reducer.finish(&Source::native(losses), outputs)
    }
}
