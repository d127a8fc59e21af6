//! losskit's entries. The arguments are their name and, if any, the backend; the first line of output
//! names the backend in use.

#[cfg(feature = "c")]
mod from_c;
mod from_rust;
#[cfg(feature = "generic")]
mod gan;
mod operands;
#[cfg(feature = "training")]
mod training;

use losskit::Backend;
use operands::Float;
use race_worker::{Buffer, Entry, Job, Result};

/// Copies as many reals as the job has elements: one read and one write each.
fn copy<T: Float>(job: &Job) -> Entry {
    let mut buffers = [job.zeros(job.elements()), job.zeros(job.elements())];
    // Untouched pages would all be the kernel's one page of zeros, which stays in cache.
    buffers[0].fill(T::nearest(1.0));
    let call = |[from, to]: &mut [Buffer<T>; 2]| {
        to.copy_from_slice(from);
        Ok(())
    };
    Entry::new("copy", buffers, call, |_, ()| Ok((0.0, vec![])))
}

fn enter(name: &str, job: &Job) -> Result<Vec<Entry>> {
    match job.operation.strip_prefix("training:") {
        #[cfg(feature = "training")]
        Some(loss) => return Ok(vec![training::entry(name, loss, job)]),
        #[cfg(not(feature = "training"))]
        Some(_) => return Ok(vec![]),
        None => {}
    }
    let is_double = job.format == "f64";
    let mut entries = Vec::from_iter(match job.operation.as_str() {
        #[cfg(feature = "generic")]
        "gan" => Some(gan::entry(name, job)?),
        #[cfg(feature = "generic")]
        _ if is_double => Some(from_rust::loss::<f64>(name, job)?),
        _ => from_rust::entry(name, job)?,
    });
    #[cfg(feature = "c")]
    entries.extend(from_c::entry(&format!("{name} from C"), job)?);
    // An earlier commit has another name, and leaves the copy to this one.
    if name == "losskit" {
        entries.push(if is_double { copy::<f64>(job) } else { copy::<f32>(job) });
    }
    Ok(entries)
}

fn main() -> Result<()> {
    let name = std::env::args().nth(1).ok_or("the entries need a name")?;
    let wanted = std::env::args().nth(2).unwrap_or_else(|| Backend::current().to_string());
    let available: Vec<_> = Backend::available().map(Backend::name).collect();
    let serve = || {
        println!("{}", Backend::current());
        race_worker::serve(|job| enter(&name, job))
    };
    let served =
        Backend::available().find(|backend| backend.name() == wanted).and_then(|backend| backend.run(serve));
    served.ok_or_else(|| {
        format!("losskit has no backend {wanted} on this CPU; it has {}", available.join(", "))
    })?
}
