//! Reading a page: its markup, text, elements and picture.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::error::{PageError, Result};
use super::isolated_world::IsolatedWorld;
use super::locate::AccessibleNode;
use super::page::Page;
use super::target::Target;

const MAX_PAGE_BYTES: usize = 32 << 20;
const JPEG_QUALITY: u8 = 70;

/// What a screenshot has to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    Viewport,
    Element(Target),
    /// The prominent, unstruck price nearest to the main heading, if there is one.
    Price,
}

/// Says whether a text holds a secret.
pub type SecretTest<'a> = &'a (dyn Fn(&str) -> bool + Sync);

impl Page {
    /// The visible matches that there are now, nearest to the main heading first.
    pub async fn find(&self, target: &Target, deadline: Instant) -> Result<Vec<AccessibleNode>> {
        let finding = self.on_document(|world| async move {
            let found = world.locate(target).await?;
            try_join_all(found.into_iter().map(|found| world.describe(found))).await
        });
        self.within(deadline, &format!("looking for the {target}"), finding).await
    }

    /// The rendered document, with `data-cf-*` attributes for what only a browser can see.
    pub async fn html(&self, deadline: Instant) -> Result<String> {
        self.read_string("renderedHtml", deadline).await
    }

    pub async fn text(&self, deadline: Instant) -> Result<String> {
        self.read_string("visibleText", deadline).await
    }

    async fn read_string(&self, function: &str, deadline: Instant) -> Result<String> {
        let reading = self.on_document(|world| async move {
            world.call::<Option<String>>(function, &[json!(MAX_PAGE_BYTES)]).await
        });
        let text = self.within(deadline, "reading the page", reading).await?;
        text.filter(|text| text.len() <= MAX_PAGE_BYTES).ok_or_else(|| {
            PageError::Failed(format!("the page is larger than {} MiB", MAX_PAGE_BYTES >> 20))
        })
    }

    /// A JPEG of the viewport. With `mask`, the fields and texts that hold secrets are covered.
    pub async fn screenshot(
        &self,
        focus: &Focus,
        mask: Option<SecretTest<'_>>,
        deadline: Instant,
    ) -> Result<Vec<u8>> {
        self.within(deadline, "taking a screenshot", async {
            self.dismiss_banner(deadline).await?;
            self.on_document(|world| capture(world, focus, mask)).await
        })
        .await
    }
}

async fn capture(
    world: IsolatedWorld<'_>,
    focus: &Focus,
    mask: Option<SecretTest<'_>>,
) -> Result<Vec<u8>> {
    match focus {
        Focus::Viewport => {}
        Focus::Price => world.call("revealPrice", &[]).await?,
        Focus::Element(target) => {
            let found = world.locate(target).await?.into_iter().next();
            let found =
                found.ok_or_else(|| PageError::NotFound(format!("there is no {target}")))?;
            world.call_on::<()>("reveal", &[], &[found.handle]).await?;
        }
    }
    let Some(holds_secret) = mask else { return take_picture(&world).await };
    let texts: Vec<String> = world.call("listTexts", &[]).await?;
    let secret: Vec<usize> = (0..texts.len()).filter(|at| holds_secret(&texts[*at])).collect();
    world.call::<()>("mask", &[json!(secret)]).await?;
    let picture = take_picture(&world).await;
    world.call::<()>("unmask", &[]).await?;
    picture
}

async fn take_picture(world: &IsolatedWorld<'_>) -> Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct Captured {
        data: String,
    }
    let format = json!({ "format": "jpeg", "quality": JPEG_QUALITY, "optimizeForSpeed": true });
    let Captured { data } = world.channel.call("Page.captureScreenshot", format).await?;
    BASE64_STANDARD.decode(data).map_err(PageError::failed)
}
