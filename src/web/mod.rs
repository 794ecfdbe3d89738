//! The review page, its JSON routes, and the HTML report. It has no rules of its own.
//!
//! Pages are rendered here, from the templates that the report also uses. The page's script
//! changes things only through the JSON routes.

mod access;
mod api;
mod chart;
mod downloads;
mod error;
mod evidence_view;
mod html_report;
mod item_view;
mod metrics;
mod pages;
mod params;
mod raw_evidence;
mod render;
mod resume;
mod write_view;

use std::fs::{File, Metadata};
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Router, middleware};
use tokio::net::TcpListener;

use self::access::AccessTokens;
use self::error::HttpError;
pub use self::html_report::report_page;
use self::resume::Resumes;
use crate::error::{Error, StoreError};
use crate::executor::Reviewer;
use crate::runner::up_to_date;
use crate::store::{RunId, Store};

/// Enough to take back a decision on every item of a large run.
const MAX_BODY_BYTES: usize = 64 << 20;

/// A server that has bound its port, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    access: Arc<AccessTokens>,
    site: Arc<Site>,
}

/// The state that every route shares.
struct Site {
    folder: PathBuf,
    /// The folder is kept open too, to detect that another has replaced it.
    store: Mutex<Option<(File, Store)>>,
    reviewer: Option<String>,
    resumes: Resumes,
}

/// What a route does to answer one request.
type Work = Box<dyn FnOnce(&Arc<Site>) -> Result<Response, HttpError> + Send>;

/// Listens on 127.0.0.1. Port 0 takes any free one.
pub async fn listen(port: u16) -> Result<TcpListener, Error> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|cause| {
        Error::Usage(format!("cannot listen on port {port}: {cause}; choose another with --port"))
    })
}

impl Server {
    /// `reviewer` is who decides, unless the page or a request names someone.
    pub async fn bind(
        folder: PathBuf,
        port: u16,
        reviewer: Option<String>,
        read_token: Option<String>,
    ) -> Result<Self, Error> {
        let site = Site { folder, store: Mutex::default(), reviewer, resumes: Resumes::default() };
        site.store_if_any()?;
        let listener = listen(port).await?;
        let access = AccessTokens::new(listener.local_addr()?.port(), read_token)?;
        Ok(Self { listener, access: Arc::new(access), site: Arc::new(site) })
    }

    /// The address to open, with the token in it.
    pub fn link(&self) -> Result<String, Error> {
        Ok(format!("http://{}/?token={}", self.listener.local_addr()?, self.access.token))
    }

    /// The page that a run is best begun at, or with no run, the latest if it has a comparison.
    pub fn first_page(&self, run: Option<&RunId>) -> Result<Option<String>, Error> {
        let found = self.site.store_if_any()?.and_then(|store| store.find_run(run).ok());
        let path = match (&found, run) {
            (Some(found), _) if found.has_comparison() => "/compare",
            (_, Some(_)) => "/run",
            (_, None) => return Ok(None),
        };
        let id = found.as_ref().map(|found| &found.id).or(run).map_or("", RunId::as_str);
        let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
        Ok(Some(self.link()?.replacen("/?", &format!("{path}?run={id}&"), 1)))
    }

    pub fn resumes(&self) -> Resumes {
        self.site.resumes.clone()
    }

    /// Answers until the future is dropped.
    pub async fn run(self) -> Result<(), Error> {
        let routes = Router::new()
            .merge(pages::routes())
            .merge(api::routes())
            .merge(downloads::routes())
            .merge(render::assets())
            .fallback(async || HttpError::new(StatusCode::NOT_FOUND, "there is no such page"))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(self.access, access::guard));
        Ok(axum::serve(self.listener, routes.with_state(self.site)).await?)
    }
}

impl Site {
    fn store(&self) -> Result<Store, Error> {
        Ok(up_to_date(self.open_store()?)?)
    }

    /// The store may be made, or deleted and made again, while the server runs.
    fn open_store(&self) -> Result<Store, StoreError> {
        let mut open = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let identity = |folder: io::Result<Metadata>| folder.ok().map(|it| (it.dev(), it.ino()));
        open.take_if(|(folder, _)| identity(folder.metadata()) != identity(self.folder.metadata()));
        if let Some((_, store)) = &*open {
            return Ok(store.clone());
        }
        let store = Store::open_existing(&self.folder)?;
        *open = Some((File::open(&self.folder)?, store.clone()));
        Ok(store)
    }

    fn store_if_any(&self) -> Result<Option<Store>, Error> {
        match self.store() {
            Err(Error::Store(StoreError::Absent(_))) => Ok(None),
            store => store.map(Some),
        }
    }

    fn reviewer(&self, by: Option<String>, why: Option<String>) -> Reviewer {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        Reviewer::new(given(by).or_else(|| self.reviewer.clone()), given(why))
    }

    /// Runs work that reads or writes the store, away from the threads that serve connections.
    async fn work(self: Arc<Self>, work: Work) -> Result<Response, HttpError> {
        let work = move || {
            // An open database refuses everything after a failure, and keeps its locks.
            work(&self).inspect_err(|_| {
                let mut open = self.store.lock().unwrap_or_else(PoisonError::into_inner);
                open.take_if(|(_, store)| store.snapshot().is_err());
            })
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
    }
}
