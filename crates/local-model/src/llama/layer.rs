//! One transformer layer.

use candle_core::{Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;

use super::Config;
use super::family::Family;
use super::matrix::Matrix;
use super::memory::LayerMemory;
use super::safetensors::Tensors;
use crate::error::Error;

pub(super) struct Layer {
    attention_norm: Tensor,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    feed_forward_norm: Tensor,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// What every layer needs to know about where a batch of tokens stands in the sequence.
pub(super) struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides later tokens from earlier ones.
    mask: Tensor,
}

impl Positions {
    pub(super) fn new(config: &Config, start: usize, count: usize) -> Result<Self> {
        let end = start + count;
        let table = |function: fn(f64) -> f64| {
            let row = |at| config.frequencies.iter().map(move |frequency| function(at as f64 * frequency) as f32);
            Tensor::from_iter((start..end).flat_map(row), &Device::Cpu)?.reshape((count, ()))
        };
        let mask_row = |at| (0..end).map(move |other| if other > at { f32::NEG_INFINITY } else { 0.0 });
        let mask = Tensor::from_iter((start..end).flat_map(mask_row), &Device::Cpu)?.reshape((count, end))?;
        Ok(Self { start, cos: table(f64::cos)?, sin: table(f64::sin)?, mask })
    }

    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rope(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

impl Layer {
    pub(super) fn load(tensors: &Tensors, config: &Config, index: usize) -> std::result::Result<Self, Error> {
        let Config { hidden, intermediate, .. } = *config;
        let (query_width, kv_width) = (config.heads * config.head_size, config.kv_heads * config.head_size);
        let matrix =
            |name, rows, columns| Matrix::load(tensors, &format!("model.layers.{index}.{name}"), rows, columns);
        let norm = |name| tensors.vector(&format!("model.layers.{index}.{name}.weight"), hidden);
        let ((gate, up), down) = if config.family == Family::Granite4 {
            let both = matrix("shared_mlp.input_linear", 2 * intermediate, hidden)?;
            (both.halves()?, matrix("shared_mlp.output_linear", hidden, intermediate)?)
        } else {
            let gate = matrix("mlp.gate_proj", intermediate, hidden)?;
            ((gate, matrix("mlp.up_proj", intermediate, hidden)?), matrix("mlp.down_proj", hidden, intermediate)?)
        };
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            query: matrix("self_attn.q_proj", query_width, hidden)?,
            key: matrix("self_attn.k_proj", kv_width, hidden)?,
            value: matrix("self_attn.v_proj", kv_width, hidden)?,
            output: matrix("self_attn.o_proj", hidden, query_width)?,
            feed_forward_norm: norm("post_attention_layernorm")?,
            gate,
            up,
            down,
        })
    }

    /// `state` is `(tokens, hidden)`, and so is the result.
    pub(super) fn apply(
        &self,
        config: &Config,
        state: &Tensor,
        at: &Positions,
        memory: &mut LayerMemory,
    ) -> Result<Tensor> {
        let normed = rms_norm(state, &self.attention_norm, config.norm_epsilon)?;
        let state = (state + (self.attend(config, &normed, at, memory)? * config.multipliers.residual)?)?;
        let normed = rms_norm(&state, &self.feed_forward_norm, config.norm_epsilon)?;
        let gated = (self.gate.apply(&normed)?.silu()? * self.up.apply(&normed)?)?;
        state + (self.down.apply(&gated)? * config.multipliers.residual)?
    }

    fn attend(&self, config: &Config, input: &Tensor, at: &Positions, memory: &mut LayerMemory) -> Result<Tensor> {
        let Config { heads, kv_heads, head_size, .. } = *config;
        let tokens = input.dim(0)?;
        let project =
            |matrix: &Matrix| matrix.apply(input)?.reshape((tokens, (), head_size))?.transpose(0, 1)?.contiguous();
        let queries = (at.rotate(&project(&self.query)?)? * config.multipliers.attention)?;
        let (keys, values) = memory.store(at.start, &at.rotate(&project(&self.key)?)?, &project(&self.value)?)?;

        // The heads that share keys are stacked as rows of one product, so the keys need not be copied for each.
        let stacked = heads / kv_heads * tokens;
        let scores = queries.reshape((kv_heads, stacked, head_size))?.matmul(&keys.t()?)?;
        let weights = softmax_last_dim(&scores.reshape((heads, tokens, ()))?.broadcast_add(&at.mask)?)?;
        let mixed = weights.reshape((kv_heads, stacked, ()))?.matmul(&values)?;
        self.output.apply(&mixed.reshape((heads, tokens, head_size))?.transpose(0, 1)?.reshape((tokens, ()))?)
    }
}
