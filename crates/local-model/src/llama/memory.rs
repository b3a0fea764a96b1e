//! What the model remembers of the tokens that it has read: the key-value cache.

use candle_core::{DType, Device, Result, Tensor};

use super::Config;

/// Room is added in steps of this many tokens, so that most tokens are stored without copying the others.
const GROWTH: usize = 256;

/// Not `Clone`: its tensors are written in place, and a clone would share them.
#[derive(Default)]
pub(crate) struct Memory {
    pub(super) tokens: Vec<u32>,
    pub(super) layers: Vec<LayerMemory>,
    capacity: usize,
}

/// Both are `(kv_heads, capacity, head_size)`.
pub(super) struct LayerMemory {
    keys: Tensor,
    values: Tensor,
}

impl Memory {
    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub(crate) fn bytes(&self) -> usize {
        self.layers.iter().map(|layer| 2 * layer.keys.elem_count() * size_of::<f32>()).sum()
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
    }

    pub(crate) fn copy_prefix(&self, length: usize) -> Result<Self> {
        self.copy(length, length.next_multiple_of(GROWTH))
    }

    pub(super) fn reserve(&mut self, config: &Config, additional: usize) -> Result<()> {
        let capacity = (self.tokens.len() + additional).next_multiple_of(GROWTH);
        if self.layers.is_empty() {
            let zeros = || Tensor::zeros((config.kv_heads, capacity, config.head_size), DType::F32, &Device::Cpu);
            let layer = |_| Ok(LayerMemory { keys: zeros()?, values: zeros()? });
            self.layers = (0..config.layers).map(layer).collect::<Result<_>>()?;
            self.capacity = capacity;
        } else if capacity > self.capacity {
            *self = self.copy(self.tokens.len(), capacity)?;
        }
        Ok(())
    }

    fn copy(&self, length: usize, capacity: usize) -> Result<Self> {
        if length == 0 {
            return Ok(Self::default());
        }
        let copy = |old: &Tensor| {
            let (heads, _, head_size) = old.dims3()?;
            let new = Tensor::zeros((heads, capacity, head_size), DType::F32, &Device::Cpu)?;
            new.slice_set(&old.narrow(1, 0, length)?.contiguous()?, 1, 0).map(|()| new)
        };
        let layer = |layer: &LayerMemory| Ok(LayerMemory { keys: copy(&layer.keys)?, values: copy(&layer.values)? });
        let layers = self.layers.iter().map(layer).collect::<Result<_>>()?;
        Ok(Self { tokens: self.tokens[..length].to_vec(), layers, capacity })
    }
}

impl LayerMemory {
    /// Stores keys and values at `position`, and gives all of them up to there.
    pub(super) fn store(&mut self, position: usize, keys: &Tensor, values: &Tensor) -> Result<(Tensor, Tensor)> {
        self.keys.slice_set(keys, 1, position)?;
        self.values.slice_set(values, 1, position)?;
        let length = position + keys.dim(1)?;
        Ok((self.keys.narrow(1, 0, length)?, self.values.narrow(1, 0, length)?))
    }
}
