//! WGAN-GP learns eight Gaussians on a ring. The picture has real samples on the left and generated
//! ones on the right. An argument sets the seed.

mod gan_support;

use gan_support::picture::{Picture, hue};
use gan_support::{
    Result, blurred, generate, nearest, network, noise, polar, require, rows, seeded, set_learning_rate,
    train,
};
use losskit::gan::{self, Batch, Gan, Schedule};
use losskit::{View, model::Random, penalty::GradientPenalty};

const MODES: usize = 8;
const RADIUS: f32 = 2.0;
const SIGMA: f32 = 0.05;
const NOISE: usize = 8;
const HIDDEN: usize = 128;
const BATCH: usize = 128;
const STEPS: u64 = 12_000;
const SAMPLES: usize = 2500;

fn main() -> Result<()> {
    let mut random = seeded()?;
    let centres: [_; MODES] = std::array::from_fn(|mode| polar(RADIUS, mode as f32 / MODES as f32));
    let real =
        |count, random: &mut Random| rows(count, || blurred(centres[random.below(MODES)], SIGMA, random));

    let mut gan =
        Gan::new(network(NOISE, HIDDEN, &[2], &mut random)?, network(2, HIDDEN, &[1], &mut random)?)
            .gradient_penalty(0.1, GradientPenalty::new().one_sided(true))
            .seed(random.bits());
    let batches = gan::from_fn(|random, run| {
        run(Batch::new(View::matrix(&real(BATCH, random)), &[View::matrix(&noise::<NOISE>(BATCH, random))]))
    });
    let decay = |gan: &mut _, left| set_learning_rate(gan, 2e-3 * left);
    train(&mut gan, batches, &mut random, (Schedule::sequential(1, 5), STEPS), decay)?;

    let samples = generate(&mut gan, &[View::matrix(&noise::<NOISE>(SAMPLES, &mut random))])?;
    let mut hits = [0; MODES];
    for (mode, distance) in samples.iter().map(|&sample| nearest(sample, &centres)) {
        hits[mode] += usize::from(distance <= 3.0 * SIGMA);
    }
    let modes = hits.iter().filter(|&&count| count * 20 >= SAMPLES).count();
    let quality = hits.iter().sum::<usize>() as f32 / SAMPLES as f32;
    println!("modes: {modes}/{MODES}\nhigh quality: {quality:.2}");

    let mut picture = Picture::panels(2, 1);
    for (panel, points) in [real(SAMPLES, &mut random), samples].iter().enumerate() {
        picture.scatter(panel, 2.5, points, |index| {
            hue(nearest(points[index], &centres).0 as f32 / MODES as f32)
        });
    }
    picture.save("ring")?;
    require(modes == MODES && quality >= 0.8, "every mode and a quality of 0.80")
}
