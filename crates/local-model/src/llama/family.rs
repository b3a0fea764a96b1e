//! The architectures that can be run, and how they differ from Llama's.

use serde_json::Value;

use super::config::unsupported;
use crate::error::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Llama,
    /// Llama with [`Multipliers`].
    Granite,
    /// Granite whose two widening matrices are stored as one.
    Granite4,
}

pub(super) struct Multipliers {
    pub(super) embeddings: f64,
    pub(super) attention: f64,
    /// Of what each block adds to the state.
    pub(super) residual: f64,
    pub(super) scores: f64,
}

impl Family {
    pub(super) fn read(json: &Value) -> Result<Self, Error> {
        let family = match json["model_type"].as_str().unwrap_or("unnamed") {
            "llama" | "mistral" => Self::Llama,
            "granite" => Self::Granite,
            "granitemoehybrid" => check_is_plain_transformer(json).map(|()| Self::Granite4)?,
            other => return Err(unsupported(format!("its architecture is `{other}`"))),
        };
        if !json["quantization_config"].is_null() {
            return Err(unsupported("its weights are already quantised"));
        }
        match json["hidden_act"].as_str() {
            None | Some("silu" | "swish") => Ok(family),
            Some(other) => Err(unsupported(format!("its activation is `{other}`"))),
        }
    }

    pub(super) fn multipliers(self, json: &Value, head_size: usize) -> Result<Multipliers, Error> {
        if self == Self::Llama {
            let attention = (head_size as f64).sqrt().recip();
            return Ok(Multipliers { embeddings: 1.0, attention, residual: 1.0, scores: 1.0 });
        }
        let number = |name: &str| match &json[name] {
            Value::Null => Ok(1.0),
            given => (given.as_f64().filter(|number| *number > 0.0))
                .ok_or_else(|| unsupported(format!("its `{name}` is not a positive number"))),
        };
        Ok(Multipliers {
            embeddings: number("embedding_multiplier")?,
            attention: number("attention_multiplier")?,
            residual: number("residual_multiplier")?,
            scores: number("logits_scaling")?.recip(),
        })
    }
}

/// One `model_type` covers every Granite 4, and a field that is absent means the hybrid's value.
fn check_is_plain_transformer(json: &Value) -> Result<(), Error> {
    if !json["layer_types"].as_array().is_some_and(|layers| layers.iter().all(|layer| layer == "attention")) {
        return Err(unsupported("it has Mamba layers"));
    }
    if json["num_local_experts"].as_u64() != Some(0) {
        return Err(unsupported("it is a mixture of experts"));
    }
    if json["position_embedding_type"] != "rope" {
        return Err(unsupported("its positions are not given by RoPE"));
    }
    Ok(())
}
