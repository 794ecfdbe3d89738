//! What an item on a worker has in place of a store: the shelf, the ledger, and its shard's leave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::post::Post;
use crate::Error;
use crate::cluster::ledger::Holder;
use crate::cluster::papers::{Brief, Bundle, Chapter, Owed};
use crate::cluster::protocol::{HostName, Want};
use crate::engine::ledger::{Change, Entry};
use crate::engine::{Blob, Hash, Held, ItemState, Piece, Record};
use crate::pace::{Escort, Leg, Stopping, Wish};
use crate::runner::outpost::{Author, Keeper, Saving, no_author};
use crate::spec::Task;
use crate::store::{Append, Committed, Evidence, ItemNo, LedgerKey, RunHeader, StoreError};

/// A shorter pause is not worth a timer in the history.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

/// A wish that only the shard can grant, and the means to say that it has.
pub type Request = (Want, oneshot::Sender<()>);

pub struct Link {
    pub post: Arc<Post>,
    /// The ID of its shard's workflow.
    shard: String,
    requests: mpsc::UnboundedSender<Request>,
    notes: Mutex<Notes>,
}

struct Notes {
    chapter: Chapter,
    /// The bundle that the chapter was last shelved in, and its length then.
    shelved: (Hash, u32),
    evidence: HashMap<Hash, Bytes>,
    leave: Want,
    /// Whether the action that it has leave for was begun.
    spent: bool,
    /// Whether the ledger may have a claim that no shelved chapter has.
    claiming: bool,
}

impl Link {
    pub fn new(
        post: Arc<Post>,
        shard: String,
        (chapter, bundle): (Chapter, Hash),
        host: Option<HostName>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Request>) {
        let notes = Mutex::new(Notes {
            shelved: (bundle, chapter.state.seq),
            chapter,
            evidence: HashMap::new(),
            leave: Want::new(Leg::Read, host),
            spent: false,
            claiming: false,
        });
        let (requests, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { post, shard, requests, notes }), receiver)
    }

    pub fn state(&self) -> ItemState {
        self.notes().chapter.state.clone()
    }

    pub fn is_claiming(&self) -> bool {
        self.notes().claiming
    }

    pub fn leg(&self) -> Leg {
        self.notes().leave.leg
    }

    /// Puts the chapter on the shelf if it has changed, and gives its bundle.
    pub async fn shelve(&self) -> Result<Option<Hash>, StoreError> {
        let (chapter, (_, shelved)) = {
            let notes = self.notes();
            (notes.chapter.clone(), notes.shelved)
        };
        let length = chapter.state.seq;
        if length == shelved {
            return Ok(None);
        }
        let bundle = self.post.shelf.put(&Bundle::of(vec![chapter])).await?;
        let mut notes = self.notes();
        (notes.shelved, notes.claiming) = ((bundle, length), false);
        Ok(Some(bundle))
    }

    /// Tells the ledger what the shelved chapter owes it. That chapter must be in a history, or
    /// the ledger could know of an outcome that the journal never gets.
    pub async fn pay(&self) -> Result<(), Error> {
        let (owed, (bundle, _)) = {
            let notes = self.notes();
            (notes.chapter.owed.clone(), notes.shelved)
        };
        self.post.ledger.tell(&owed, Some(bundle)).await?;
        self.notes().chapter.owed.clear();
        Ok(())
    }

    async fn save(
        &self,
        (records, state, blobs): (Vec<Record>, ItemState, Vec<Blob>),
        changes: Vec<(LedgerKey, Change)>,
    ) -> Result<Committed, Error> {
        let mut chapter = {
            let mut notes = self.notes();
            notes.evidence.extend(blobs.iter().map(|it| (it.piece.hash, it.bytes.clone())));
            notes.chapter.clone()
        };
        self.post.shelf.put_blobs(blobs).await?;
        chapter.journal.extend(records);
        chapter.state = state;
        for (key, change) in changes {
            let owed = Owed { key, change, token: fastrand::u64(..) };
            if !matches!(owed.change, Change::Claim { .. }) {
                chapter.owed.push(owed);
                continue;
            }
            let witness = self.post.shelf.put(&Bundle::of(vec![chapter.clone()])).await?;
            let holder = Holder { brief: chapter.brief, shard: self.shard.clone() };
            self.notes().claiming = true;
            if !self.post.ledger.claim(&owed, holder, witness).await? {
                self.notes().claiming = false;
                return Ok(Committed::Outrun);
            }
        }
        self.notes().chapter = chapter;
        Ok(Committed::Yes)
    }

    /// What must be asked of the shard, if the present leave does not cover the wish.
    fn want(&self, wish: &Wish) -> Option<Want> {
        let Notes { leave, spent, chapter, .. } = &*self.notes();
        match *wish {
            Wish::Begin { leg, uses_network } => {
                let host = leave.host.clone().filter(|_| uses_network);
                let is_covered = !spent && leg == leave.leg && host == leave.host;
                (!is_covered).then(|| Want { unsent: leg == Leg::Act, ..Want::new(leg, host) })
            }
            Wish::Settle => (leave.leg == Leg::Act || !chapter.owed.is_empty())
                .then(|| Want::new(Leg::ReadBack, leave.host.clone())),
            Wish::Host(ref name) => {
                let host = Some(HostName::new(name));
                (host != leave.host).then(|| Want::new(leave.leg, host))
            }
            Wish::Pause(after, leg) => {
                (after > SHORT_PAUSE).then(|| Want { after, ..Want::new(leg, None) })
            }
        }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Escort for Link {
    fn ask(&self, wish: Wish) -> BoxFuture<'_, Result<(), Stopping>> {
        Box::pin(async move {
            if let Some(want) = self.want(&wish) {
                let (grant, granted) = oneshot::channel();
                {
                    let mut notes = self.notes();
                    notes.spent &= matches!(wish, Wish::Host(_));
                    notes.leave = want.clone();
                }
                self.requests.send((want, grant)).map_err(|_| Stopping)?;
                granted.await.map_err(|_| Stopping)?;
            } else if let Wish::Pause(time, _) = wish {
                tokio::time::sleep(time).await;
            }
            self.notes().spent |= matches!(wish, Wish::Begin { .. });
            Ok(())
        })
    }
}

impl Evidence for Link {
    fn blob(&self, piece: &Piece) -> Result<Blob, StoreError> {
        if let Some(bytes) = self.notes().evidence.get(&piece.hash).cloned() {
            return Ok(Blob { piece: piece.clone(), bytes });
        }
        // Only an item that came from another worker gets here.
        let (runtime, fetch) =
            (tokio::runtime::Handle::current(), self.post.shelf.blob(piece.clone()));
        let blob = tokio::task::block_in_place(|| runtime.block_on(fetch))?;
        self.notes().evidence.insert(piece.hash, blob.bytes.clone());
        Ok(blob)
    }
}

impl Keeper for Link {
    fn header(&self) -> &RunHeader {
        self.post.outpost.header()
    }

    fn task(&self) -> &Arc<Task> {
        &self.post.outpost.world().task
    }

    fn name(&self) -> &str {
        &self.post.ledger.run
    }

    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>> {
        Box::pin(self.post.shelf.key())
    }

    fn append(self: Arc<Self>, append: Append) -> Result<Saving, StoreError> {
        let news = (append.records.to_vec(), append.state.clone(), append.blobs.to_vec());
        let changes = append.ledger;
        Ok(Box::pin(async move {
            self.save(news, changes).await.map_err(|error| match error {
                Error::Store(error) => error,
                other => StoreError::Disk(Arc::new(other)),
            })
        }))
    }

    fn journal(&self, _: ItemNo) -> Result<Vec<Record>, StoreError> {
        Ok(self.notes().chapter.journal.clone())
    }

    fn previous(&self, _: &str) -> Result<Option<Held>, StoreError> {
        Ok(self.notes().chapter.previous.clone())
    }

    fn entry<'a>(&'a self, key: &'a LedgerKey) -> BoxFuture<'a, Result<Option<Entry>, Error>> {
        let Chapter { brief, state, .. } = &self.notes().chapter;
        Box::pin(self.post.ledger.entry(key, *brief, state.intent.is_some()))
    }

    fn author<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<Author, Error>> {
        Box::pin(async move {
            let Post { shelf, ledger, .. } = &*self.post;
            let witness = ledger.folio(key).await?.witness.ok_or_else(|| no_author(run))?;
            let chapter = shelf.get::<Bundle>(witness).await?.chapters.pop();
            let Chapter { brief, item, state, .. } = chapter.ok_or_else(|| no_author(run))?;
            let Brief { header, definition, .. } = shelf.get(brief).await?;
            let may_still_send = state.is_sending() || state.write.iter().any(|write| write.stray);
            Ok(Author { header, task: Task::thaw(definition)?, item, state, may_still_send })
        })
    }
}
