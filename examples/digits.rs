//! Trains a dense layer under a multi-class head on handwritten digits. The parameters, gradients,
//! optimizer state and metrics are all arrays, as they would be on a microcontroller.

use losskit::head::{Head, Metric, MultiClass};
use losskit::metric::Tally;
use losskit::model::{Dense, Optimizer};
use losskit::{Backend, Grad, Labels, Loss, Reduced, Reduction, View, Weights};

const PIXELS: usize = 64;
const CLASSES: usize = 10;
const EPOCHS: usize = 20;
const BATCH: usize = 16;

const LAYER: Dense = Dense::new(PIXELS, CLASSES);
const PARAMETERS: usize = LAYER.parameter_count();
const OPTIMIZER: Optimizer<f32> = Optimizer::adam(0.01);
const HEAD: MultiClass<f32> =
    MultiClass::new(CLASSES).reduction(Reduction::MeanByCount).top_k(&[3]).with_confusion_matrix();

#[derive(Default)]
struct Examples {
    /// In [0, 1], image after image.
    pixels: Vec<f32>,
    digits: Vec<u8>,
}

impl Examples {
    fn batches(&self) -> impl Iterator<Item = (&[f32], &[u8])> {
        self.pixels.chunks(BATCH * PIXELS).zip(self.digits.chunks(BATCH))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut train, mut test) = (Examples::default(), Examples::default());
    for (row, line) in include_str!("data/digits.csv").lines().skip(1).enumerate() {
        let values = line.split(',').map(str::parse).collect::<Result<Vec<u8>, _>>()?;
        let examples = if row % 5 == 4 { &mut test } else { &mut train };
        examples.pixels.extend(values[..PIXELS].iter().map(|&pixel| f32::from(pixel) / 16.0));
        examples.digits.push(values[PIXELS]);
    }

    println!("backend: {}", Backend::current());
    let (mut parameters, mut gradient) = ([0.0; PARAMETERS], [0.0; PARAMETERS]);
    let mut moments = [0.0; OPTIMIZER.state_len(PARAMETERS)];
    let (mut scratch, mut slopes) = ([0.0; BATCH * CLASSES], [0.0; BATCH * CLASSES]);
    for epoch in 1..=EPOCHS {
        let mut loss = Reduced::empty(Reduction::MeanByCount);
        for (pixels, digits) in train.batches() {
            let (logits, labels) = (logits(&parameters, pixels, &mut scratch)?, Labels::classes(digits));
            let slopes = &mut slopes[..digits.len() * CLASSES];
            loss =
                loss.merge(HEAD.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(slopes))?)?;
            LAYER.backward(pixels, slopes, Grad::overwrite(&mut gradient))?;
            OPTIMIZER.update(&mut parameters, &gradient, &mut moments)?;
        }
        if epoch == 1 || epoch % 5 == 0 {
            println!("epoch {epoch:2}: loss {:.4}", loss.value());
        }
    }

    let mut state = [Tally::ZERO; HEAD.state_len()];
    for (pixels, digits) in test.batches() {
        HEAD.evaluate(
            logits(&parameters, pixels, &mut scratch)?,
            Labels::classes(digits),
            Weights::ONE,
            &mut state,
        )?;
    }
    println!("\n{}", HEAD.report(&state)?);
    println!("digits (rows) and what they were taken for (columns):\n{}", HEAD.confusion_matrix(&state)?);
    println!("test accuracy: {:.3}", HEAD.metric(&state, Metric::Accuracy)?.ok_or("no test examples")?);
    Ok(())
}

fn logits<'a>(parameters: &[f32], pixels: &[f32], out: &'a mut [f32]) -> losskit::Result<View<'a, f32>> {
    let images = pixels.len() / PIXELS;
    let out = &mut out[..images * CLASSES];
    LAYER.forward(parameters, pixels, out)?;
    View::new(out, &[images, CLASSES])
}
