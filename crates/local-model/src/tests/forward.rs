//! The forward pass against the textbook computation: unquantised, in doubles, with no cache and no batches.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::DType;
use serde_json::json;

use super::tiny::{self, HEAD_SIZE, HEADS, HIDDEN, KV_HEADS, LAYERS, Tiny};
use crate::error::Error;
use crate::llama::{Llama, Memory};
use crate::prefixes::Prefixes;

/// What quantising to 8 bits costs, relative to the size of the scores.
const TOLERANCE: f64 = 0.05;

struct Reference<'a> {
    tiny: &'a Tiny,
    head: &'a str,
    scale_frequency: fn(f64) -> f64,
    /// Of the embeddings, attention, what a block adds, and the scores.
    multipliers: [f64; 4],
}

impl<'a> Reference<'a> {
    fn plain(tiny: &'a Tiny) -> Self {
        let multipliers = [1.0, 1.0 / (HEAD_SIZE as f64).sqrt(), 1.0, 1.0];
        Self { tiny, head: "lm_head", scale_frequency: |frequency| frequency, multipliers }
    }

    fn weight(&self, name: &str) -> Vec<f64> {
        self.tiny.weights[&format!("{name}.weight")].1.iter().map(|&value| value.into()).collect()
    }

    fn linear(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let bias =
            |row: usize| self.tiny.weights.get(&format!("{name}.bias")).map_or(0.0, |(_, bias)| bias[row].into());
        self.weight(name).chunks(x.len()).enumerate().map(|(index, row)| dot(row, x) + bias(index)).collect()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let size = (dot(x, x) / x.len() as f64 + 1e-5).sqrt();
        x.iter().zip(self.weight(name)).map(|(x, weight)| x / size * weight).collect()
    }

    fn rotate(&self, mut x: Vec<f64>, position: usize) -> Vec<f64> {
        for head in x.chunks_mut(HEAD_SIZE) {
            for i in 0..HEAD_SIZE / 2 {
                let frequency = (self.scale_frequency)(1.0 / 500f64.powf(2.0 * i as f64 / HEAD_SIZE as f64));
                let (sin, cos) = (position as f64 * frequency).sin_cos();
                let (a, b) = (head[i], head[i + HEAD_SIZE / 2]);
                (head[i], head[i + HEAD_SIZE / 2]) = (a * cos - b * sin, b * cos + a * sin);
            }
        }
        x
    }

    /// The scores after each token.
    fn scores(&self, tokens: &[u32]) -> Vec<Vec<f64>> {
        let [of_embeddings, of_attention, of_blocks, of_scores] = self.multipliers;
        let embeddings = times(of_embeddings, self.weight("model.embed_tokens"));
        let mut states: Vec<_> = tokens.iter().map(|&t| embeddings[t as usize * HIDDEN..][..HIDDEN].to_vec()).collect();
        for layer in 0..LAYERS {
            let linear = |name, x: &[f64]| self.linear(&format!("model.layers.{layer}.{name}"), x);
            let norm = |name, x: &[f64]| self.norm(&format!("model.layers.{layer}.{name}"), x);
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, state) in states.iter_mut().enumerate() {
                let x = norm("input_layernorm", state);
                keys.push(self.rotate(linear("self_attn.k_proj", &x), position));
                values.push(linear("self_attn.v_proj", &x));
                let query = self.rotate(linear("self_attn.q_proj", &x), position);
                let mixed = attention(&times(of_attention, query), &keys, &values);
                add(state, &times(of_blocks, linear("self_attn.o_proj", &mixed)));

                let x = norm("post_attention_layernorm", state);
                let (gate, up) = (linear("mlp.gate_proj", &x), linear("mlp.up_proj", &x));
                let gated: Vec<_> = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
                add(state, &times(of_blocks, linear("mlp.down_proj", &gated)));
            }
        }
        states.iter().map(|state| times(of_scores, self.linear(self.head, &self.norm("model.norm", state)))).collect()
    }
}

fn attention(query: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
    let mut mixed = Vec::new();
    for (head, query) in query.chunks(HEAD_SIZE).enumerate() {
        let start = head / (HEADS / KV_HEADS) * HEAD_SIZE;
        let weights: Vec<_> = keys.iter().map(|key| dot(query, &key[start..]).exp()).collect();
        for column in start..start + HEAD_SIZE {
            let column: Vec<_> = values.iter().map(|value| value[column]).collect();
            mixed.push(dot(&weights, &column) / weights.iter().sum::<f64>());
        }
    }
    mixed
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn times(factor: f64, values: Vec<f64>) -> Vec<f64> {
    values.into_iter().map(|value| value * factor).collect()
}

fn add(state: &mut [f64], change: &[f64]) {
    state.iter_mut().zip(change).for_each(|(state, change)| *state += change);
}

fn distance(found: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let errors: Vec<_> = found.iter().zip(expected).map(|(&found, expected)| f64::from(found) - expected).collect();
    (dot(&errors, &errors) / dot(expected, expected)).sqrt()
}

fn tokens(seed: u64, count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..256)).collect()
}

async fn load(tiny: &Tiny) -> Llama {
    let folder = tiny.save();
    let checkpoint = tiny::checkpoint(folder.path()).await;
    Llama::load(checkpoint.config, &checkpoint.weights).unwrap()
}

/// Reads tokens in steps of the given sizes, and gives the worst distance from the reference.
async fn worst_distance(reference: Reference<'_>, steps: &[usize]) -> f64 {
    worst_distance_of(reference.tiny, &reference, steps).await
}

async fn worst_distance_of(tiny: &Tiny, reference: &Reference<'_>, steps: &[usize]) -> f64 {
    let (llama, tokens) = (load(tiny).await, tokens(1, steps.iter().sum()));
    let expected = reference.scores(&tokens);
    let mut memory = Memory::default();
    let step = |&count: &usize| {
        let scores = llama.read(&tokens[memory.tokens().len()..][..count], &mut memory, &|| false).unwrap();
        distance(&scores, &expected[memory.tokens().len() - 1])
    };
    steps.iter().map(step).max_by(f64::total_cmp).unwrap()
}

#[tokio::test]
async fn matches_the_reference_in_any_mix_of_batches() {
    // Single tokens, quantised and dense batches after them, and a step that is split and outgrows the memory.
    let distance = worst_distance(Reference::plain(&Tiny::random()), &[1, 1, 5, 60, 1, 3, 270, 1]).await;
    assert!(distance < TOLERANCE, "{distance}");
}

#[tokio::test]
async fn reads_shards_half_precision_biases_and_tied_embeddings() {
    for dtype in [DType::BF16, DType::F16] {
        let mut tiny = Tiny { dtype, shards: 3, ..Tiny::random() };
        tiny.add("model.layers.0.self_attn.o_proj.bias", &[HIDDEN]);
        tiny.weights.remove("lm_head.weight");
        tiny.config["tie_word_embeddings"] = true.into();
        let distance =
            worst_distance(Reference { head: "model.embed_tokens", ..Reference::plain(&tiny) }, &[9, 1]).await;
        assert!(distance < TOLERANCE, "{dtype:?}: {distance}");
    }
}

#[tokio::test]
async fn granite_has_four_multipliers_and_a_fused_matrix() {
    let (granite, unfused, multipliers) = (Tiny::granite(), Tiny::random(), [3.0, 0.0625, 0.4, 0.25]);
    let reference = Reference { multipliers, ..Reference::plain(&unfused) };
    let distance = worst_distance_of(&granite, &reference, &[1, 5, 40, 1]).await;
    assert!(distance < TOLERANCE, "{distance}");

    for forgotten in 0..multipliers.len() {
        let mut reference = Reference { multipliers, ..Reference::plain(&unfused) };
        reference.multipliers[forgotten] = Reference::plain(&unfused).multipliers[forgotten];
        assert!(worst_distance_of(&granite, &reference, &[1, 5, 40, 1]).await > 2.0 * TOLERANCE, "{forgotten}");
    }
}

#[tokio::test]
async fn scales_rope_like_llama_3() {
    let scale_frequency = |frequency: f64| match TAU / frequency {
        wavelength if wavelength < 64.0 / 4.0 => frequency,
        wavelength if wavelength > 64.0 => frequency / 8.0,
        wavelength => {
            let smooth = (64.0 / wavelength - 1.0) / (4.0 - 1.0);
            (1.0 - smooth) * frequency / 8.0 + smooth * frequency
        }
    };
    for field in ["rope_scaling", "rope_parameters"] {
        let mut tiny = Tiny::random();
        tiny.config[field] = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
                                    "high_freq_factor": 4.0, "original_max_position_embeddings": 64});
        let distance = worst_distance(Reference { scale_frequency, ..Reference::plain(&tiny) }, &[50, 1]).await;
        assert!(distance < TOLERANCE, "{distance}");
        assert!(worst_distance(Reference::plain(&tiny), &[50, 1]).await > 4.0 * TOLERANCE);
    }
}

#[tokio::test]
async fn stops_between_layers_and_can_go_on() {
    let (tiny, tokens) = (Tiny::random(), tokens(1, 30));
    let (llama, mut memory) = (load(&tiny).await, Memory::default());
    llama.read(&tokens[..10], &mut memory, &|| false).unwrap();

    let layers = AtomicUsize::new(0);
    let stopped = llama.read(&[7; 20], &mut memory, &|| layers.fetch_add(1, Ordering::Relaxed) == 1);
    assert!(matches!(stopped, Err(Error::Abandoned)));
    assert_eq!(memory.tokens(), &tokens[..10]);

    let scores = llama.read(&tokens[10..], &mut memory, &|| false).unwrap();
    assert!(distance(&scores, &Reference::plain(&tiny).scores(&tokens)[29]) < TOLERANCE);
}

#[tokio::test]
async fn alternating_prompts_each_keep_their_prefix() {
    let tiny = Tiny::random();
    let (llama, mut prefixes) = (load(&tiny).await, Prefixes::default());
    let mut reused = |instructions: u64, question: u64| {
        let prompt = [vec![1, 2, 3], tokens(instructions, 20), tokens(question, 5)].concat();
        let mut memory = prefixes.take(&prompt).unwrap();
        let reused = memory.tokens().len();
        let scores = llama.read(&prompt[reused..], &mut memory, &|| false).unwrap();
        assert!(distance(&scores, &Reference::plain(&tiny).scores(&prompt)[27]) < TOLERANCE);
        prefixes.keep(memory);
        reused
    };
    assert_eq!([reused(1, 10), reused(2, 11), reused(1, 12), reused(2, 13)], [0, 3, 23, 23]);
    assert_eq!(reused(2, 13), 27, "all but the last token");
    assert_eq!([reused(3, 14), reused(4, 15), reused(5, 16)], [3; 3]);
    assert_eq!([reused(2, 17), reused(1, 18)], [23, 3], "only the least recently used was dropped");
}
