//! The files that make up a model, from a folder or from the hub.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;

use crate::error::Error;
use crate::hub::Repository;
use crate::llama::Config;
use crate::source::is_plain_name;
use crate::template::ChatTemplate;

const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";
const MAX_TEXT_FILE_BYTES: u64 = 64 << 20;

pub(crate) enum Files {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Files {
    pub(crate) async fn folder(path: &Path) -> Result<Self, Error> {
        match tokio::fs::metadata(path).await {
            Ok(metadata) if metadata.is_dir() => Ok(Self::Folder(path.to_owned())),
            _ => Err(Error::NoFolder(path.to_owned())),
        }
    }

    async fn find(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        match self {
            Self::Hub(repository) => repository.file(name).await,
            Self::Folder(folder) => {
                let path = folder.join(name);
                let found = tokio::fs::try_exists(&path).await.map_err(|error| Error::unreadable(&path, error))?;
                Ok(found.then_some(path))
            }
        }
    }

    fn missing(&self, what: &'static str) -> Error {
        match self {
            Self::Hub(repository) => repository.missing(what),
            Self::Folder(_) => Error::Missing(what),
        }
    }

    async fn require(&self, name: &'static str) -> Result<TextFile, Error> {
        self.read(name).await?.ok_or_else(|| self.missing(name))
    }

    async fn read(&self, name: &str) -> Result<Option<TextFile>, Error> {
        let Some(path) = self.find(name).await? else { return Ok(None) };
        let text = read_text(&path).await.map_err(|error| Error::unreadable(&path, error))?;
        Ok(Some(TextFile { path, text }))
    }

    async fn json_or_null(&self, name: &str) -> Result<Value, Error> {
        self.read(name).await?.map_or(Ok(Value::Null), |file| file.json())
    }

    async fn weights(&self) -> Result<Vec<PathBuf>, Error> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }

        if let Some(whole) = self.find(WEIGHTS).await? {
            return Ok(vec![whole]);
        }
        let index = self.read(WEIGHTS_INDEX).await?.ok_or_else(|| self.missing(WEIGHTS))?;
        let mut shards = Vec::new();
        for name in index.json::<Index>()?.weight_map.into_values().collect::<BTreeSet<_>>() {
            if !is_plain_name(&name) {
                return Err(Error::unreadable(&index.path, format!("{name:?} is not a plain file name")));
            }
            shards.push(self.find(&name).await?.ok_or_else(|| self.missing("complete set of safetensors shards"))?);
        }
        Ok(shards)
    }
}

pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl TextFile {
    fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.text).map_err(|error| Error::unreadable(&self.path, error))
    }
}

async fn read_text(path: &Path) -> std::io::Result<String> {
    let file = tokio::fs::File::open(path).await?;
    if file.metadata().await?.len() > MAX_TEXT_FILE_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {} MiB", MAX_TEXT_FILE_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_FILE_BYTES).read_to_end(&mut bytes).await?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    (!is_malformed).then(|| text.replace("\r\n", "\n")).ok_or_else(|| std::io::Error::other("it is not UTF-8"))
}

pub(crate) struct Checkpoint {
    pub(crate) config: Config,
    pub(crate) template: ChatTemplate,
    pub(crate) tokenizer: TextFile,
    pub(crate) end_tokens: EndTokens,
    pub(crate) weights: Vec<PathBuf>,
}

/// Models spread their end tokens over three files, and any of them ends a reply.
pub(crate) struct EndTokens {
    pub(crate) ids: Vec<u32>,
    pub(crate) name: Option<String>,
}

impl Checkpoint {
    /// The weights come last, so that a model that cannot be run is refused before its large download.
    pub(crate) async fn gather(files: &Files) -> Result<Self, Error> {
        let config_json: Value = files.require("config.json").await?.json()?;
        let config = Config::read(&config_json)?;
        let tokenizer_config = files.json_or_null("tokenizer_config.json").await?;
        let template_file = files.read("chat_template.jinja").await?;
        let template = ChatTemplate::new(template_file.map(|file| file.text), &tokenizer_config)?;
        let generation = files.json_or_null("generation_config.json").await?;
        let ids = [&generation, &config_json].into_iter().flat_map(|json| token_ids(&json["eos_token_id"])).collect();
        let end_tokens = EndTokens { ids, name: template.end_token().map(str::to_owned) };
        let tokenizer = files.require("tokenizer.json").await?;
        Ok(Self { config, template, tokenizer, end_tokens, weights: files.weights().await? })
    }
}

fn token_ids(one_or_many: &Value) -> impl Iterator<Item = u32> {
    let values = one_or_many.as_array().map_or(std::slice::from_ref(one_or_many), Vec::as_slice);
    values.iter().filter_map(|id| id.as_u64()?.try_into().ok())
}
