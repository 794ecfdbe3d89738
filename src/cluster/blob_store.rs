//! The object store that a cluster shares. What is put there is durable when the call returns.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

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
use tokio::time::Instant;
use url::Url;

use super::payloads::{ItemBatch, ItemCheckpoint};
use super::protocol::ShardName;
use crate::engine::{Blob, EvidenceRef};
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::store::{StoreResult, compress, decode, encode, new_key};

const MAX_TRANSFERS: usize = 16;
/// How long an object that is known to exist may stay hidden. NFS caches a miss for up to a minute.
pub const MAX_HIDDEN_TIME: Duration = Duration::from_secs(120);
const HIDDEN_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Compressed evidence and payloads, stored by their hashes, and the pages and the ledger.
#[derive(Clone)]
pub struct BlobStore {
    objects: Arc<dyn ObjectStore>,
    url: Arc<str>,
    /// An object that is known to be there. While it cannot be seen, nothing else counts as absent.
    marker: Path,
    is_folder: bool,
    key: Arc<OnceCell<Hash>>,
}

impl BlobStore {
    /// Refuses a URL that cannot be written to and read from.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let unusable = |why| Error::Usage(format!("evidence cannot be kept at {url}: {why}"));
        let (objects, marker) = (objects_at(url).map_err(unusable)?, path_of(Hash::of(&[])));
        let written = objects.put(&marker, compress(&[])?.into()).await;
        written.map_err(|cause| unusable(cause.to_string()))?;
        objects.head(&marker).await.map_err(|cause| unusable(cause.to_string()))?;
        let is_folder = Url::parse(url).is_ok_and(|url| url.scheme() == "file");
        Ok(Self { objects, url: url.into(), marker, is_folder, key: Arc::default() })
    }

    /// The same place, for as long as it has this payload. An empty mount point does not.
    pub fn holding(&self, payload: Hash) -> Self {
        Self { marker: path_of(payload), key: Arc::default(), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Refuses a place that cannot hold a ledger, because it lets an object be created twice.
    pub async fn ensure_exclusive_creation(&self) -> Result<(), Error> {
        let (path, empty) = (path_of(Hash::of(&[])), compress(&[])?);
        let why = match self.objects.put_opts(&path, empty.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => return Ok(()),
            Ok(_) => "it replaced an object that it was told only to create".to_owned(),
            Err(cause) => cause.to_string(),
        };
        Err(Error::Usage(format!(
            "a ledger of writes cannot be kept at {}: {why}. Use a bucket that honours `If-None-Match: *`, or a folder with hard links",
            self.url
        )))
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

    /// The checkpoint in a batch of one.
    pub async fn checkpoint(&self, batch: Hash) -> StoreResult<ItemCheckpoint> {
        let checkpoint = self.get::<ItemBatch>(batch).await?.checkpoints.pop();
        checkpoint.ok_or_else(|| self.altered(&path_of(batch)))
    }

    /// A page of a shard's results is stored by its number, and holds the hash of its batch.
    pub async fn put_page(&self, shard: ShardName, number: u32, content: Hash) -> StoreResult<()> {
        self.write(&page_path(shard, number), &encode(&content)?).await
    }

    pub async fn page(&self, shard: ShardName, number: u32) -> StoreResult<Option<Hash>> {
        self.read_value(&page_path(shard, number)).await
    }

    pub fn page_url(&self, shard: ShardName, number: u32) -> String {
        self.url_of(&page_path(shard, number))
    }

    pub async fn has_ledger_record(&self, entry: &str, number: u64) -> StoreResult<bool> {
        match self.objects.head(&record_path(entry, number)).await {
            Ok(_) => Ok(true),
            Err(cause) => self.ensure_absent(cause).await.map(|()| false),
        }
    }

    pub async fn ledger_record<T: DeserializeOwned>(
        &self,
        entry: &str,
        number: u64,
    ) -> StoreResult<T> {
        let path = record_path(entry, number);
        let record = self.read_value::<(u64, T)>(&path).await?;
        Ok(record.ok_or_else(|| self.missing(&path))?.1)
    }

    /// Gives the record that has this number already, if another has.
    pub async fn add_ledger_record<T: Serialize + DeserializeOwned>(
        &self,
        entry: &str,
        number: u64,
        record: &T,
    ) -> StoreResult<Option<T>> {
        // A request that is sent again finds the object that it has itself created.
        let nonce = fastrand::u64(..);
        let bytes = encode(&(nonce, record))?;
        let found = self.create::<(u64, T)>(&record_path(entry, number), &bytes).await?;
        Ok(found.filter(|(other, _)| *other != nonce).map(|(_, record)| record))
    }

    /// The key for the hashes of requests. The first worker to need one makes it.
    pub async fn key(&self) -> StoreResult<Hash> {
        let read_or_make = async || {
            if let Some(key) = self.existing_key().await? {
                return Ok(key);
            }
            let key = new_key()?;
            Ok(self.create(&key_path(), &encode(&key)?).await?.unwrap_or(key))
        };
        self.key.get_or_try_init(read_or_make).await.copied()
    }

    pub async fn existing_key(&self) -> StoreResult<Option<Hash>> {
        self.read_value(&key_path()).await
    }

    async fn content(&self, hash: Hash) -> StoreResult<Bytes> {
        let path = path_of(hash);
        match self.read(&path).await? {
            Some(bytes) if Hash::of(&bytes) == hash => Ok(bytes),
            Some(_) => Err(self.altered(&path)),
            None => Err(self.missing(&path)),
        }
    }

    async fn write(&self, path: &Path, bytes: &[u8]) -> StoreResult<()> {
        self.put_as(path, bytes, PutMode::Overwrite).await.map(drop)
    }

    /// Creates the object, or gives the value of the one that is there.
    async fn create<T: DeserializeOwned>(
        &self,
        path: &Path,
        bytes: &[u8],
    ) -> StoreResult<Option<T>> {
        let began = Instant::now();
        // S3 also refuses while another request for the object is under way, which may yet fail.
        while !self.put_as(path, bytes, PutMode::Create).await? {
            if let Some(found) = self.read_value(path).await? {
                return Ok(Some(found));
            } else if began.elapsed() > MAX_HIDDEN_TIME {
                return Err(self.missing(path));
            }
            tokio::time::sleep(HIDDEN_POLL_INTERVAL).await;
        }
        Ok(None)
    }

    /// Says whether the object was written, as it is unless it was only to be created.
    async fn put_as(&self, path: &Path, bytes: &[u8], mode: PutMode) -> StoreResult<bool> {
        let may_exist = mode == PutMode::Create;
        self.ensure_mounted().await?;
        match self.objects.put_opts(path, compress(bytes)?.into(), mode.into()).await {
            Ok(_) => self.ensure_mounted().await.map(|()| true),
            Err(object_store::Error::AlreadyExists { .. }) if may_exist => Ok(false),
            Err(cause) => Err(self.failed(&cause)),
        }
    }

    async fn read_value<T: DeserializeOwned>(&self, path: &Path) -> StoreResult<Option<T>> {
        let bytes = self.read(path).await?;
        bytes.map(|bytes| decode(&bytes).map_err(|_| self.altered(path))).transpose()
    }

    async fn read(&self, path: &Path) -> StoreResult<Option<Bytes>> {
        let packed = match self.objects.get(path).await {
            Ok(found) => found.bytes().await.map_err(|cause| self.failed(&cause))?,
            Err(cause) => return self.ensure_absent(cause).await.map(|()| None),
        };
        zstd::decode_all(&*packed).map(|bytes| Some(bytes.into())).map_err(|_| self.altered(path))
    }

    /// Passes if this failure to read an object means that there is none.
    async fn ensure_absent(&self, cause: object_store::Error) -> StoreResult<()> {
        match cause {
            object_store::Error::NotFound { .. } => self.ensure_mounted().await,
            // Without `s3:ListBucket`, S3 answers 403 for an object that does not exist.
            object_store::Error::PermissionDenied { .. } if !self.is_folder => {
                self.ensure_marker().await
            }
            cause => Err(self.failed(&cause)),
        }
    }

    /// A folder that is unmounted is an empty one, which takes writes and has no ledger.
    async fn ensure_mounted(&self) -> StoreResult<()> {
        if self.is_folder { self.ensure_marker().await } else { Ok(()) }
    }

    async fn ensure_marker(&self) -> StoreResult<()> {
        match self.objects.head(&self.marker).await {
            Ok(_) => Ok(()),
            Err(object_store::Error::NotFound { .. }) => Err(StoreError::Evidence(format!(
                "{} no longer has what was saved there. Mount or restore it, and then resume the run",
                self.url
            ))),
            Err(cause) => Err(self.failed(&cause)),
        }
    }

    fn url_of(&self, path: &Path) -> String {
        format!("{}/{path}", self.url.trim_end_matches('/'))
    }

    fn missing(&self, path: &Path) -> StoreError {
        StoreError::Evidence(format!(
            "{} has no {path}: it was saved in another place, or this one is not mounted. Give the run and every worker the same --evidence, as in `counterfoil resume --temporal --evidence URL`",
            self.url
        ))
    }

    fn altered(&self, path: &Path) -> StoreError {
        StoreError::Evidence(format!("{} has been altered; restore it", self.url_of(path)))
    }

    fn failed(&self, cause: &object_store::Error) -> StoreError {
        StoreError::Evidence(format!("{} could not be read or written: {cause}", self.url))
    }
}

fn objects_at(text: &str) -> Result<Arc<dyn ObjectStore>, String> {
    let url = Url::parse(text).map_err(|cause| cause.to_string())?;
    match url.scheme() {
        "file" => {
            let folder = url.to_file_path().map_err(|()| "write it as file:///FOLDER")?;
            // Evidence is as private here as in a store.
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            made.map_err(|cause| cause.to_string())?;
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

fn record_path(entry: &str, number: u64) -> Path {
    Path::from(format!("ledger/{entry}-{number}"))
}

fn key_path() -> Path {
    Path::from("key")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_new_folder_of_evidence_is_private() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("evidence");
        super::objects_at(&format!("file://{}", folder.display())).unwrap();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}
