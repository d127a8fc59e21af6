//! Scatter plots and image grids, as PNG files.

use super::Result;
use std::path::Path;

pub(crate) type Colour = [u8; 3];
pub(crate) const GREY: Colour = [205; 3];

/// The side of a scatter plot, in pixels.
const PANEL: usize = 420;

/// A colour wheel, once round from 0 to 1.
pub(crate) fn hue(turns: f32) -> Colour {
    [0.0, 1.0, 2.0].map(|third| (120.0 + super::polar(110.0, turns - third / 3.0)[0]) as u8)
}

pub(crate) struct Picture {
    width: usize,
    pixels: Vec<Colour>,
}

impl Picture {
    pub(crate) fn new(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![[255; 3]; width * height] }
    }

    /// Room for a grid of scatter plots, numbered row by row.
    pub(crate) fn panels(columns: usize, rows: usize) -> Self {
        Self::new(columns * PANEL, rows * PANEL)
    }

    pub(crate) fn square(&mut self, [left, top]: [usize; 2], side: usize, colour: Colour) {
        for row in self.pixels.chunks_mut(self.width).skip(top).take(side) {
            row.iter_mut().skip(left).take(side).for_each(|pixel| *pixel = colour);
        }
    }

    /// Draws the points that are within `reach` of the origin on both axes, coloured by index.
    pub(crate) fn scatter(
        &mut self,
        panel: usize,
        reach: f32,
        points: &[[f32; 2]],
        colour: impl Fn(usize) -> Colour,
    ) {
        let columns = self.width / PANEL;
        for (index, &[x, y]) in points.iter().enumerate() {
            if x.abs() < reach && y.abs() < reach {
                let [left, top] = [x, -y].map(|value| ((1.0 + value / reach) * 0.5 * PANEL as f32) as usize);
                self.square(
                    [panel % columns * PANEL + left, panel / columns * PANEL + top],
                    2,
                    colour(index),
                );
            }
        }
    }

    /// Writes `target/{name}.png`.
    pub(crate) fn save(&self, name: &str) -> Result<()> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target");
        let (path, mut bytes) = (folder.join(name).with_extension("png"), Vec::new());
        let mut encoder =
            png::Encoder::new(&mut bytes, self.width as u32, (self.pixels.len() / self.width) as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&path, bytes))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        println!("picture: {}", path.display());
        Ok(())
    }
}
