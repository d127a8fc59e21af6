//! With no labels, an InfoGAN finds the structure of five spokes: its categorical code comes to pick
//! the spoke, and its continuous code the place along it. The picture has real samples, then generated
//! ones coloured by each code. An argument sets the seed.

mod gan_support;

use gan_support::picture::{GREY, Picture, hue};
use gan_support::{
    Result, blurred, distance, generate, nearest, network, noise, one_hot, polar, require, rows, seeded,
    set_learning_rate, train,
};
use losskit::gan::{self, Batch, Code, Gan, Schedule};
use losskit::{View, model::Random, penalty::GradientPenalty};

const MODES: usize = 5;
const SIGMA: f32 = 0.05;
const NOISE: usize = 2;
const HIDDEN: usize = 64;
const BATCH: usize = 128;
const STEPS: u64 = 2500;
/// Batches in which the continuous code is 0. Free from the start, it often takes to picking the mode.
const WARM_UP: u64 = 4000;
const SAMPLES: usize = 2500;

/// The point of a spoke at `place`, from 0 to 1.
fn spoke(mode: usize, place: f32) -> [f32; 2] {
    polar(1.0 + place, mode as f32 / MODES as f32)
}

fn real(count: usize, random: &mut Random) -> Vec<[f32; 2]> {
    rows(count, || blurred(spoke(random.below(MODES), random.uniform()), SIGMA, random))
}

fn continuous_code(count: usize, random: &mut Random) -> Vec<[f32; 1]> {
    rows(count, || [2.0 * random.uniform::<f32>() - 1.0])
}

fn main() -> Result<()> {
    let mut random = seeded()?;
    let generator = network(NOISE + MODES + 1, HIDDEN, &[2], &mut random)?;
    let mut gan = Gan::new(generator, network(2, HIDDEN, &[1, MODES, 1], &mut random)?)
        .gradient_penalty(1.0, GradientPenalty::new().one_sided(true))
        .infogan(&[Code::categorical(1, 1), Code::continuous(2, 2)], 1.0)
        .seed(random.bits());
    let mut lent = 0;
    let batches = gan::from_fn(|random, run| {
        lent += 1;
        let places = if lent <= WARM_UP { vec![[0.0]; BATCH] } else { continuous_code(BATCH, random) };
        let noise = noise::<NOISE>(BATCH, random);
        let categories = rows(BATCH, || one_hot::<MODES>(random.below(MODES)));
        let inputs = [View::matrix(&noise), View::matrix(&categories), View::matrix(&places)];
        run(Batch::new(View::matrix(&real(BATCH, random)), &inputs))
    });
    let decay = |gan: &mut _, left| set_learning_rate(gan, 2e-3 * left);
    train(&mut gan, batches, &mut random, (Schedule::sequential(1, 5), STEPS), decay)?;

    let (noise, places) = (noise::<NOISE>(SAMPLES, &mut random), continuous_code(SAMPLES, &mut random));
    let categories: Vec<[f32; MODES]> = (0..SAMPLES).map(|index| one_hot(index % MODES)).collect();
    let samples =
        generate(&mut gan, &[View::matrix(&noise), View::matrix(&categories), View::matrix(&places)])?;

    // How many samples of each category are within 3 sigma of each spoke.
    let marks: Vec<_> =
        (0..MODES * 101).map(|index| spoke(index / 101, (index % 101) as f32 / 100.0)).collect();
    let (mut hits, mut pairs) = ([[0; MODES]; MODES], [const { Vec::new() }; MODES]);
    for (index, (&sample, &[place])) in samples.iter().zip(&places).enumerate() {
        let (mark, gap) = nearest(sample, &marks);
        hits[index % MODES][mark / 101] += usize::from(gap <= 3.0 * SIGMA);
        pairs[index % MODES].push([place, distance(sample, [0.0; 2])]);
    }
    let picks = hits.map(|row| (0..MODES).max_by_key(|&mode| row[mode]).unwrap_or(0));
    let modes = (0..MODES).filter(|mode| picks.contains(mode)).count();
    let share = hits.iter().zip(picks).map(|(row, pick)| row[pick]).sum::<usize>() as f32 / SAMPLES as f32;
    let slide = pairs.iter().map(|pairs| correlation(pairs).abs()).sum::<f32>() / MODES as f32;
    println!("modes picked: {modes}/{MODES}\non the mode that the code picks: {share:.2}");
    println!("correlation of the continuous code with the place: {slide:.2}");

    let mut picture = Picture::panels(3, 1);
    picture.scatter(0, 2.4, &real(SAMPLES, &mut random), |_| GREY);
    picture.scatter(1, 2.4, &samples, |index| hue((index % MODES) as f32 / MODES as f32));
    picture.scatter(2, 2.4, &samples, |index| hue((1.0 + places[index][0]) / 3.0));
    picture.save("infogan")?;
    require(modes == MODES && share >= 0.9, "a mode for each code, with 90% of the samples on it")
}

fn correlation(pairs: &[[f32; 2]]) -> f32 {
    let means = [0, 1].map(|axis| pairs.iter().map(|pair| pair[axis]).sum::<f32>() / pairs.len() as f32);
    let moment = |a: usize, b: usize| {
        pairs.iter().map(|pair| (pair[a] - means[a]) * (pair[b] - means[b])).sum::<f32>()
    };
    moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt()
}
