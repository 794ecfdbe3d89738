//! Finds elements by selector, or by the role and name that the browser computes for them.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{PageError, Result};
use super::isolated_world::{Handle, IsolatedWorld};
use super::target::Target;

const MAX_NODES: usize = 200;
/// The most elements that one name may be tested on. Each costs a command.
const MAX_CANDIDATES: usize = 2_000;

/// A visible element, as assistive technology would present it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessibleNode {
    pub role: String,
    pub name: String,
    /// False if it or an ancestor is disabled, natively or by `aria-disabled`.
    pub enabled: bool,
    /// `None` if it cannot be checked, or is partly checked.
    pub checked: Option<bool>,
    pub value: Option<String>,
    /// It belongs to another product, or to the site's header, navigation or footer.
    pub aside: bool,
}

#[derive(Deserialize)]
struct AxNodes {
    nodes: Vec<AxNode>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AxNode {
    ignored: bool,
    role: AxValue,
    name: AxValue,
    value: AxValue,
    properties: Vec<AxProperty>,
    #[serde(rename = "backendDOMNodeId")]
    backend_id: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AxValue {
    value: Value,
}

#[derive(Deserialize)]
struct AxProperty {
    name: String,
    value: AxValue,
}

impl AxValue {
    fn text(&self) -> Option<String> {
        match &self.value {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}

impl AxNode {
    fn has_role(&self, role: &str) -> bool {
        self.role.value == role
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.properties.iter().find(|it| it.name == name)?.value.text()?.parse().ok()
    }
}

struct Candidate {
    handle: Handle,
    accessible: Option<AxNode>,
    exact: bool,
}

/// What the scripts say of a visible candidate.
#[derive(Deserialize)]
struct Ranked {
    index: usize,
    enabled: bool,
    aside: bool,
}

/// A visible element that matches a target.
pub(super) struct Found {
    pub handle: Handle,
    accessible: Option<AxNode>,
    ranked: Ranked,
}

impl IsolatedWorld<'_> {
    /// The visible matches, nearest to the main heading first.
    pub(super) async fn locate(&self, target: &Target) -> Result<Vec<Found>> {
        let candidates = match target {
            Target::Css(selector) => {
                let arguments = [json!(selector), json!(MAX_NODES)];
                let handles = self.nodes("nearestMatches", &arguments).await?.into_iter();
                handles.map(|handle| Candidate { handle, accessible: None, exact: true }).collect()
            }
            Target::Role { role, names } => {
                let roots = self.holders_of(role.as_deref()).await?;
                let mut candidates = self.named(&roots, role.as_deref(), names).await?;
                candidates.retain(|it| it.accessible.as_ref().is_some_and(|node| !node.ignored));
                candidates
            }
        };
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let handles: Vec<_> = candidates.iter().map(|it| it.handle.clone()).collect();
        let exact: Vec<_> = candidates.iter().map(|it| it.exact).collect();
        let ranking: Vec<Ranked> = self.call_on("rank", &[json!(exact)], &handles).await?;
        let mut candidates: Vec<_> = candidates.into_iter().map(Some).collect();
        let found = ranking.into_iter().take(MAX_NODES).filter_map(|ranked| {
            let Candidate { handle, accessible, .. } = candidates.get_mut(ranked.index)?.take()?;
            Some(Found { handle, accessible, ranked })
        });
        Ok(found.collect())
    }

    pub(super) async fn describe(&self, found: Found) -> Result<AccessibleNode> {
        let node = match found.accessible {
            Some(node) => node,
            None => {
                let params = json!({ "objectId": found.handle.0, "fetchRelatives": false });
                let tree: AxNodes =
                    self.channel.call("Accessibility.getPartialAXTree", params).await?;
                tree.nodes.into_iter().next().unwrap_or_default()
            }
        };
        let role = node.role.text().filter(|role| role != "StaticText");
        Ok(AccessibleNode {
            role: role.unwrap_or_else(|| "text".into()),
            name: node.name.text().unwrap_or_default().trim().to_owned(),
            enabled: found.ranked.enabled && node.flag("disabled") != Some(true),
            checked: node.flag("checked"),
            value: node.value.text(),
            aside: found.ranked.aside,
        })
    }

    /// Tells the scripts which elements must not be activated.
    pub(super) async fn arm(&self, forbid: &[Target], no_forms: bool) -> Result<()> {
        let mut handles = Vec::new();
        for target in forbid {
            if let Target::Role { role, names } = target {
                let matches = self.named(&self.root().await?, role.as_deref(), names).await?;
                handles.extend(matches.into_iter().map(|candidate| candidate.handle));
            }
        }
        self.call_on("arm", &[json!(forbid), json!(no_forms)], &handles).await
    }

    async fn root(&self) -> Result<Vec<Handle>> {
        Ok(self.node("rootElement", &[]).await?.into_iter().collect())
    }

    /// Elements that between them hold every visible node of the role.
    ///
    /// The browser describes each node that a query passes, which for a whole document costs more
    /// than its layout.
    async fn holders_of(&self, role: Option<&str>) -> Result<Vec<Handle>> {
        #[derive(Deserialize)]
        struct Markup {
            #[serde(rename = "outerHTML")]
            html: String,
        }
        let root = self.root().await?;
        let holders = self.nodes("holdersOf", &[json!(role)]).await?;
        let ([whole], false) = (root.as_slice(), holders.is_empty()) else { return Ok(root) };
        // The scripts cannot tell that there is a closed shadow root, let alone what it holds.
        let params = json!({ "objectId": whole.0, "includeShadowDOM": true });
        let Markup { html } = self.channel.call("DOM.getOuterHTML", params).await?;
        Ok(if html.contains(r#"shadowrootmode="closed""#) { root } else { holders })
    }

    /// Every node of the role, in or among `roots`, whose name is or contains one of `names`.
    async fn named(
        &self,
        roots: &[Handle],
        role: Option<&str>,
        names: &[String],
    ) -> Result<Vec<Candidate>> {
        let trees = try_join_all(roots.iter().map(|root| {
            let mut query = json!({ "objectId": root.0 });
            if let Some(role) = role {
                query["role"] = chromium_role(role).into();
            }
            self.channel.call::<AxNodes>("Accessibility.queryAXTree", query)
        }));
        let mut nodes: Vec<_> = trees.await?.into_iter().flat_map(|tree| tree.nodes).collect();
        nodes.retain(|node| !node.has_role("InlineTextBox") && !node.has_role("RootWebArea"));
        // One root can be within another.
        let mut known = HashSet::new();
        nodes.retain(|node| known.insert(node.backend_id));

        let seen: Vec<_> = nodes.iter().map(|node| &node.name.value).collect();
        let exactness: Vec<Option<bool>> =
            self.call("matchNames", &[json!(names), json!(seen)]).await?;
        let matches: Vec<_> = nodes
            .into_iter()
            .zip(exactness)
            .filter_map(|(node, exact)| Some((node.backend_id?, exact?, node)))
            .collect();
        if matches.len() > MAX_CANDIDATES {
            let why = format!("more than {MAX_CANDIDATES} elements match; give a role and a name");
            return Err(PageError::Failed(why));
        }
        try_join_all(matches.into_iter().map(|(id, exact, node)| async move {
            Ok(Candidate { handle: self.resolve(id).await?, accessible: Some(node), exact })
        }))
        .await
    }
}

/// Chromium's name for an ARIA role.
fn chromium_role(role: &str) -> String {
    match role.to_ascii_lowercase().as_str() {
        "img" => "image".into(),
        "text" => "StaticText".into(),
        other => other.into(),
    }
}
