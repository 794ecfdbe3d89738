//! What a page says about itself: its meta tags, title, language and address.

use std::borrow::Cow;

use counterfoil_wrappers::public_suffix::registrable_domain;
use url::Url;

use super::dom::{Dom, Element, Tag, unescape};
use crate::text::one_line;

const PRODUCT_PARAMETERS: [&str; 7] =
    ["id", "p", "pid", "product", "product_id", "products_id", "id_product"];

/// A page's metadata, and the addresses that it is known by.
pub struct Head<'d> {
    metas: Vec<(&'d str, Cow<'d, str>)>,
    pub title: String,
    /// Lower case with a hyphen, such as `en-gb`. Empty when undeclared.
    pub language: String,
    pub requested: &'d Url,
    pub canonical: Option<Url>,
    /// The address on the shop's own host, which a saved or proxied page was not fetched from.
    pub public: Url,
}

impl<'d> Head<'d> {
    pub fn of(dom: &'d Dom, requested: &'d Url) -> Self {
        let metas = dom.tagged(Tag::Meta).filter_map(|meta| {
            let key =
                ["property", "name", "http-equiv"].into_iter().find_map(|key| meta.raw(key))?;
            Some((key, meta.attribute("content").filter(|content| !content.is_empty())?))
        });
        let title = dom.tagged(Tag::Title).next().map(|title| unescape(title.source()));
        let mut head = Self {
            metas: metas.collect(),
            title: one_line(&title.unwrap_or_default()),
            language: String::new(),
            requested,
            canonical: None,
            public: requested.clone(),
        };

        let declared = dom.tagged(Tag::Html).next().and_then(|root| root.raw("lang"));
        let languages = [declared, head.meta("content-language"), head.meta("og:locale")];
        let languages = || languages.into_iter().flatten().filter(|tag| !tag.is_empty());
        let with_region = languages().find(|tag| tag.contains(['-', '_']));
        let language = with_region.or(languages().next()).unwrap_or_default();
        head.language = language.trim().to_lowercase().replace('_', "-");

        let base =
            dom.tagged(Tag::Base).find_map(|base| requested.join(&base.attribute("href")?).ok());
        let resolve = |href: &str| {
            let url = base.as_ref().unwrap_or(requested).join(href).ok()?;
            matches!(url.scheme(), "http" | "https").then_some(url)
        };
        let is_canonical = |rel: &str| rel.eq_ignore_ascii_case("canonical");
        let link = dom.tagged(Tag::Link).find(|link| link.raw("rel").is_some_and(is_canonical));
        let canonical = link.and_then(|link| resolve(&link.attribute("href")?));
        let og_url = head.meta("og:url").and_then(resolve);
        let addresses = [Some(requested), canonical.as_ref(), og_url.as_ref(), base.as_ref()];
        let is_public = |url: &&Url| url.domain().is_some_and(|domain| domain.contains('.'));
        head.public = addresses.into_iter().flatten().find(is_public).unwrap_or(requested).clone();
        head.canonical = canonical.or(og_url);
        head
    }

    pub fn meta(&self, key: &str) -> Option<&str> {
        self.metas(key).next()
    }

    pub fn metas(&self, key: &str) -> impl Iterator<Item = &str> {
        let named = self.metas.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(key));
        named.map(|(_, content)| &**content)
    }

    pub fn declares_a_product(&self) -> bool {
        self.meta("og:type").is_some_and(|kind| kind.contains("product") && !kind.contains("group"))
    }

    /// Whether `url` is this page, whatever variant either of them asks for.
    pub fn is_this_page(&self, url: &Url) -> bool {
        let own = [Some(self.requested), Some(&self.public), self.canonical.as_ref()];
        own.into_iter().flatten().any(|own| {
            // Older shops serve every product from one script, and name it in the query.
            let differs = |(key, value): (Cow<str>, Cow<str>)| {
                PRODUCT_PARAMETERS.contains(&&*key)
                    && own.query_pairs().any(|pair| pair.0 == key && pair.1 != value)
            };
            own.path().trim_end_matches('/') == url.path().trim_end_matches('/')
                && !url.query_pairs().any(differs)
        })
    }

    /// Whether `element` is a link to another page of the same shop.
    pub fn links_elsewhere(&self, element: Element) -> bool {
        element.tag() == Tag::A
            && element.attribute("href").is_some_and(|href| self.leads_elsewhere(&href))
    }

    fn leads_elsewhere(&self, href: &str) -> bool {
        let site = |url: &Url| url.domain().and_then(registrable_domain).map(str::to_owned);
        self.public.join(href).is_ok_and(|url| {
            let path = url.path().to_ascii_lowercase();
            let is_image =
                [".jpg", ".jpeg", ".png", ".webp", ".gif"].iter().any(|end| path.ends_with(end));
            matches!(url.scheme(), "http" | "https")
                && (self.public.domain().is_none() || site(&url) == site(&self.public))
                && !is_image
                && !self.is_this_page(&url)
        })
    }
}
