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
use crate::store::{compress, decode, encode, new_key};

const TRANSFERS_AT_ONCE: usize = 16;

type BlobResult<T> = Result<T, StoreError>;

#[derive(Clone)]
pub struct BlobStore {
    objects: Arc<dyn ObjectStore>,
    url: Arc<str>,
    key: Arc<OnceCell<Hash>>,
}

impl BlobStore {
    /// Refuses a place that cannot be written to.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let refusal = |why| Error::Usage(format!("evidence cannot be kept at {url}: {why}"));
        let blob_store = Self {
            objects: objects_at(url).map_err(refusal)?,
            url: url.into(),
            key: Arc::default(),
        };
        let probe = blob_store.objects.put(&place_of(Hash::of(&[])), compress(&[])?.into()).await;
        probe.map(|_| blob_store).map_err(|cause| refusal(cause.to_string()))
    }

    pub async fn put_blobs(&self, blobs: Vec<Blob>) -> BlobResult<()> {
        let puts = stream::iter(blobs)
            .map(|blob| async move { self.write(&place_of(blob.piece.hash), &blob.bytes).await });
        puts.buffer_unordered(TRANSFERS_AT_ONCE).try_collect().await
    }

    pub async fn blob(&self, piece: EvidenceRef) -> BlobResult<Blob> {
        Ok(Blob { bytes: self.content(piece.hash).await?, piece })
    }

    pub async fn blobs(&self, pieces: Vec<EvidenceRef>) -> BlobResult<Vec<Blob>> {
        let gets = stream::iter(pieces).map(|piece| self.blob(piece));
        gets.buffered(TRANSFERS_AT_ONCE).try_collect().await
    }

    pub async fn put(&self, paper: &(impl Serialize + Sync)) -> BlobResult<Hash> {
        let bytes = encode(paper)?;
        let hash = Hash::of(&bytes);
        self.write(&place_of(hash), &bytes).await.map(|()| hash)
    }

    pub async fn get<T: DeserializeOwned>(&self, hash: Hash) -> BlobResult<T> {
        decode(&self.content(hash).await?)
    }

    /// A page of a shard's results names its content, and is not found by hash.
    pub async fn put_page(&self, shard: ShardName, number: u32, content: Hash) -> BlobResult<()> {
        self.write(&page(shard, number), &encode(&content)?).await
    }

    pub async fn page(&self, shard: ShardName, number: u32) -> BlobResult<Option<Hash>> {
        self.read(&page(shard, number)).await?.map(|bytes| decode(&bytes)).transpose()
    }

    /// The key for the hashes of requests. The first worker to need one makes it.
    pub async fn key(&self) -> BlobResult<Hash> {
        self.key.get_or_try_init(|| self.read_or_make_key()).await.copied()
    }

    async fn read_or_make_key(&self) -> BlobResult<Hash> {
        let place = Path::from("key");
        // S3 may answer 403 for a missing object. Where one exists, creating it fails harmlessly.
        if !matches!(self.read(&place).await, Ok(Some(_))) {
            let key = compress(&encode(&new_key()?)?)?;
            match self.objects.put_opts(&place, key.into(), PutMode::Create.into()).await {
                Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => {}
                Err(cause) => return Err(unreachable(cause)),
            }
        }
        decode(&self.read(&place).await?.ok_or_else(|| self.altered(&place))?)
    }

    async fn content(&self, hash: Hash) -> BlobResult<Bytes> {
        let place = place_of(hash);
        match self.read(&place).await? {
            Some(bytes) if Hash::of(&bytes) == hash => Ok(bytes),
            Some(_) => Err(self.altered(&place)),
            None => Err(StoreError::Damaged(format!(
                "{} has no {place}. Do the run and every worker have the same --evidence?",
                self.url
            ))),
        }
    }

    async fn write(&self, place: &Path, bytes: &[u8]) -> BlobResult<()> {
        let put = self.objects.put(place, compress(bytes)?.into()).await;
        put.map(drop).map_err(unreachable)
    }

    async fn read(&self, place: &Path) -> BlobResult<Option<Bytes>> {
        let packed = match self.objects.get(place).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(unreachable)?.bytes().await.map_err(unreachable)?,
        };
        zstd::decode_all(&*packed).map(|bytes| Some(bytes.into())).map_err(|_| self.altered(place))
    }

    fn altered(&self, place: &Path) -> StoreError {
        StoreError::Damaged(format!("{place} in {} has been altered", self.url))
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

fn place_of(hash: Hash) -> Path {
    let hex = hash.to_string();
    Path::from(format!("blake3/{}/{hex}.zst", &hex[..2]))
}

fn page(ShardName { run_spec, number: shard }: ShardName, number: u32) -> Path {
    Path::from(format!("results/{run_spec}/{shard}-{number}"))
}

fn unreachable(cause: object_store::Error) -> StoreError {
    StoreError::Disk(Arc::new(cause))
}
