//! An ACGAN draws the handwritten digit that it is asked for, as judged by a classifier that it never
//! met. The picture has a row for each digit: four real ones, then twelve generated. An argument sets
//! the seed.

mod gan_support;

use gan_support::picture::Picture;
use gan_support::{Result, generate, network, noise, one_hot, require, seeded, set_learning_rate, train};
use losskit::gan::{self, Batch, Code, Gan, Schedule};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::model::{Backward, Mlp, Network, Random};
use losskit::penalty::GradientPenalty;
use losskit::{Grad, Labels, Loss, View, Weights, kernel};

const PIXELS: usize = 64;
const CLASSES: usize = 10;
const NOISE: usize = 16;
const BATCH: usize = 64;
const STEPS: u64 = 3000;
const SAMPLES: usize = 2000;

type Image = [f32; PIXELS];

fn main() -> Result<()> {
    let mut random = seeded()?;
    let digits = load()?;
    let part = |held_out| -> Vec<_> {
        (0..digits.len()).filter(|row| (row % 5 == 4) == held_out).map(|row| digits[row]).collect()
    };
    let (training, test) = (part(false), part(true));

    let generator = network(NOISE + CLASSES, 128, &[PIXELS], &mut random)?;
    let mut gan = Gan::new(generator, network(PIXELS, 128, &[1, CLASSES], &mut random)?)
        .gradient_penalty(1.0, GradientPenalty::new().one_sided(true))
        .acgan(Code::categorical(1, 1), 0.1, 1.0)
        .seed(random.bits());
    let batches = gan::from_fn(|random, run| {
        let ((images, labels), noise) = (draw(&training, random), noise::<NOISE>(BATCH, random));
        run(Batch::new(View::matrix(&images), &[View::matrix(&noise), View::matrix(&labels)]))
    });
    let decay = |gan: &mut _, left| set_learning_rate(gan, 2e-3 * left);
    train(&mut gan, batches, &mut random, (Schedule::sequential(1, 3), STEPS), decay)?;

    let asked: Vec<[f32; CLASSES]> = (0..SAMPLES).map(|index| one_hot(index % CLASSES)).collect();
    let images: Vec<Image> =
        generate(&mut gan, &[View::matrix(&noise::<NOISE>(SAMPLES, &mut random)), View::matrix(&asked)])?;
    let samples: Vec<_> =
        images.iter().map(|image| image.map(|ink| ink.clamp(0.0, 1.0))).zip((0..CLASSES).cycle()).collect();

    let mut judge = train_classifier(&training, &mut random)?;
    let agreement = accuracy(&mut judge, &samples)?;
    println!("classifier accuracy on held-out digits: {:.3}", accuracy(&mut judge, &test)?);
    println!("class asked for: {agreement:.3}");
    println!("variety, against real digits: {:.2}", spread(&samples) / spread(&digits));
    sheet(&digits, &samples).save("acgan")?;
    require(agreement >= 0.9, "the class asked for in 90% of the samples")
}

/// Pixels in [0, 1], and the digit.
fn load() -> Result<Vec<(Image, usize)>> {
    let parse = |line: &str| {
        let values = line.split(',').map(str::parse).collect::<std::result::Result<Vec<u8>, _>>()?;
        Ok((std::array::from_fn(|index| f32::from(values[index]) / 16.0), values[PIXELS].into()))
    };
    include_str!("data/digits.csv").lines().skip(1).map(parse).collect()
}

fn draw(digits: &[(Image, usize)], random: &mut Random) -> (Vec<Image>, Vec<[f32; CLASSES]>) {
    (0..BATCH)
        .map(|_| digits[random.below(digits.len())])
        .map(|(image, class)| (image, one_hot(class)))
        .unzip()
}

fn train_classifier(digits: &[(Image, usize)], random: &mut Random) -> Result<Mlp<f32>> {
    let (mut classifier, mut grad) = (network(PIXELS, 64, &[CLASSES], random)?, [0.0; BATCH * CLASSES]);
    for _ in 0..2000 {
        let (images, labels) = draw(digits, random);
        classifier.forward(0, &[View::matrix(&images)], true)?;
        let (logits, labels) = (classifier.output(0, 0)?, Labels::dense(View::matrix(&labels)));
        SoftmaxCrossEntropy::new().forward_backward(
            logits,
            labels,
            Weights::ONE,
            Grad::overwrite(&mut grad),
        )?;
        classifier.zero_gradient();
        classifier.backward(0, Backward::new(&[Some(&grad)]))?;
        classifier.update()?;
    }
    Ok(classifier)
}

fn accuracy(classifier: &mut Mlp<f32>, digits: &[(Image, usize)]) -> Result<f32> {
    let (images, classes): (Vec<Image>, Vec<usize>) = digits.iter().copied().unzip();
    classifier.forward(0, &[View::matrix(&images)], false)?;
    let rows = classifier.output(0, 0)?.as_slice().chunks(CLASSES).zip(classes);
    Ok(rows.filter(|&(logits, class)| kernel::argmax(logits) == Some(class)).count() as f32
        / digits.len() as f32)
}

fn of_class(digits: &[(Image, usize)], class: usize) -> impl Iterator<Item = &Image> + Clone {
    digits.iter().filter(move |digit| digit.1 == class).map(|digit| &digit.0)
}

/// The root mean square distance from the mean of the class. One image per class would give 0.
fn spread(digits: &[(Image, usize)]) -> f32 {
    let mut squares = 0.0;
    for (class, pixel) in (0..CLASSES).flat_map(|class| (0..PIXELS).map(move |pixel| (class, pixel))) {
        let inks = of_class(digits, class).map(|image| image[pixel]);
        let mean = inks.clone().sum::<f32>() / inks.clone().count() as f32;
        squares += inks.map(|ink| (ink - mean).powi(2)).sum::<f32>();
    }
    (squares / digits.len() as f32).sqrt()
}

fn sheet(real: &[(Image, usize)], generated: &[(Image, usize)]) -> Picture {
    const ZOOM: usize = 5;
    const CELL: usize = 10 * ZOOM;
    let mut picture = Picture::new(17 * CELL, CLASSES * CELL);
    for class in 0..CLASSES {
        for (column, image) in
            (0..4).zip(of_class(real, class)).chain((5..17).zip(of_class(generated, class)))
        {
            for (pixel, ink) in image.iter().enumerate() {
                let corner = [column * CELL + (1 + pixel % 8) * ZOOM, class * CELL + (1 + pixel / 8) * ZOOM];
                picture.square(corner, ZOOM, [(255.0 * (1.0 - ink)) as u8; 3]);
            }
        }
    }
    picture
}
