//! The manual. Begin with [Getting started](getting_started).
//!
//! | to | read |
//! |---|---|
//! | learn the library | [Getting started](getting_started), [The ten rules](rules) |
//! | find or port a loss | [Losses](losses), [Coming from PyTorch](pytorch), [Coming from TensorFlow](tensorflow) |
//! | evaluate and train | [Heads and metrics](heads), [Training](training), [GANs](gan) |
//! | write firmware | [Embedded targets](embedded), [Integer kernels](integer), [Learning](learning), [Saving](saving) |
//! | use it with other code | [C](c), [Linking](linking), [ndarray, candle and defmt](ecosystem) |
//! | check what it costs and guarantees | [Costs](costs), [Performance](performance), [Accuracy](accuracy) |
//! | change it | [Architecture](architecture) |
//!
//! These modules exist only in the documentation, so there is nothing to import from them.
//!
//! # Files in the repository
//!
//! Some pages refer to examples, scripts and the C and candle bindings, by paths such as `examples/firmware`
//! or `bindings/c`. Those are in losskit's source repository and not in this package, so links to them lead
//! here.

/// Makes a file of `docs/` a module. Its examples are tested if the condition holds.
macro_rules! page {
    ($(#[$after:meta])* $name:ident, $file:literal $(, $condition:meta)?) => {
        #[cfg(any(not(doctest), all($($condition)?)))]
        // The first definition of a link wins, so these replace the page's own, which are file names.
        #[cfg_attr(not(doctest), doc = include_str!("../docs/rustdoc-links.md"))]
        #[doc = include_str!(concat!("../docs/", $file))]
        $(#[$after])*
        pub mod $name {}
    };
}

page!(accuracy, "accuracy.md");
page!(architecture, "architecture.md");
page!(c, "c.md");
page!(costs, "costs.md");
page!(ecosystem, "ecosystem.md", all(feature = "ndarray", feature = "defmt"));
page!(embedded, "embedded.md");
page!(gan, "gan.md", feature = "train");
page!(getting_started, "getting-started.md", feature = "std");
page!(heads, "heads.md", all(feature = "std", feature = "half"));
page!(integer, "integer.md");
page!(learning, "learning.md");
page!(linking, "linking.md");
page!(losses, "losses.md");
page!(
    // Rustdoc copies no pictures, so the chart becomes part of the page.
    #[doc = concat!("\n## Chart\n\n<div style='overflow-x: auto'>\n", include_str!("../docs/race.svg"), "</div>")]
    #[allow(rustdoc::invalid_html_tags, rustdoc::bare_urls)]
    performance,
    "performance.md"
);
page!(pytorch, "pytorch.md");
page!(rules, "rules.md");
page!(saving, "saving.md");
page!(tensorflow, "tensorflow.md");
page!(training, "training.md", feature = "train");

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
