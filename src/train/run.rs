//! The loop: resume, step, hook, write.

use super::destination::Destination;
use super::task::{Adversarial, Supervised, Task};
use super::{EventWriter, Every, Examples, Progress, Result, at, read_checkpoint, write_checkpoint};
use crate::gan::{Game, Schedule, Source};
use crate::loss::Loss;
use crate::model::{Network, Random, State};
use crate::operand::Real;
use std::path::{Path, PathBuf};
use std::string::String;
use std::vec::Vec;
use std::{format, io};

/// How long to train, and which files to write on the way.
///
/// After each step comes the hook, which sees the model and the step's [`Progress`]; then the
/// checkpoint and the summaries, if they are due. An error ends the run and writes neither. A loss
/// or gradient that is not finite is a [`NonFinite`](crate::gan::NonFinite) error, before the update
/// that it belongs to.
///
/// ```
/// use losskit::loss::SoftmaxCrossEntropy;
/// use losskit::model::Mlp;
/// use losskit::train::{Examples, Loop};
/// use losskit::{Labels, View};
///
/// let corners = [View::matrix(&[[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]])];
/// let xor = Examples::new(&corners, Labels::classes(&[0, 1, 1, 0]));
/// let mut mlp = Mlp::<f32>::builder(2, &[2]).hidden(&[16]).build()?;
/// let last = Loop::new(5000).run(
///     &mut mlp,
///     &SoftmaxCrossEntropy::new(),
///     |_step, _random, learn| learn(xor),
///     |_mlp, progress| {
///         if progress.get("loss").is_some_and(|loss| loss < 0.1) {
///             progress.stop();
///         }
///         Ok(())
///     },
/// )?;
/// assert!(last.step() < 5000);
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "Estimator", alias = "MonitoredTrainingSession")]
pub struct Loop {
    last_step: u64,
    seed: u64,
    checkpoints: Option<(PathBuf, Every)>,
    summaries: Option<(PathBuf, Every)>,
}

impl Loop {
    /// Trains until the global step is `last_step`, or the hook [stops](Progress::stop) it.
    pub const fn new(last_step: u64) -> Self {
        Self { last_step, seed: 0, checkpoints: None, summaries: None }
    }

    /// Seeds the random numbers that the source of data is given; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Resumes from the file at `path` if there is one, and otherwise starts by writing it.
    ///
    /// A resumed run equals an unbroken one bit for bit on the same CPU, if source and hook depend
    /// only on what they are given. A file that does not fit the model is an error, and changes
    /// neither the model nor the file. The model's entries are under `"model/"`.
    ///
    /// While a run lasts, another on the same file, in any process, gets an [`io::Error`] of kind
    /// `ResourceBusy`. A killed process holds nothing back.
    pub fn checkpoints(self, path: impl Into<PathBuf>, every: Every) -> Self {
        Self { checkpoints: Some((path.into(), every)), ..self }
    }

    /// Writes the step's terms to a new TensorBoard event file in `directory`.
    pub fn summaries(self, directory: impl Into<PathBuf>, every: Every) -> Self {
        Self { summaries: Some((directory.into(), every)), ..self }
    }

    /// Trains port 0 of `network` under a head or any other loss, and returns the last step.
    ///
    /// `source(step, random, learn)` calls `learn` once, with the batch of that step, counted from
    /// 1. The terms are `"loss"`, `"regularization"` if the network has any, and `"total"`.
    ///
    /// # Errors
    /// Those of the model, the source, the hook and the files.
    pub fn run<T: Real, N: Network<T> + ?Sized>(
        &self,
        network: &mut N,
        loss: &dyn Loss<T>,
        source: impl FnMut(u64, &mut Random, &mut dyn FnMut(Examples<'_, T>) -> Result<()>) -> Result<()>,
        hook: impl FnMut(&mut N, &mut Progress) -> Result<()>,
    ) -> Result<Progress> {
        self.drive(&mut Supervised { network, loss, source, upstream: Vec::new() }, hook)
    }

    /// Trains a GAN, and returns the last step. One step is one round of `schedule`.
    ///
    /// ```
    /// use losskit::gan::{Batch, Gan, Schedule, from_fn};
    /// use losskit::{View, model::Mlp, train::Loop};
    ///
    /// let network = |seed| Mlp::<f32>::builder(1, &[1]).hidden(&[8]).seed(seed).build();
    /// let mut gan = Gan::new(network(1)?, network(2)?);
    /// let mut source = from_fn(|random, run| {
    ///     let [real, noise] = [3.0, 0.0].map(|mean| [(); 8].map(|()| [mean + random.normal::<f32>()]));
    ///     run(Batch::new(View::matrix(&real), &[View::matrix(&noise)]))
    /// });
    /// let last = Loop::new(10).run_gan(&mut gan, Schedule::sequential(1, 5), &mut source, |_, _| Ok(()))?;
    /// assert!(last.step() == 10 && last.get("generator/total").is_some());
    /// # Ok::<(), losskit::model::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// Those of the model, the source, the hook and the files.
    #[doc(alias = "gan_train")]
    pub fn run_gan<T: Real, G: Game<T> + ?Sized>(
        &self,
        game: &mut G,
        schedule: Schedule,
        source: &mut dyn Source<T>,
        hook: impl FnMut(&mut G, &mut Progress) -> Result<()>,
    ) -> Result<Progress> {
        self.drive(&mut Adversarial { game, schedule, source }, hook)
    }

    fn drive<K: Task>(
        &self,
        task: &mut K,
        mut hook: impl FnMut(&mut K::Model, &mut Progress) -> Result<()>,
    ) -> Result<Progress> {
        for (name, output) in [("checkpoints", &self.checkpoints), ("summaries", &self.summaries)] {
            output.as_ref().map_or(Ok(()), |(_, every)| every.check(name))?;
        }
        // Scrambled, so that the data do not share a stream with a network of the same seed.
        let mut random = Random::new(Random::new(self.seed).bits());
        let mut progress = Progress::new(0);
        let mut checkpoints = None;
        if let Some((path, every)) = &self.checkpoints {
            let claim = match Destination::of(path).and_then(|destination| destination.claim()) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    return Err(at(path, &error).into());
                }
                claim => claim.map_err(|error| at(path, &error)),
            };
            progress.step = resume(path, task, &mut random)?;
            // A finished run only reads, so it may be in a directory that cannot hold a lock.
            if progress.step < self.last_step {
                checkpoints = Some((path, claim?, every.start()));
            }
        }
        let mut events = None;
        if let Some((directory, every)) = self.summaries.as_ref().filter(|_| progress.step < self.last_step) {
            events = Some((EventWriter::create(directory, progress.step + 1)?, every.start()));
        }

        while progress.step < self.last_step && !progress.stopped {
            progress.advance();
            task.step(&mut random, &mut progress)?;
            hook(task.model(), &mut progress)?;
            let (step, last) = (progress.step, progress.stopped || progress.step == self.last_step);
            if let Some((path, _claim, timer)) = &mut checkpoints
                && (last || timer.is_due(step))
            {
                write_checkpoint(path, &snapshot(task, step, &random)?)?;
                timer.restart();
            }
            if let Some((writer, timer)) = &mut events
                && (last || timer.is_due(step))
            {
                writer.scalars(step, progress.terms())?;
                timer.restart();
            }
        }
        Ok(progress)
    }
}

fn snapshot(task: &impl Task, step: u64, random: &Random) -> Result<State> {
    let mut state = State::new();
    task.save(&mut state)?;
    state.put_integers("step", &[step]);
    state.put_integers("random", &[random.state()]);
    state.check_allocated()?;
    Ok(state)
}

/// The step to go on from. A new run writes its start, so that a path or a model that cannot be
/// saved is found out now and not after hours.
fn resume(path: &Path, task: &mut impl Task, random: &mut Random) -> Result<u64> {
    let start = snapshot(task, 0, random)?;
    let file = match read_checkpoint(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            write_checkpoint(path, &start)?;
            return Ok(0);
        }
        file => file?,
    };
    adopt(file, task, random).or_else(|problem| {
        task.restore(&start)?;
        let problem = format!("does not fit this model: {problem}");
        Err(at(path, &io::Error::new(io::ErrorKind::InvalidData, problem)).into())
    })
}

fn adopt(file: State, task: &mut impl Task, random: &mut Random) -> Result<u64> {
    let step = file.integer("step")?;
    *random = Random::new(file.integer("random")?);
    task.restore(&file)?;
    // The file's tensors are freed here, to make room for the next copy.
    let names: Vec<String> = file.entries.into_keys().collect();
    let taken = snapshot(task, step, random)?;
    match names.iter().find(|name| !taken.contains(name)) {
        Some(name) => Err(format!("{name}: has no place in it").into()),
        None => Ok(step),
    }
}
