//! all-MiniLM-L6-v2 in this process: loads the ONNX model, runs it and pools its token vectors.

mod download;
mod tokenizer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rten::{Model, ModelOptions, RunOptions, ThreadPool};
use rten_tensor::{Layout, NdTensor};

use self::tokenizer::Tokenizer;
use crate::Error;
use crate::lane::Lane;
use crate::vector::{Vector, unit};

/// Where a folder may keep each file, best first.
const MODEL_FILES: [&str; 4] = [
    "model_quantized.onnx",
    "onnx/model_quantized.onnx",
    "model.onnx",
    "onnx/model.onnx",
];
const VOCABULARY_FILES: [&str; 2] = ["vocab.txt", "tokenizer.json"];

pub(crate) struct MiniLm {
    model: Model,
    tokenizer: Tokenizer,
    query_threads: Arc<ThreadPool>,
    bulk_threads: Arc<ThreadPool>,
}

impl MiniLm {
    pub(crate) async fn load(
        folder: Option<PathBuf>,
        http: &reqwest::Client,
    ) -> Result<MiniLm, Error> {
        let folder = match folder {
            Some(folder) => folder,
            None => download::cached_model(http).await?,
        };
        let reading = folder.clone();
        tokio::task::spawn_blocking(move || MiniLm::read(&reading))
            .await
            .map_err(|_| Error::file(&folder, "its model could not be loaded"))?
    }

    fn read(folder: &Path) -> Result<MiniLm, Error> {
        let path = find(folder, &MODEL_FILES)?;
        let tokenizer = Tokenizer::read(&find(folder, &VOCABULARY_FILES)?)?;
        let loading = ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load_file(&path);
        let model = loading.map_err(|error| {
            let advice = "it is not a usable ONNX model; is it cut short, or a Git LFS pointer?";
            Error::file(&path, format!("{advice} ({error})"))
        })?;
        // Half of the cores are left to serve requests; the model is too small to gain from more
        // than four.
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
        let pool = || Arc::new(ThreadPool::with_num_threads(threads));
        let loaded = MiniLm {
            model,
            tokenizer,
            query_threads: pool(),
            bulk_threads: pool(),
        };
        // A model of another kind must fail now, not on every request.
        loaded
            .embed("test", Lane::Query)
            .map_err(|error| Error::file(&path, error))?;
        Ok(loaded)
    }

    /// Blocks for some milliseconds.
    pub(crate) fn embed(&self, text: &str, lane: Lane) -> Result<Vector, Error> {
        let ids = self.tokenizer.encode(text);
        let length = ids.len();
        let rows = [
            ("input_ids", ids),
            ("attention_mask", vec![1; length]),
            ("token_type_ids", vec![0; length]),
        ];
        let mut inputs = Vec::new();
        for (name, row) in rows {
            if let Some(node) = self.model.find_node(name) {
                inputs.push((node, NdTensor::from_data([1, length], row).into()));
            }
        }
        let Some(&output) = self.model.output_ids().first() else {
            return Err(failure("it has no output"));
        };
        let threads = if lane == Lane::Query {
            &self.query_threads
        } else {
            &self.bulk_threads
        };
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(threads)));
        let [tokens] = self
            .model
            .run_n(inputs, [output], Some(options))
            .map_err(failure)?;
        let tokens: NdTensor<f32, 3> = tokens.try_into().map_err(failure)?;

        // Scaled to unit length, the sum over tokens equals their mean.
        let mut sum = vec![0.0; tokens.size(2)];
        for token in tokens.into_data().chunks(sum.len().max(1)) {
            for (sum, value) in sum.iter_mut().zip(token) {
                *sum += value;
            }
        }
        unit(&sum).ok_or_else(|| failure("its output is not a vector"))
    }
}

fn failure(reason: impl ToString) -> Error {
    Error::Model(reason.to_string())
}

fn find(folder: &Path, names: &[&str]) -> Result<PathBuf, Error> {
    std::fs::read_dir(folder).map_err(|error| Error::file(folder, error))?;
    let found = names
        .iter()
        .map(|name| folder.join(name))
        .find(|path| path.is_file());
    found.ok_or_else(|| Error::file(folder, format!("it holds none of {}", names.join(", "))))
}
