//! What a worker keeps for each shipment that it has a hand in.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use temporalio_client::Client;
use tokio::sync::Mutex;

use crate::Error;
use crate::cluster::ledger::Ledger;
use crate::cluster::papers::{Brief, Bundle, Chapter, FORMAT};
use crate::cluster::protocol::Step;
use crate::cluster::shelf::Shelf;
use crate::engine::Hash;
use crate::runner::outpost::Outpost;
use crate::spec::Task;

const IDLE: Duration = Duration::from_secs(300);
const BATCHES_KEPT: usize = 128;

pub struct Post {
    pub outpost: Outpost,
    pub shelf: Shelf,
    pub ledger: Ledger,
    /// The latest first.
    batches: Mutex<VecDeque<(Hash, Bundle)>>,
}

impl Post {
    pub async fn chapter(&self, step: &Step) -> Result<Chapter, Error> {
        let find = |bundle: &Bundle| {
            let chapter = bundle.chapters.iter().find(|chapter| chapter.number == step.item);
            chapter.cloned().ok_or_else(|| Error::failed("a bundle lacks the item that it is for"))
        };
        let mut batches = self.batches.lock().await;
        if let Some((_, batch)) = batches.iter().find(|(hash, _)| *hash == step.bundle) {
            return find(batch);
        }
        let bundle: Bundle = self.shelf.get(step.bundle).await?;
        let chapter = find(&bundle);
        if bundle.chapters.len() > 1 {
            batches.push_front((step.bundle, bundle));
            batches.truncate(BATCHES_KEPT);
        }
        chapter
    }
}

pub struct Posts {
    client: Client,
    shelf: Shelf,
    concurrency: usize,
    /// By brief, each with the time of its last use.
    open: Mutex<HashMap<Hash, (Arc<Post>, Instant)>>,
}

impl Posts {
    pub fn new(client: Client, shelf: Shelf, concurrency: usize) -> Self {
        Self { client, shelf, concurrency, open: Mutex::default() }
    }

    pub async fn get(&self, brief: Hash) -> Result<Arc<Post>, Error> {
        let mut open = self.open.lock().await;
        let post = match open.get(&brief) {
            Some((post, _)) => post.clone(),
            None => Arc::new(self.set_up(brief).await?),
        };
        open.insert(brief, (post.clone(), Instant::now()));
        Ok(post)
    }

    async fn set_up(&self, brief: Hash) -> Result<Post, Error> {
        let Brief { format, header, definition, mut terms, .. } = self.shelf.get(brief).await?;
        if format > FORMAT {
            return Err(Error::usage(
                "the run was started by a newer counterfoil; upgrade the workers",
            ));
        }
        terms.concurrency = terms.concurrency.min(self.concurrency);
        tracing::info!("working on the run {}", header.id);
        Ok(Post {
            ledger: Ledger { client: self.client.clone(), run: header.cluster_name() },
            outpost: Outpost::open(header, Task::thaw(definition)?, &terms)?,
            shelf: self.shelf.clone(),
            batches: Mutex::default(),
        })
    }

    pub async fn close_idle(&self) {
        self.close(|post, used| Arc::strong_count(post) == 1 && used.elapsed() > IDLE).await;
    }

    pub async fn close_all(&self) {
        self.close(|_, _| true).await;
    }

    async fn close(&self, is_done: impl Fn(&Arc<Post>, Instant) -> bool) {
        let done: Vec<_> =
            self.open.lock().await.extract_if(|_, (post, used)| is_done(post, *used)).collect();
        for (_, (post, _)) in done {
            post.outpost.world().browsers.shut_down().await;
        }
    }
}
