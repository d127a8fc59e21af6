//! From unpaired samples, a CycleGAN maps a circle to a star and back. The top of the picture has
//! points of the circle, their images and their return, each in its own colour throughout; the bottom
//! starts from the star. An argument sets the seed.

mod gan_support;

use gan_support::picture::{GREY, Picture, hue};
use gan_support::{
    Result, blurred, distance, generate, nearest, network, polar, require, rows, seeded, set_learning_rate,
    train,
};
use losskit::gan::{self, Batch, CycleGan, Gan, Schedule};
use losskit::{View, model::Random};

const SIGMA: f32 = 0.02;
const HIDDEN: usize = 64;
const BATCH: usize = 128;
const STEPS: u64 = 6000;
const SAMPLES: usize = 1000;
/// How far from a shape a point may be and still count as on it.
const NEAR: f32 = 0.1;

/// An outline, once round from 0 to 1.
type Shape = fn(f32) -> [f32; 2];

fn circle(turns: f32) -> [f32; 2] {
    polar(1.0, turns)
}

fn star(turns: f32) -> [f32; 2] {
    let (edge, along) = ((turns * 10.0).floor(), (turns * 10.0).fract());
    let [from, to] = [edge, edge + 1.0]
        .map(|corner| polar(if corner % 2.0 == 0.0 { 2.0 } else { 1.0 }, 0.25 + corner / 10.0));
    [0, 1].map(|axis| from[axis] + along * (to[axis] - from[axis]))
}

fn outline(shape: Shape) -> Vec<[f32; 2]> {
    (0..SAMPLES).map(|index| shape(index as f32 / SAMPLES as f32)).collect()
}

fn share_near(points: &[[f32; 2]], others: &[[f32; 2]]) -> f32 {
    points.iter().filter(|&&point| nearest(point, others).1 <= NEAR).count() as f32 / points.len() as f32
}

fn main() -> Result<()> {
    let mut random = seeded()?;
    let mut half = || -> Result<_> {
        Ok(Gan::new(network(2, HIDDEN, &[2], &mut random)?, network(2, HIDDEN, &[1], &mut random)?))
    };
    let mut cycle = CycleGan::new(half()?, half()?).cycle_weight(0.5);
    let sample =
        |shape: Shape, random: &mut Random| rows(BATCH, || blurred(shape(random.uniform()), SIGMA, random));
    let batches = gan::from_fn(|random, run| {
        run(Batch::new(View::matrix(&sample(star, random)), &[View::matrix(&sample(circle, random))]))
    });
    let decay = |cycle: &mut CycleGan<_, _, _>, left| {
        cycle.halves_mut().iter_mut().for_each(|half| set_learning_rate(half, 2e-3 * left));
    };
    train(&mut cycle, batches, &mut random, (Schedule::sequential(1, 2), STEPS), decay)?;

    let (shapes, mut picture, mut reached) = ([outline(circle), outline(star)], Picture::panels(3, 2), true);
    for (from, name) in ["circle to star", "star to circle"].into_iter().enumerate() {
        let (source, target) = (&shapes[from], &shapes[1 - from]);
        let start: Vec<_> = source.iter().map(|&point| blurred(point, SIGMA, &mut random)).collect();
        let there = generate(&mut cycle.halves_mut()[from], &[View::matrix(&start)])?;
        let back = generate(&mut cycle.halves_mut()[1 - from], &[View::matrix(&there)])?;

        let (on_shape, covered) = (share_near(&there, target), share_near(target, &there));
        let error = start.iter().zip(&back).map(|(&a, &b)| distance(a, b)).sum::<f32>() / SAMPLES as f32;
        println!(
            "{name}: on the shape {on_shape:.2}, shape covered {covered:.2}, round trip error {error:.3}"
        );
        reached &= on_shape >= 0.9 && covered >= 0.9 && error <= NEAR;

        for (column, (shape, points)) in
            [(source, &start), (target, &there), (source, &back)].into_iter().enumerate()
        {
            picture.scatter(3 * from + column, 2.3, shape, |_| GREY);
            picture.scatter(3 * from + column, 2.3, points, |index| hue(index as f32 / SAMPLES as f32));
        }
    }
    picture.save("cyclegan")?;
    require(reached, "90% on the shape, 90% of it covered and a round trip error of 0.1")
}
