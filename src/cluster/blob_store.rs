//! The object store that a cluster shares. What is put there is durable when the call returns.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::protocol::ShardName;
use crate::engine::{Blob, EvidenceRef};
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::store::{StoreResult, compress, decode, encode, new_key};

const MAX_TRANSFERS: usize = 16;

/// Compressed evidence and payloads, stored by their hashes.
#[derive(Clone)]
pub struct BlobStore {
    objects: Arc<dyn ObjectStore>,
    url: Arc<str>,
    key: Arc<OnceCell<Hash>>,
}

impl BlobStore {
    /// Refuses a URL that cannot be written to.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let unusable = |why| Error::Usage(format!("evidence cannot be kept at {url}: {why}"));
        let objects = objects_at(url).map_err(unusable)?;
        let probe = objects.put(&path_of(Hash::of(&[])), compress(&[])?.into()).await;
        probe.map_err(|cause| unusable(cause.to_string()))?;
        Ok(Self { objects, url: url.into(), key: Arc::default() })
    }

    pub async fn put_blobs(&self, blobs: Vec<Blob>) -> StoreResult<()> {
        let puts = stream::iter(blobs)
            .map(|blob| async move { self.write(&path_of(blob.piece.hash), &blob.bytes).await });
        puts.buffer_unordered(MAX_TRANSFERS).try_collect().await
    }

    pub async fn blob(&self, piece: EvidenceRef) -> StoreResult<Blob> {
        Ok(Blob { bytes: self.content(piece.hash).await?, piece })
    }

    pub async fn blobs(&self, pieces: Vec<EvidenceRef>) -> StoreResult<Vec<Blob>> {
        let gets = stream::iter(pieces).map(|piece| self.blob(piece));
        gets.buffered(MAX_TRANSFERS).try_collect().await
    }

    pub async fn put(&self, payload: &(impl Serialize + Sync)) -> StoreResult<Hash> {
        let bytes = encode(payload)?;
        let hash = Hash::of(&bytes);
        self.write(&path_of(hash), &bytes).await.map(|()| hash)
    }

    pub async fn get<T: DeserializeOwned>(&self, hash: Hash) -> StoreResult<T> {
        decode(&self.content(hash).await?)
    }

    /// A page of a shard's results is stored by its number, and holds the hash of its batch.
    pub async fn put_page(&self, shard: ShardName, number: u32, content: Hash) -> StoreResult<()> {
        self.write(&page_path(shard, number), &encode(&content)?).await
    }

    pub async fn page(&self, shard: ShardName, number: u32) -> StoreResult<Option<Hash>> {
        self.read(&page_path(shard, number)).await?.map(|bytes| decode(&bytes)).transpose()
    }

    /// The key for the hashes of requests. The first worker to need one makes it.
    pub async fn key(&self) -> StoreResult<Hash> {
        self.key.get_or_try_init(|| self.read_or_make_key()).await.copied()
    }

    async fn read_or_make_key(&self) -> StoreResult<Hash> {
        let path = Path::from("key");
        // S3 may answer 403 for a missing object. Where one exists, creating it fails harmlessly.
        if !matches!(self.read(&path).await, Ok(Some(_))) {
            let key = compress(&encode(&new_key()?)?)?;
            match self.objects.put_opts(&path, key.into(), PutMode::Create.into()).await {
                Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => {}
                Err(cause) => return Err(io_error(cause)),
            }
        }
        decode(&self.read(&path).await?.ok_or_else(|| self.altered(&path))?)
    }

    async fn content(&self, hash: Hash) -> StoreResult<Bytes> {
        let path = path_of(hash);
        match self.read(&path).await? {
            Some(bytes) if Hash::of(&bytes) == hash => Ok(bytes),
            Some(_) => Err(self.altered(&path)),
            None => Err(StoreError::Damaged(format!(
                "{} has no {path}. Do the run and every worker have the same --evidence?",
                self.url
            ))),
        }
    }

    async fn write(&self, path: &Path, bytes: &[u8]) -> StoreResult<()> {
        self.objects.put(path, compress(bytes)?.into()).await.map(drop).map_err(io_error)
    }

    async fn read(&self, path: &Path) -> StoreResult<Option<Bytes>> {
        let packed = match self.objects.get(path).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(io_error)?.bytes().await.map_err(io_error)?,
        };
        zstd::decode_all(&*packed).map(|bytes| Some(bytes.into())).map_err(|_| self.altered(path))
    }

    fn altered(&self, path: &Path) -> StoreError {
        StoreError::Damaged(format!("{path} in {} has been altered", self.url))
    }
}

fn objects_at(text: &str) -> Result<Arc<dyn ObjectStore>, String> {
    let url = Url::parse(text).map_err(|cause| cause.to_string())?;
    match url.scheme() {
        "file" => {
            let folder = url.to_file_path().map_err(|()| "write it as file:///FOLDER")?;
            std::fs::create_dir_all(&folder).map_err(|cause| cause.to_string())?;
            let files = LocalFileSystem::new_with_prefix(folder).map_err(|it| it.to_string())?;
            Ok(Arc::new(files.with_fsync(true)))
        }
        "s3" => {
            let bucket = url.host_str().ok_or("write it as s3://BUCKET/PREFIX")?;
            let mut s3 = AmazonS3Builder::from_env().with_bucket_name(bucket);
            let endpoint = s3.get_config_value(&AmazonS3ConfigKey::Endpoint);
            if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
                s3 = s3.with_allow_http(true);
            }
            let prefix = Path::from_url_path(url.path()).map_err(|cause| cause.to_string())?;
            Ok(Arc::new(PrefixStore::new(s3.build().map_err(|it| it.to_string())?, prefix)))
        }
        _ => Err("only file:// and s3:// are known".to_owned()),
    }
}

fn path_of(hash: Hash) -> Path {
    let hex = hash.to_string();
    Path::from(format!("blake3/{}/{hex}.zst", &hex[..2]))
}

fn page_path(ShardName { run_spec, number: shard }: ShardName, number: u32) -> Path {
    Path::from(format!("results/{run_spec}/{shard}-{number}"))
}

fn io_error(cause: object_store::Error) -> StoreError {
    StoreError::Disk(Arc::new(cause))
}
