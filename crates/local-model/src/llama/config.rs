//! The shape of a model, from its `config.json`.

use std::f64::consts::TAU;

use serde::Deserialize;
use serde_json::Value;

use super::family::{Family, Multipliers};
use super::matrix::BLOCK;
use crate::error::Error;

/// Each takes about a byte of memory, and past this a CPU is too slow to be of use.
const MAX_PARAMETERS: f64 = 15e9;

pub(crate) struct Config {
    pub(crate) vocabulary: usize,
    /// The longest sequence that the model was made for.
    pub(crate) context: usize,
    pub(super) family: Family,
    pub(super) multipliers: Multipliers,
    pub(super) layers: usize,
    pub(super) hidden: usize,
    pub(super) intermediate: usize,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    pub(super) head_size: usize,
    pub(super) norm_epsilon: f32,
    pub(super) tied_embeddings: bool,
    /// Radians per position, for each pair of a head's dimensions.
    pub(super) frequencies: Vec<f64>,
}

#[derive(Deserialize)]
struct Fields {
    vocab_size: u32,
    hidden_size: u32,
    intermediate_size: u32,
    shared_intermediate_size: Option<u32>,
    num_hidden_layers: u16,
    num_attention_heads: u16,
    num_key_value_heads: Option<u16>,
    head_dim: Option<u16>,
    max_position_embeddings: Option<usize>,
    sliding_window: Option<usize>,
    rms_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
}

impl Config {
    pub(crate) fn read(json: &Value) -> Result<Self, Error> {
        let family = Family::read(json)?;
        let fields = Fields::deserialize(json).map_err(|error| unsupported(format!("in config.json, {error}")))?;
        let hidden = fields.hidden_size as usize;
        let heads = usize::from(fields.num_attention_heads);
        let head_size = fields.head_dim.map_or(hidden / heads.max(1), usize::from);
        let fused_size = fields.shared_intermediate_size.filter(|_| family == Family::Granite4);
        let mut config = Self {
            family,
            multipliers: family.multipliers(json, head_size)?,
            vocabulary: fields.vocab_size as usize,
            // Within its window, sliding attention is ordinary attention.
            context: fields.max_position_embeddings.unwrap_or(2048).min(fields.sliding_window.unwrap_or(usize::MAX)),
            layers: fields.num_hidden_layers.into(),
            hidden,
            intermediate: fused_size.unwrap_or(fields.intermediate_size) as usize,
            heads,
            kv_heads: fields.num_key_value_heads.map_or(heads, usize::from),
            head_size,
            norm_epsilon: fields.rms_norm_eps.unwrap_or(1e-6),
            tied_embeddings: fields.tie_word_embeddings.unwrap_or(false),
            frequencies: Vec::new(),
        };
        config.check_shape()?;
        config.frequencies = frequencies(json, config.head_size)?;
        Ok(config)
    }

    fn check_shape(&self) -> Result<(), Error> {
        let widths = [self.hidden, self.intermediate, self.heads * self.head_size];
        if widths.contains(&0) || self.vocabulary == 0 || self.layers == 0 {
            return Err(unsupported("config.json gives a size of zero"));
        }
        if !self.heads.is_multiple_of(self.kv_heads) || !self.head_size.is_multiple_of(2) {
            return Err(unsupported("its attention heads do not divide evenly"));
        }
        if !widths.iter().all(|width| width.is_multiple_of(BLOCK)) {
            return Err(unsupported(format!("its layers' widths are not multiples of {BLOCK}")));
        }
        let rows_per_layer = 3 * self.intermediate + 2 * (self.heads + self.kv_heads) * self.head_size;
        let rows = self.layers * rows_per_layer + self.vocabulary * if self.tied_embeddings { 1 } else { 2 };
        let parameters = rows as f64 * self.hidden as f64;
        if parameters > MAX_PARAMETERS {
            let (found, limit) = (parameters / 1e9, MAX_PARAMETERS / 1e9);
            return Err(unsupported(format!("it has {found:.0} billion parameters, and the limit is {limit} billion")));
        }
        Ok(())
    }
}

fn frequencies(json: &Value, head_size: usize) -> Result<Vec<f64>, Error> {
    // Newer files keep everything about RoPE under `rope_parameters`.
    let rope = if json["rope_parameters"].is_object() { &json["rope_parameters"] } else { &json["rope_scaling"] };
    let theta = rope["rope_theta"].as_f64().or(json["rope_theta"].as_f64()).unwrap_or(10_000.0);
    let plain = (0..head_size / 2).map(|pair| theta.powf(-2.0 * pair as f64 / head_size as f64));
    let number = |name: &str| {
        (rope[name].as_f64().filter(|number| *number > 0.0))
            .ok_or_else(|| unsupported(format!("its RoPE scaling lacks a positive `{name}`")))
    };
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        "default" => Ok(plain.collect()),
        "linear" => {
            let factor = number("factor")?;
            Ok(plain.map(|frequency| frequency / factor).collect())
        }
        // Slow rotations are stretched, fast ones are kept, and those between are blended.
        "llama3" => {
            let (factor, low, high) = (number("factor")?, number("low_freq_factor")?, number("high_freq_factor")?);
            let original_context = number("original_max_position_embeddings")?;
            let scale = |frequency: f64| {
                let turns = original_context * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            };
            Ok(plain.map(scale).collect())
        }
        other => Err(unsupported(format!("its RoPE scaling is `{other}`"))),
    }
}

/// A reason may quote the file, so it is cut short and made safe for a terminal.
pub(super) fn unsupported(reason: impl AsRef<str>) -> Error {
    Error::Unsupported(reason.as_ref().chars().filter(|c| !c.is_control()).take(200).collect())
}
