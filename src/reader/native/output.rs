//! The parts that several of digline's answers share.

use serde::Serialize;

use crate::analysis::noise::Noise;
use crate::store::{Status, Verdict};

/// The version of the answers that are written here.
pub const OUTPUT_VERSION: i64 = 3;

/// A verdict without its samples.
#[derive(Serialize)]
pub struct ScoreFields<'a> {
    name: &'a str,
    assertion_id: &'a str,
    status: Status,
    score: Option<f64>,
    threshold: f64,
    tolerance: f64,
}

/// The interval inside which a movement counts as noise.
#[derive(Serialize)]
pub struct NoiseFields<'a> {
    noise_min: Option<f64>,
    noise_max: Option<f64>,
    noise_samples: usize,
    noise_width: Option<f64>,
    noise_sd: Option<f64>,
    noise_judged: &'a [f64],
}

/// What a verdict's samples span.
#[derive(Serialize)]
pub struct Interval {
    min: f64,
    max: f64,
    samples: usize,
}

impl<'a> From<&'a Verdict> for ScoreFields<'a> {
    fn from(verdict: &'a Verdict) -> Self {
        let Verdict { check, status, score, threshold, tolerance, .. } = verdict;
        Self {
            name: &check.name,
            assertion_id: &check.id,
            status: *status,
            score: *score,
            threshold: *threshold,
            tolerance: *tolerance,
        }
    }
}

impl<'a> From<Option<Noise<'a>>> for NoiseFields<'a> {
    fn from(noise: Option<Noise<'a>>) -> Self {
        let (noise_min, noise_max) = noise.map(|noise| (noise.low, noise.high)).unzip();
        let (noise_width, noise_sd) = noise.and_then(|noise| noise.floor).unzip();
        let samples = noise.map_or(&[][..], |noise| noise.samples);
        let noise_judged = if noise_width.is_some() { samples } else { &[] };
        Self {
            noise_min,
            noise_max,
            noise_samples: samples.len(),
            noise_width,
            noise_sd,
            noise_judged,
        }
    }
}

impl From<Noise<'_>> for Interval {
    fn from(span: Noise<'_>) -> Self {
        Self { min: span.low, max: span.high, samples: span.samples.len() }
    }
}
