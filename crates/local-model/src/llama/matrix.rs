//! A weight matrix kept at 8 bits (Q8_0), and its products.
//!
//! The work is spread with rayon rather than by candle's `QMatMul`, whose threads spin at a barrier after every
//! product: on a busy machine, all of them would wait for whichever one is not scheduled.

use candle_core::quantized::GgmlType;
use candle_core::quantized::k_quants::BlockQ8_0;
use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::safetensors::Tensors;
use crate::error::Error;

/// Weights that share one scale. A row is a whole number of blocks.
pub(super) const BLOCK: usize = BlockQ8_0::BLCK_SIZE;

/// From this many tokens on, it pays to expand the matrix to floats and multiply those.
pub(crate) const DENSE_BATCH: usize = 16;
const ROWS_PER_TASK: usize = 32;

pub(super) struct Matrix {
    blocks: Vec<BlockQ8_0>,
    rows: usize,
    columns: usize,
    bias: Option<Tensor>,
}

impl Matrix {
    pub(super) fn load(tensors: &Tensors, name: &str, rows: usize, columns: usize) -> std::result::Result<Self, Error> {
        let stored = tensors.get(&format!("{name}.weight"), &[rows, columns])?;
        let mut blocks = vec![BlockQ8_0::zeros(); rows * columns / BLOCK];
        let task = ROWS_PER_TASK * columns;
        blocks.par_chunks_mut(task / BLOCK).enumerate().try_for_each(|(index, blocks)| {
            let start = index * task;
            stored.read(start..start + blocks.len() * BLOCK).map(|weights| BlockQ8_0::from_float(&weights, blocks))
        })?;
        let bias = format!("{name}.bias");
        let bias = tensors.contains(&bias).then(|| tensors.vector(&bias, rows)).transpose()?;
        Ok(Self { blocks, rows, columns, bias })
    }

    /// The upper rows and the lower ones.
    pub(super) fn halves(self) -> Result<(Self, Self)> {
        let (rows, columns) = (self.rows / 2, self.columns);
        let half = |index: usize| -> Result<Self> {
            let blocks = self.blocks[index * rows * columns / BLOCK..][..rows * columns / BLOCK].to_vec();
            let bias = self.bias.as_ref().map(|bias| bias.narrow(0, index * rows, rows)).transpose()?;
            Ok(Self { blocks, rows, columns, bias })
        };
        Ok((half(0)?, half(1)?))
    }

    /// Looks up embeddings: one row for each token.
    pub(super) fn select_rows(&self, tokens: &[u32]) -> Result<Tensor> {
        let mut values = vec![0.0; tokens.len() * self.columns];
        for (&token, values) in tokens.iter().zip(values.chunks_mut(self.columns)) {
            let Some(row) = self.blocks.chunks(self.columns / BLOCK).nth(token as usize) else {
                candle_core::bail!("token {token} has no embedding");
            };
            BlockQ8_0::to_float(row, values);
        }
        Tensor::from_vec(values, (tokens.len(), self.columns), &Device::Cpu)
    }

    /// Maps `(tokens, columns)` to `(tokens, rows)`.
    pub(super) fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let output =
            if input.dim(0)? < DENSE_BATCH { self.quantised_product(input)? } else { self.dense_product(input)? };
        match &self.bias {
            Some(bias) => output.broadcast_add(bias),
            None => Ok(output),
        }
    }

    fn quantised_product(&self, input: &Tensor) -> Result<Tensor> {
        let (tokens, row_blocks) = (input.dim(0)?, self.columns / BLOCK);
        let mut quantised = vec![BlockQ8_0::zeros(); tokens * row_blocks];
        BlockQ8_0::from_float(&input.flatten_all()?.to_vec1()?, &mut quantised);
        // Row by row, so that each weight is fetched from memory once, whatever the number of tokens.
        let mut output = vec![0.0; self.rows * tokens];
        let rows = output.par_chunks_mut(tokens).zip(self.blocks.par_chunks(row_blocks));
        rows.with_min_len(ROWS_PER_TASK).for_each(|(output, row)| {
            for (output, token) in output.iter_mut().zip(quantised.chunks(row_blocks)) {
                *output = BlockQ8_0::vec_dot(self.columns, row, token);
            }
        });
        Tensor::from_vec(output, (self.rows, tokens), &Device::Cpu)?.t()?.contiguous()
    }

    fn dense_product(&self, input: &Tensor) -> Result<Tensor> {
        let mut weights = vec![0.0; self.rows * self.columns];
        let task = ROWS_PER_TASK * self.columns;
        (self.blocks.par_chunks(task / BLOCK).zip(weights.par_chunks_mut(task)))
            .for_each(|(blocks, weights)| BlockQ8_0::to_float(blocks, weights));
        input.matmul(&Tensor::from_vec(weights, (self.rows, self.columns), &Device::Cpu)?.t()?)
    }
}
