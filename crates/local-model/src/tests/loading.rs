//! Folders that work, and clear refusals of those that cannot.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::tiny::{END, Tiny};
use super::{ask, request};
use crate::{LocalModel, Options, Source};

fn open(folder: &Path) -> LocalModel {
    LocalModel::new(Source::Folder(folder.into()), Options::default())
}

async fn assert_refused(folder: &Path, reason: &str) {
    let error = open(folder).prepare().await.unwrap_err();
    assert!(error.to_string().contains(reason) && !error.kind.is_transient(), "expected {reason:?} in {error:?}");
}

#[tokio::test]
async fn refuses_what_it_cannot_run_and_says_why() {
    for (field, value, reason) in [
        ("model_type", json!("gpt2"), "architecture is `gpt2`"),
        ("hidden_act", json!("gelu"), "activation is `gelu`"),
        ("quantization_config", json!({"bits": 4}), "already quantised"),
        ("rope_scaling", json!({"type": "yarn"}), "scaling is `yarn`"),
        ("rope_scaling", json!({"type": "llama3"}), "positive `factor`"),
        ("num_attention_heads", json!(0), "size of zero"),
        ("num_key_value_heads", json!(0), "do not divide"),
        ("intermediate_size", json!(100), "multiples of 32"),
        ("vocab_size", json!(4_000_000_000u32), "billion parameters"),
        ("hidden_size", json!("wide"), "in config.json"),
        ("intermediate_size", json!(128), "lacks the shape [128, 64]"),
        ("num_hidden_layers", json!(3), "lack model.layers.2"),
    ] {
        let mut tiny = Tiny::random();
        tiny.config[field] = value;
        assert_refused(tiny.save().path(), reason).await;
    }
    assert_refused(Tiny { tokenizer_config: json!({}), ..Tiny::random() }.save().path(), "no chat template").await;
}

#[tokio::test]
async fn refuses_the_kinds_of_granite_that_are_no_plain_transformer() {
    for (field, value, reason) in [
        ("layer_types", json!(["mamba", "attention"]), "Mamba layers"),
        ("num_local_experts", json!(64), "mixture of experts"),
        ("position_embedding_type", json!("nope"), "not given by RoPE"),
        ("logits_scaling", json!(0), "`logits_scaling` is not a positive number"),
    ] {
        let mut tiny = Tiny::granite();
        tiny.config[field] = value;
        assert_refused(tiny.save().path(), reason).await;
    }
}

#[tokio::test]
async fn names_the_file_that_is_absent_or_damaged() {
    let folder = Tiny::random().save();
    let (folder, weights) = (folder.path(), folder.path().join("model.safetensors"));
    assert_refused(&folder.join("elsewhere"), "There is no folder").await;

    let whole = fs::read(&weights).unwrap();
    fs::write(&weights, &whole[..whole.len() - 1]).unwrap();
    assert_refused(folder, "cut short").await;
    fs::write(&weights, "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_refused(folder, "git lfs pull").await;
    fs::remove_file(&weights).unwrap();
    assert_refused(folder, "has no model.safetensors").await;
    fs::write(folder.join("model.safetensors.index.json"), r#"{"weight_map": {"a": "../outside"}}"#).unwrap();
    assert_refused(folder, "not a plain file name").await;

    fs::write(&weights, whole).unwrap();
    fs::write(folder.join("tokenizer.json"), "{").unwrap();
    assert_refused(folder, "tokenizer.json").await;
}

#[tokio::test]
async fn a_failure_can_be_repaired_and_tried_again() {
    let folder = Tiny { tokenizer_config: json!({}), ..Tiny::reciting("ok", END) }.save();
    let model = open(folder.path());
    model.prepare().await.unwrap_err();

    fs::write(folder.path().join("chat_template.jinja"), "\u{feff}{{ messages[0].content }}>\r\n").unwrap();
    let (reply, _) = ask(&model, &request("Hi")).await.unwrap();
    assert_eq!((&*reply.text, reply.usage.input_tokens), ("ok", 3));
}

#[tokio::test]
async fn handles_to_one_source_share_its_weights_until_the_last_is_dropped() {
    let folder = Tiny::random().save();
    let (first, second) = (open(folder.path()), open(folder.path()));
    let generator = Arc::downgrade(&first.loader.generator().await.unwrap());
    drop((folder, first));
    second.prepare().await.unwrap();
    drop(second);
    assert_eq!(generator.strong_count(), 0);
}
