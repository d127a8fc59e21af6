//! What the `rayon` feature gains: the same large calls on one thread and on all.

mod workloads;

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::error::Error;
use std::time::{Duration, Instant};
use workloads::Inputs;

/// Batches of 2 million elements, which a last-level cache holds, so that arithmetic is the limit.
const SIZE: usize = 32;

fn main() -> Result<(), Box<dyn Error>> {
    let pools = [ThreadPoolBuilder::new().num_threads(1).build()?, ThreadPoolBuilder::new().build()?];
    let (inputs, mut out) = (Inputs::new(65_536 * SIZE), vec![0.0; 65_536 * SIZE]);
    println!("{} threads against one", pools[1].current_num_threads());
    for (name, len, call) in inputs.hot_paths(SIZE) {
        let mut time = |pool: &ThreadPool| {
            pool.install(|| {
                call(&mut out);
                let warm = Instant::now();
                call(&mut out);
                warm.elapsed()
            })
        };
        let (mut best, start) = ([Duration::MAX; 2], Instant::now());
        while start.elapsed() < Duration::from_secs(2) {
            best = [0, 1].map(|index| best[index].min(time(&pools[index])));
        }
        let [one, all] = best.map(|time| time.as_nanos() as f64 / len as f64);
        println!("{name}: {one:.3} and {all:.3} ns per element, {:.2}×", one / all);
    }
    Ok(())
}
