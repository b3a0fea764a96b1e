//! The forward pass of the Llama architecture, and of Granite, which differs little.

mod config;
mod family;
mod layer;
mod matrix;
mod memory;
mod safetensors;

use std::path::PathBuf;

use candle_core::Tensor;
use candle_core::utils::with_threadpool;
use candle_nn::ops::rms_norm;

pub(crate) use self::config::Config;
use self::layer::{Layer, Positions};
use self::matrix::Matrix;
pub(crate) use self::memory::Memory;
use self::safetensors::Tensors;
use crate::error::Error;

/// Tokens read at once. More would spread the cost of expanding each matrix, but attention's scores grow with them.
const MAX_BATCH: usize = 256;

pub(crate) struct Llama {
    pub(crate) config: Config,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
    /// Absent when the embeddings serve as the output matrix too.
    head: Option<Matrix>,
}

impl Llama {
    pub(crate) fn load(config: Config, shards: &[PathBuf]) -> Result<Self, Error> {
        let tensors = Tensors::open(shards)?;
        with_threadpool(|| {
            let table = |name| Matrix::load(&tensors, name, config.vocabulary, config.hidden);
            Ok(Self {
                embeddings: table("model.embed_tokens")?,
                layers: (0..config.layers)
                    .map(|index| Layer::load(&tensors, &config, index))
                    .collect::<Result<_, _>>()?,
                norm: tensors.vector("model.norm.weight", config.hidden)?,
                head: (!config.tied_embeddings).then(|| table("lm_head")).transpose()?,
                config,
            })
        })
    }

    /// Adds `tokens` to `memory`, and scores every token of the vocabulary as the next.
    ///
    /// `is_abandoned` is asked before each layer. After any error, `memory` still holds a valid prefix.
    pub(crate) fn read(
        &self,
        tokens: &[u32],
        memory: &mut Memory,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Vec<f32>, Error> {
        with_threadpool(|| {
            memory.reserve(&self.config, tokens.len())?;
            let mut last = None;
            // Even batches, since a short last one would cost nearly as much as a full one.
            let batch_size = tokens.len().div_ceil(tokens.len().div_ceil(MAX_BATCH).max(1)).max(1);
            for batch in tokens.chunks(batch_size) {
                let positions = Positions::new(&self.config, memory.tokens.len(), batch.len())?;
                let mut state = (self.embeddings.select_rows(batch)? * self.config.multipliers.embeddings)?;
                for (layer, memory) in self.layers.iter().zip(&mut memory.layers) {
                    if is_abandoned() {
                        return Err(Error::Abandoned);
                    }
                    state = layer.apply(&self.config, &state, &positions, memory)?;
                }
                memory.tokens.extend(batch);
                last = Some(state.narrow(0, batch.len() - 1, 1)?);
            }
            let last = last.ok_or_else(|| Error::Template("the prompt is empty".into()))?;
            let normed = (rms_norm(&last, &self.norm, self.config.norm_epsilon)? * self.config.multipliers.scores)?;
            Ok(self.head.as_ref().unwrap_or(&self.embeddings).apply(&normed)?.flatten_all()?.to_vec1()?)
        })
    }
}
