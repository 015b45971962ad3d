//! Blurs a picture: `cargo run --release --example blur [input.png|input.jpg] [output.png]`.

use image::{DynamicImage, ImageBuffer, ImageFormat, ImageReader, Pixel, Rgb, RgbImage};
use ironwarp::prelude::*;
use std::{
    env,
    error::Error,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

/// A row of Pascal's triangle: a Gaussian in integers, so that the GPU and the CPU agree exactly.
const WEIGHTS: [u32; 9] = [1, 8, 28, 56, 70, 56, 28, 8, 1];

trait Sample: Element + PartialEq + Into<u32> {
    fn narrow(value: u32) -> Self;
}

impl Sample for u8 {
    fn narrow(value: u32) -> Self {
        value as u8
    }
}

impl Sample for u16 {
    fn narrow(value: u32) -> Self {
        value as u16
    }
}

/// The weighted mean around one sample, with the edges extended. The kernel and the check share it.
fn blurred<S: Sample>(read: impl Fn(usize, usize) -> S, at: [usize; 2], size: [usize; 2]) -> S {
    let near = |axis: usize, tap: usize| {
        (at[axis] + tap).saturating_sub(WEIGHTS.len() / 2).min(size[axis] - 1)
    };
    let mut sum = 0;
    for (down, down_weight) in WEIGHTS.iter().enumerate() {
        for (across, across_weight) in WEIGHTS.iter().enumerate() {
            sum += down_weight * across_weight * read(near(0, down), near(1, across)).into();
        }
    }
    // The weights add up to 2^16.
    S::narrow((sum + (1 << 15)) >> 16)
}

#[kernel]
fn blur<S: Sample>(picture: In3<S>, result: Out<S>) {
    let [height, width, channels] = picture.shape();
    for (i, sample) in result.each() {
        let (pixel, channel) = (i / channels, i % channels);
        let read = |row, col| picture[[row, col, channel]];
        *sample = blurred(read, [pixel / width, pixel % width], [height, width]);
    }
}

/// Blurs the picture in place, and returns the kernel's time.
fn run<P>(picture: &mut ImageBuffer<P, Vec<P::Subpixel>>) -> Result<Duration, Box<dyn Error>>
where
    P: Pixel<Subpixel: Sample>,
{
    let (height, width) = (picture.height() as usize, picture.width() as usize);
    let channels = P::CHANNEL_COUNT as usize;
    let samples = picture.as_raw();
    let input = DeviceBuffer::from_slice(samples)?;
    let input = input.shaped([height, width, channels])?;
    let mut output = DeviceBuffer::zeroed(samples.len())?;

    // An empty launch loads the kernel, so that the driver's compile time is left out.
    blur::forall(0).launch(&input, &mut output)?;
    ironwarp::synchronize()?;
    let started = Instant::now();
    blur::forall(samples.len()).launch(&input, &mut output)?;
    ironwarp::synchronize()?;
    let elapsed = started.elapsed();

    let result = output.to_vec()?;
    for (i, &sample) in result.iter().enumerate() {
        let (pixel, channel) = (i / channels, i % channels);
        let read = |row, col| samples[(row * width + col) * channels + channel];
        if sample != blurred(read, [pixel / width, pixel % width], [height, width]) {
            return Err(format!("sample {i} differs from the CPU's").into());
        }
    }
    picture.copy_from_slice(&result);
    Ok(elapsed)
}

fn test_card() -> RgbImage {
    RgbImage::from_fn(1280, 720, |x, y| {
        let ring = (x.abs_diff(640).pow(2) + y.abs_diff(360).pow(2)) / 4000 % 2;
        let square = (x / 40 + y / 40) % 2;
        Rgb([(ring * 255) as u8, (x * 255 / 1280) as u8, (square * 255) as u8])
    })
}

fn open(path: &Path) -> image::ImageResult<DynamicImage> {
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    reader.no_limits();
    reader.decode()
}

fn blur_file(input: Option<&Path>, output: &Path) -> Result<(), Box<dyn Error>> {
    let mut picture = match input {
        Some(path) => {
            open(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?
        }
        None => test_card().into(),
    };
    let elapsed = match &mut picture {
        DynamicImage::ImageLuma8(picture) => run(picture),
        DynamicImage::ImageLumaA8(picture) => run(picture),
        DynamicImage::ImageRgb8(picture) => run(picture),
        DynamicImage::ImageRgba8(picture) => run(picture),
        DynamicImage::ImageLuma16(picture) => run(picture),
        DynamicImage::ImageLumaA16(picture) => run(picture),
        DynamicImage::ImageRgb16(picture) => run(picture),
        DynamicImage::ImageRgba16(picture) => run(picture),
        other => Err(format!("cannot blur {:?} pixels", other.color()).into()),
    }?;
    let saved = picture.save_with_format(output, ImageFormat::Png);
    saved.map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    let (width, height, gpu) = (picture.width(), picture.height(), ironwarp::gpus()?.current());
    println!("blurred {width}×{height} {:?} on {gpu} in {elapsed:.2?}", picture.color());
    println!("it matches the CPU; wrote {}", output.display());
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let output = arguments.get(1).map_or(Path::new("blurred.png"), Path::new);
    let result = match arguments.len() {
        0..=2 => blur_file(arguments.first().map(Path::new), output),
        _ => Err("usage: blur [input.png|input.jpg] [output.png]".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("blur: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use image::ColorType;

    #[test]
    fn every_kind_of_picture_keeps_its_size_and_depth() -> Result<(), Box<dyn Error>> {
        let directory = env::temp_dir().join(format!("ironwarp-blur-{}", std::process::id()));
        std::fs::create_dir_all(&directory)?;
        let card = DynamicImage::from(test_card()).crop_imm(30, 30, 23, 17);
        let cases: [(&str, DynamicImage, ColorType); 7] = [
            ("grey.png", card.to_luma8().into(), ColorType::L8),
            ("rgb.jpg", card.clone(), ColorType::Rgb8),
            ("grey.jpg", card.to_luma8().into(), ColorType::L8),
            ("rgba.png", card.to_rgba8().into(), ColorType::Rgba8),
            ("deep.png", card.to_rgba16().into(), ColorType::Rgba16),
            ("deep-grey.png", card.to_luma_alpha16().into(), ColorType::La16),
            ("dot.png", card.crop_imm(0, 0, 1, 1), ColorType::Rgb8),
        ];
        for (name, picture, color) in cases {
            let (input, output) = (directory.join(name), directory.join("out.png"));
            picture.save(&input)?;
            blur_file(Some(&input), &output)?;
            let result = open(&output)?;
            assert_eq!((result.width(), result.height()), (picture.width(), picture.height()));
            assert_eq!(result.color(), color, "{name}");
            assert_eq!(result == open(&input)?, name == "dot.png", "{name}");
        }
        let missing = blur_file(Some(&directory.join("missing.png")), Path::new("unused.png"));
        assert!(missing.unwrap_err().to_string().contains("cannot read"));
        Ok(std::fs::remove_dir_all(directory)?)
    }
}
