//! One step of the ring GAN, as `gan_step.py` defines it.

use losskit::View;
use losskit::gan::{self, Batch, Gan, Schedule, Trainer};
use losskit::model::{Activation, Mlp, Network, Optimizer, Random};
use losskit::penalty::GradientPenalty;
use race_worker::{Entry, Job, Result, widen};

const NOISE: usize = 8;
const DATA: usize = 2;
const CRITIC_STEPS: u32 = 5;

fn network(job: &Job, name: &str, inputs: usize, outputs: usize) -> Result<Mlp<f32>> {
    let mut network = Mlp::builder(inputs, &[outputs])
        .hidden(&[job.columns; 2])
        .activation(Activation::LeakyRelu(0.2))
        .optimizer(Optimizer::adam(1e-3).betas(0.5, 0.9).epsilon(1e-12))
        .build()?;
    for layer in 0..3 {
        for part in ["kernel", "bias"] {
            let values = job.read(&format!("{name}-{layer}-{part}"), f32::from_ne_bytes)?;
            network
                .parameter_mut(&format!("{layer}/{part}"))
                .ok_or("no such parameter")?
                .copy_from_slice(&values);
        }
    }
    Ok(network)
}

pub fn entry(name: &str, job: &Job) -> Result<Entry> {
    let read = |input| job.read(input, f32::from_ne_bytes);
    let gan = Gan::new(network(job, "generator", NOISE, DATA)?, network(job, "critic", DATA, 1)?)
        .gradient_penalty(0.1, GradientPenalty::new().one_sided(true))
        .interpolate_at(&read("alphas")?);
    let (rows, real, noise) = (job.rows, read("real")?, read("noise")?);
    let probe = read("noise")?;
    let (mut trainer, mut random) = (Trainer::new(Schedule::sequential(1, CRITIC_STEPS)), Random::new(0));

    let step = move |gan: &mut Gan<f32, _, _>| {
        let mut batches = real.chunks(rows * DATA).zip(noise.chunks(rows * NOISE));
        let mut source = gan::from_fn(|_, run| {
            let (real, noise) = batches.next().ok_or("too few batches")?;
            run(Batch::new(View::new(real, &[rows, DATA])?, &[View::new(noise, &[rows, NOISE])?]))
        });
        let mut last_total = 0.0;
        trainer.step(gan, &mut source, &mut random, &mut |_, term| last_total = term)?;
        Ok(last_total)
    };
    Ok(Entry::new(name, gan, step, move |gan, last_total| {
        let generated =
            gan.generate(&[View::new(&probe[..rows * NOISE], &[rows, NOISE])?])?.as_slice().to_vec();
        let critic = gan.discriminator_mut();
        critic.forward(0, &[View::new(&generated, &[rows, DATA])?], false)?;
        let scores = widen(critic.output(0, 0)?.as_slice());
        let mean = scores.iter().sum::<f64>() / rows as f64;
        let centred = scores.iter().map(|score| score - mean);
        Ok((last_total.into(), widen(&generated).into_iter().chain(centred).collect()))
    }))
}
