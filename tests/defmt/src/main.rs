//! Logs each form of error, decodes the bytes with the table in this program's own ELF file, and
//! compares the text with `Display`.

use defmt_decoder::Table;
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Error, ErrorKind, Labels, Loss, View, Weights, head::Binary, kernel};
use std::sync::Mutex;

static WIRE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[defmt::global_logger]
struct Recorder;

// SAFETY: the program has one thread, and logs one frame at a time.
unsafe impl defmt::Logger for Recorder {
    fn acquire() {}
    unsafe fn flush() {}
    unsafe fn release() {}
    unsafe fn write(bytes: &[u8]) {
        WIRE.lock().unwrap().extend(bytes);
    }
}

defmt::timestamp!("");

fn errors() -> Vec<Error> {
    let logits = View::matrix(&[[0.5_f32; 3]; 2]);
    let refusal = |loss: &dyn Loss<f32>, labels| {
        loss.compute(logits.into(), labels, Weights::ONE, Default::default()).unwrap_err()
    };
    let (sigmoid, softmax) = (SigmoidCrossEntropy::new(), SoftmaxCrossEntropy::new());
    let head = Binary::new().vocabulary(&["ham", "spam"]);
    let unknown = |name| head.forward(&[0.0_f32], Labels::names(&[name]), Weights::ONE).unwrap_err();
    vec![
        Error::new(ErrorKind::Unsupported, "scores", "must be a column"),
        kernel::weighted_sum(&[1.0_f32, 2.0], &[1.0]).unwrap_err(),
        View::new(&[0.0], &[usize::MAX]).unwrap_err(),
        View::new(&[0.0], &[usize::MAX, 2]).unwrap_err(),
        View::new(&[0.0], &[1; 7]).unwrap_err(),
        refusal(&sigmoid, Labels::constant(-0.25)),
        refusal(&sigmoid.label_smoothing(1.5), Labels::constant(0.5)),
        refusal(&softmax, Labels::classes(&[0, -7])),
        refusal(&sigmoid, Labels::dense(&[0.0; 6])),
        refusal(&sigmoid, Labels::dense(View::new(&[], &[0, usize::MAX]).unwrap())),
        softmax.forward(View::new(&[0.0], &[]).unwrap(), Labels::classes(&[0]), Weights::ONE).unwrap_err(),
        unknown("eggs"),
        unknown("aéééééééééééééééééééééééééé"),
    ]
}

fn main() {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let table = Table::parse(&program).unwrap().expect("the program has a defmt table");
    for error in errors() {
        defmt::println!("{}: {}", error.kind(), error);
        let bytes = std::mem::take(&mut *WIRE.lock().unwrap());
        let (frame, used) = table.decode(&bytes).unwrap();
        let text = frame.display_message().to_string();
        assert_eq!(text, format!("{:?}: {error}", error.kind()));
        assert_eq!(used, bytes.len());
        println!("{text}");
    }
}
