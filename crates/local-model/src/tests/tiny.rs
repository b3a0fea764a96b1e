//! A two-layer Llama whose tokens are single bytes.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::checkpoint::{Checkpoint, Files};
use crate::generate::Generator;
use crate::{LocalModel, Options, Source};

pub(super) const HIDDEN: usize = 64;
pub(super) const INTERMEDIATE: usize = 96;
pub(super) const LAYERS: usize = 2;
pub(super) const HEADS: usize = 4;
pub(super) const KV_HEADS: usize = 2;
pub(super) const HEAD_SIZE: usize = HIDDEN / HEADS;
/// Larger than the tokenizer's, as in many real models.
pub(super) const VOCABULARY: usize = 264;

pub(super) const START: u32 = 256;
pub(super) const END: u32 = 257;
pub(super) const SECOND_END: u32 = 258;

const TEMPLATE: &str = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}\
                        {% if add_generation_prompt %}<|start|>assistant>{% endif %}";

pub(super) struct Tiny {
    pub(super) config: Value,
    pub(super) tokenizer_config: Value,
    pub(super) weights: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub(super) dtype: DType,
    pub(super) shards: usize,
}

impl Tiny {
    pub(super) fn random() -> Self {
        let mut tiny = Self {
            config: json!({
                "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": HIDDEN, "intermediate_size": INTERMEDIATE,
                "num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS,
                "max_position_embeddings": 1024, "rms_norm_eps": 1e-5, "rope_theta": 500, "eos_token_id": END,
            }),
            tokenizer_config: json!({"chat_template": TEMPLATE, "bos_token": "<|start|>", "eos_token": "<|end|>"}),
            weights: BTreeMap::new(),
            dtype: DType::F32,
            shards: 1,
        };
        tiny.add("model.embed_tokens.weight", &[VOCABULARY, HIDDEN]);
        tiny.add("lm_head.weight", &[VOCABULARY, HIDDEN]);
        tiny.add("model.norm.weight", &[HIDDEN]);
        for layer in 0..LAYERS {
            for (name, shape) in [
                ("input_layernorm", &[HIDDEN][..]),
                ("post_attention_layernorm", &[HIDDEN]),
                ("self_attn.q_proj", &[HIDDEN, HIDDEN]),
                ("self_attn.k_proj", &[KV_HEADS * HEAD_SIZE, HIDDEN]),
                ("self_attn.v_proj", &[KV_HEADS * HEAD_SIZE, HIDDEN]),
                ("self_attn.o_proj", &[HIDDEN, HIDDEN]),
                ("mlp.gate_proj", &[INTERMEDIATE, HIDDEN]),
                ("mlp.up_proj", &[INTERMEDIATE, HIDDEN]),
                ("mlp.down_proj", &[HIDDEN, INTERMEDIATE]),
            ] {
                tiny.add(&format!("model.layers.{layer}.{name}.weight"), shape);
            }
        }
        tiny
    }

    /// The same weights as [`Self::random`] has, as Granite 4 stores them.
    pub(super) fn granite() -> Self {
        let mut tiny = Self::random();
        let fields = json!({
            "model_type": "granitemoehybrid", "layer_types": vec!["attention"; LAYERS], "num_local_experts": 0,
            "position_embedding_type": "rope", "intermediate_size": 32, "shared_intermediate_size": INTERMEDIATE,
            "embedding_multiplier": 3, "attention_multiplier": 0.0625, "residual_multiplier": 0.4, "logits_scaling": 4,
        });
        tiny.config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        for layer in 0..LAYERS {
            let name = |part: &str| format!("model.layers.{layer}.{part}.weight");
            let [gate, up, down] =
                ["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"].map(|part| tiny.weights.remove(&name(part)).unwrap());
            let fused = (vec![2 * INTERMEDIATE, HIDDEN], [gate.1, up.1].concat());
            tiny.weights.extend([(name("shared_mlp.input_linear"), fused), (name("shared_mlp.output_linear"), down)]);
        }
        tiny
    }

    pub(super) fn add(&mut self, name: &str, shape: &[usize]) {
        let mut random = fastrand::Rng::with_seed(self.weights.len() as u64);
        let centre = if name.contains("norm") { 1.0 } else { 0.0 };
        let values = (0..shape.iter().product()).map(|_| centre + (random.f32() - 0.5) * 0.6).collect();
        self.weights.insert(name.into(), (shape.into(), values));
    }

    /// A model that answers with `text` and then `last`. Its layers add nothing and its head maps each token to the
    /// next, so no byte may occur twice.
    pub(super) fn reciting(text: &str, last: u32) -> Self {
        let mut tiny = Self::random();
        for (name, (_, values)) in &mut tiny.weights {
            if name.contains("o_proj") || name.contains("down_proj") || name.contains("lm_head") {
                values.fill(0.0);
            }
        }
        let embeddings = tiny.weights["model.embed_tokens.weight"].1.clone();
        let (_, head) = tiny.weights.get_mut("lm_head.weight").unwrap();
        let chain: Vec<_> = format!(">{text}").bytes().map(usize::from).chain([last as usize]).collect();
        for pair in chain.windows(2) {
            for column in 0..HIDDEN {
                head[pair[1] * HIDDEN + column] += embeddings[pair[0] * HIDDEN + column];
            }
        }
        tiny
    }

    pub(super) fn save(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let write = |name, json: &Value| std::fs::write(folder.path().join(name), json.to_string()).unwrap();
        write("config.json", &self.config);
        write("generation_config.json", &json!({"eos_token_id": [END, SECOND_END]}));
        write("tokenizer_config.json", &self.tokenizer_config);
        write("tokenizer.json", &tokenizer());

        let mut shards = HashMap::<String, HashMap<&String, Tensor>>::new();
        let mut weight_map = Map::new();
        for (index, (name, (shape, values))) in self.weights.iter().enumerate() {
            let file = match self.shards {
                1 => "model.safetensors".into(),
                count => format!("model-{}.safetensors", index % count),
            };
            let tensor = Tensor::from_slice(values, &shape[..], &Device::Cpu).unwrap().to_dtype(self.dtype).unwrap();
            weight_map.insert(name.clone(), file.clone().into());
            shards.entry(file).or_default().insert(name, tensor);
        }
        for (file, tensors) in shards {
            candle_core::safetensors::save(&tensors, folder.path().join(file)).unwrap();
        }
        if self.shards > 1 {
            write("model.safetensors.index.json", &json!({"weight_map": weight_map}));
        }
        folder
    }

    pub(super) async fn model(&self, options: Options) -> LocalModel {
        let folder = self.save();
        let model = LocalModel::new(Source::Folder(folder.path().into()), options);
        model.prepare().await.unwrap();
        model
    }

    pub(super) async fn generator(&self) -> Generator {
        Generator::load(checkpoint(self.save().path()).await).unwrap()
    }
}

pub(super) async fn checkpoint(folder: &Path) -> Checkpoint {
    Checkpoint::gather(&Files::Folder(folder.into())).await.unwrap()
}

fn tokenizer() -> Value {
    // A byte-level vocabulary spells each unprintable byte as a character from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let spell = |byte: u8| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff => (char::from(byte).to_string(), byte.into()),
        _ => (stand_ins.next().unwrap().to_string(), byte.into()),
    };
    let vocabulary: Map<String, Value> = (0..=255).map(spell).collect();
    let added = |id: u32, content, special| {
        json!({"id": id, "content": content, "special": special,
               "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    };
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    json!({
        "version": "1.0",
        "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [added(START, "<|start|>", true), added(END, "<|end|>", true), added(SECOND_END, "[stop]", true),
                         added(SECOND_END + 1, "<tool>", false)],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}
