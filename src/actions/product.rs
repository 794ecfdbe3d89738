//! `extract` with the product reader.

use chrono::{DateTime, NaiveDate};
use url::Url;

use super::extract::{decoding_error, garbled, text_of};
use super::{ActionOutcome, url_of};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::lesson::{self, Lesson};
use crate::product::{self, Details, Doubt, DoubtKind, Reading, Selectors, Source};
use crate::task::Task;
use crate::text::has_words;
use crate::value::Value;
use crate::{html, time};

/// The label of the fault that an answer about one page can settle for a whole shop.
pub const NO_SINGLE_PRICE: &str = "no single price";

/// A stage's result, as a page for the product reader.
pub struct ProductPage<'v> {
    html: &'v str,
    url: Url,
    selectors: Selectors,
    today: NaiveDate,
    /// The name under which its shop has its lessons.
    pub shop: String,
}

impl<'v> ProductPage<'v> {
    pub fn of(task: &Task, result: &'v Value) -> Option<Self> {
        let url = url_of(result).or_else(|| Url::parse("about:blank").ok())?;
        let rules = task.constraints.rules_for(&url);
        let selectors = rules.map(|rules| rules.selectors.clone()).unwrap_or_default();
        Some(Self {
            html: text_of(result)?,
            selectors: Selectors { buy_buttons: task.constraints.buy_buttons.clone(), ..selectors },
            today: day_of(result),
            shop: lesson::shop_of(&url).unwrap_or_default(),
            url,
        })
    }

    pub fn source(&self) -> Source<'_> {
        Source { html: self.html, url: &self.url, selectors: &self.selectors, today: self.today }
    }

    /// Those of the lessons that apply to it.
    pub fn lessons(&self, all: &[Lesson]) -> Vec<product::Lesson> {
        lesson::for_shop(all, &self.shop).into_iter().map(|(_, content)| content).collect()
    }
}

/// The shop that a stage's result came from.
pub fn shop_of(result: &Value) -> Option<String> {
    lesson::shop_of(&url_of(result)?)
}

pub(super) fn read(task: &Task, source: &Value, lessons: &[Lesson]) -> ActionOutcome {
    let Some(page) = ProductPage::of(task, source) else {
        return Fault::halted(Reason::Unclear, "no page", "The stage to read from has no page.")
            .into();
    };
    let (lessons, contents): (Vec<_>, Vec<_>) =
        lesson::for_shop(lessons, &page.shop).into_iter().unzip();
    let mut reading = product::read_with(page.source(), &contents);
    let used: Vec<&Lesson> =
        reading.lessons.iter().filter_map(|index| lessons.get(*index).copied()).collect();
    for Lesson { id, by, .. } in &used {
        reading.evidence_note += &format!(" Read by the lesson {id}, which {by} taught.");
    }
    let mut blobs = vec![Blob::json(EvidenceKind::Fragment, &reading)];
    blobs.extend(used.iter().map(|lesson| Blob::json(EvidenceKind::Lesson, lesson)));
    let doubt = reading.doubt.as_ref();
    let is_a_product =
        doubt.is_none_or(|it| matches!(it.kind, DoubtKind::Conflict | DoubtKind::NoPrice));
    let unshown = is_a_product.then(|| missing_words(task, source, page.html)).flatten();
    let fault = unshown.or(doubt.map(product_fault)).or_else(|| {
        let cause = decoding_error(source)?;
        is_garbled(page.html, &reading).then(|| garbled("the page", cause))
    });
    ActionOutcome {
        blobs,
        fault,
        lessons: used.iter().map(|lesson| lesson.id).collect(),
        values: Some((values(reading), [].into())),
        ..ActionOutcome::default()
    }
}

/// The fault of a page that lacks words which its shop, or one that led to it, must show.
fn missing_words(task: &Task, source: &Value, html: &str) -> Option<Fault> {
    let via = source.list_at("via");
    let urls = via.iter().filter_map(|url| Url::parse(url.as_str()?).ok()).chain(url_of(source));
    let rules = urls.filter_map(|url| task.constraints.rules_for(&url));
    let wanted: Vec<&String> = rules.flat_map(|rules| &rules.must_show).collect();
    wanted.first()?;
    let shown = product::text_as_set(html).unwrap_or_default();
    let missing = wanted.into_iter().find(|words| !has_words(&shown, words))?;
    let detail = format!(
        "The page does not show \"{missing}\", so its price may be for another region or currency. Check the shop's cookies and headers."
    );
    Some(Fault::halted(Reason::Unclear, "must_show", detail))
}

fn values(reading: Reading) -> Value {
    let details = reading.details;
    let note = reading.doubt.is_none().then_some(reading.evidence_note);
    Value::map([
        ("name", reading.name.into()),
        ("price", reading.price.into()),
        ("currency", reading.currency.into()),
        ("availability", reading.availability.map(|availability| availability.to_string()).into()),
        ("evidence_note", note.into()),
        ("was_price", details.was_price.into()),
        ("sku", details.sku.into()),
        ("gtin", details.gtin.into()),
        ("brand", details.brand.into()),
        ("condition", details.condition.map(|condition| condition.to_string()).into()),
        ("seller", details.seller.into()),
        ("tax", details.tax.map(|tax| tax.to_string()).into()),
        ("unit_price", details.unit_price.into()),
        ("unit", details.unit.into()),
        ("shipping", details.shipping.into()),
    ])
}

/// The day on which a page was sent, so that its offers do not expire when it is checked again.
fn day_of(source: &Value) -> NaiveDate {
    let sent = source.get("headers").and_then(|headers| headers.get("date")?.as_str());
    let sent = sent.and_then(|date| DateTime::parse_from_rfc2822(date).ok());
    sent.map_or_else(time::today, |sent| sent.date_naive())
}

/// Whether invalid bytes fall in the words that a page shows, or in what was read from it. One
/// garbled word, such as that for "from" or "sold out", can change what a price means.
pub fn is_garbled(html: &str, reading: &Reading) -> bool {
    let Ok(document) = html::parse(html) else { return true };
    document.select("script, style, template").remove();
    let shown = document.text();
    let Details { sku, brand, seller, .. } = &reading.details;
    let read = [&reading.name, sku, brand, seller].into_iter().flatten().map(String::as_str);
    read.chain([&*shown]).any(|text| text.contains(char::REPLACEMENT_CHARACTER))
}

pub fn product_fault(doubt: &Doubt) -> Fault {
    let (kind, label) = match doubt.kind {
        DoubtKind::NoPrice => (FaultKind::Refuted, "no price on the page"),
        DoubtKind::Conflict if doubt.is_about_variants => {
            (FaultKind::Halted(Reason::Unclear), "no single variant")
        }
        DoubtKind::Conflict => (FaultKind::Halted(Reason::Unclear), NO_SINGLE_PRICE),
        DoubtKind::Gone => (FaultKind::Disproved(Reason::Gone), "page says not found"),
        DoubtKind::Blocked => {
            (FaultKind::Disproved(Reason::Blocked), "login, consent or bot check")
        }
        DoubtKind::NotAProduct => {
            (FaultKind::Disproved(Reason::NotAProduct), "not a product's page")
        }
    };
    Fault::new(kind, label, &doubt.detail)
}
