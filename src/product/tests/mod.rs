//! Small pages of invented shops, one for each way in which a reader can be misled.

mod block;
mod currencies;
mod details;
mod excerpts;
mod identity;
mod lessons;
mod markup;
mod mutation;
mod page_kinds;
mod properties;
mod rendered;
mod robustness;
mod selectors;
mod stock;
mod variants;
mod visible;

use url::Url;

use super::{DoubtKind, Reading, Selectors, Source, read};

const TODAY: &str = "2026-06-15";
const BUY: &str = "<button>Add to basket</button>";

/// A page for the "Tern Lantern", unless a test says otherwise.
#[derive(Clone)]
struct Page {
    url: String,
    root: String,
    title: String,
    head: String,
    body: String,
    selectors: Selectors,
}

/// A page with `content` between its title and its buy button.
fn product(content: &str) -> Page {
    page(&format!("<main><h1>Tern Lantern</h1>{content}{BUY}</main>"))
}

fn page(body: &str) -> Page {
    Page {
        url: "https://shop.example/p/lantern".into(),
        root: "lang=en-US".into(),
        title: "Tern Lantern | Harbour Goods".into(),
        head: String::new(),
        body: body.into(),
        selectors: Selectors::default(),
    }
}

impl Page {
    fn at(self, url: &str) -> Self {
        Self { url: url.into(), ..self }
    }

    fn language(self, tag: &str) -> Self {
        Self { root: format!("lang='{tag}'"), ..self }
    }

    fn rendered(self) -> Self {
        Self { root: format!("{} data-cf-rendered", self.root), ..self }
    }

    fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    fn head(self, html: &str) -> Self {
        Self { head: format!("{}{html}", self.head), ..self }
    }

    fn json_ld(self, json: &str) -> Self {
        self.head(&format!("<script type='application/ld+json'>{json}</script>"))
    }

    fn offers(self, offers: &str) -> Self {
        self.json_ld(&format!(r#"{{"@type":"Product","name":"Tern Lantern","offers":{offers}}}"#))
    }

    /// JSON-LD for a price such as "24.00 USD".
    fn marked_up(self, price: &str) -> Self {
        let (amount, currency) = price.split_once(' ').unwrap();
        self.offers(&format!(r#"{{"price":"{amount}","priceCurrency":"{currency}"}}"#))
    }

    fn html(&self) -> String {
        let Self { root, title, head, body, .. } = self;
        format!(
            "<!doctype html><html {root}><head><title>{title}</title>{head}</head>\
            <body>{body}</body></html>"
        )
    }

    fn read(&self) -> Reading {
        self.read_as(&self.html())
    }

    fn with_source<T>(&self, read: impl FnOnce(Source) -> T) -> T {
        let (url, today) = (&Url::parse(&self.url).unwrap(), TODAY.parse().unwrap());
        read(Source { html: &self.html(), url, selectors: &self.selectors, today })
    }

    fn read_as(&self, html: &str) -> Reading {
        read(html, &Url::parse(&self.url).unwrap(), &self.selectors, TODAY.parse().unwrap())
    }

    #[track_caller]
    fn costs(&self, expected: &str) -> Reading {
        let reading = self.read();
        let found = reading.price.zip(reading.currency.as_ref());
        let found = found.map(|(price, code)| format!("{price} {code}"));
        assert_eq!(found.as_deref(), Some(expected), "{}\n{}", self.body, reading.evidence_note);
        assert_eq!(reading.doubt, None);
        reading
    }

    /// Returns the doubt's detail.
    #[track_caller]
    fn doubted(&self, kind: DoubtKind) -> String {
        let Reading { doubt, price, currency, evidence_note, .. } = self.read();
        let found = doubt.as_ref().map(|doubt| doubt.kind);
        assert_eq!(found, Some(kind), "{}\n{evidence_note}", self.body);
        assert_eq!((price, currency), (None, None));
        doubt.unwrap().detail
    }

    #[track_caller]
    fn conflicts(&self) -> String {
        self.doubted(DoubtKind::Conflict)
    }
}
