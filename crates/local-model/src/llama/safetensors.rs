//! Reads tensors from safetensors files, a few rows at a time, so that loading needs little more memory than its result.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;

const MAX_HEADER_BYTES: u64 = 16 << 20;

pub(super) struct Tensors(HashMap<String, Entry>);

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
    #[serde(skip)]
    path: PathBuf,
}

/// A tensor whose shape and place have been checked.
pub(super) struct Stored<'a> {
    entry: &'a Entry,
    dtype: DType,
}

impl Tensors {
    pub(super) fn open(shards: &[PathBuf]) -> Result<Self, Error> {
        let mut entries = HashMap::new();
        for path in shards {
            entries.extend(read_header(path).map_err(|error| Error::unreadable(path, error))?);
        }
        Ok(Self(entries))
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn get(&self, name: &str, shape: &[usize]) -> Result<Stored<'_>, Error> {
        let entry = self.0.get(name).ok_or_else(|| Error::Unsupported(format!("its weights lack {name}")))?;
        let dtype = match entry.dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            _ => return Err(Error::Unsupported(format!("{name} is not stored as BF16, F16 or F32"))),
        };
        let (start, end) = entry.data_offsets;
        let bytes = shape.iter().product::<usize>() * dtype.size_in_bytes();
        if entry.shape != shape || end - start != bytes as u64 {
            return Err(Error::unreadable(&entry.path, format!("{name} lacks the shape {shape:?} of config.json")));
        }
        Ok(Stored { entry, dtype })
    }

    pub(super) fn vector(&self, name: &str, length: usize) -> Result<Tensor, Error> {
        Ok(Tensor::from_vec(self.get(name, &[length])?.read(0..length)?, length, &Device::Cpu)?)
    }
}

impl Stored<'_> {
    /// Reads a range of the elements, in row order.
    pub(super) fn read(&self, elements: Range<usize>) -> Result<Vec<f32>, Error> {
        let size = self.dtype.size_in_bytes();
        let mut bytes = vec![0; elements.len() * size];
        File::open(&self.entry.path)
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(self.entry.data_offsets.0 + (elements.start * size) as u64))?;
                file.read_exact(&mut bytes)
            })
            .map_err(|error| Error::unreadable(&self.entry.path, error))?;
        let stored = Tensor::from_raw_buffer(&bytes, self.dtype, &[elements.len()], &Device::Cpu)?;
        Ok(stored.to_dtype(DType::F32)?.to_vec1()?)
    }
}

/// A file is the header's length, the header in JSON, and the data. The offsets given back count from its start.
fn read_header(path: &Path) -> io::Result<HashMap<String, Entry>> {
    let mut file = File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(io::Error::other("it is not a safetensors file; if it is a Git LFS pointer, run `git lfs pull`"));
    }
    let mut header = vec![0; length as usize];
    file.read_exact(&mut header)?;
    let data_start = 8 + length;
    let data_length = file.metadata()?.len().saturating_sub(data_start);

    let mut header: HashMap<String, Value> = serde_json::from_slice(&header)?;
    header.remove("__metadata__");
    let locate = |(name, entry)| {
        let entry: Entry = serde_json::from_value(entry)?;
        let (start, end) = entry.data_offsets;
        if start > end || end > data_length {
            return Err(io::Error::other("it is cut short"));
        }
        Ok((name, Entry { data_offsets: (data_start + start, data_start + end), path: path.to_owned(), ..entry }))
    };
    header.into_iter().map(locate).collect()
}
