//! Recognises pages that stand in for the product: errors, walls, lists and home pages.

use super::head::Head;
use super::markup::Markup;
use super::outline::{Element, Outline};
use super::phrases::{Phrases, Words};
use super::region::{Region, Regions};
use super::visible::{Headline, Shown};
use super::{Doubt, DoubtKind, Role};

/// A page with less text than this is nothing but its message.
const BARE_PAGE_BYTES: usize = 900;
const MIN_TILES: usize = 3;

static GONE: Phrases = Phrases::anywhere(
    "not found|page doesn t exist|page does not exist|product does not exist|no longer exists|\
    can t find|cannot find|couldn t find|could not find|can t be found|cannot be found|\
    could not be found|couldn t be found|no longer available|has been removed|has been deleted|\
    listing has ended|has expired|page is unavailable|nicht gefunden|existiert nicht|\
    nicht mehr verfügbar|introuvable|non trouvée|n existe pas|n existe plus|no encontrad*|\
    no existe|non trovat*|não encontrad*|niet gevonden|nie znaleziono|nie istnieje|nenalezen*|\
    hittades inte|bulunamadı|не найден*|не знайдено|*見つかりません*|*页面不存在*",
);
static BOT_CHECK: Phrases = Phrases::anywhere(
    "just a moment|attention required|access denied|access to this page has been denied|robot check|\
    are you a robot|are you a human|are you human|not a robot|robot or human|you are human|\
    you are a human|checking your browser|unusual traffic|security check|captcha|\
    pardon our interruption|request unsuccessful|request blocked|have been blocked|\
    enter the characters you see|press hold|too many requests|zugriff verweigert|kein roboter|\
    accès refusé|pas un robot|acceso denegado|не робот|доступ ограничен",
);
static LOGIN: Phrases = Phrases::anywhere(
    "sign in|log in|login|password|members only|anmelden|anmeldung|connexion|se connecter|\
    iniciar sesión|accedi|entrar|inloggen|zaloguj|вход|*ログイン*",
);
static CONSENT: Phrases = Phrases::anywhere(
    "before you continue|we value your privacy|your privacy|privacy choices|cookie consent|\
    cookie settings|we use cookies|accept cookies|consent|verify your age|age verification|\
    are you over 0|bevor sie fortfahren|einwilligung|datenschutzeinstellungen|avant de continuer|\
    antes de continuar|prima di continuare",
);
static LISTING: Phrases = Phrases::anywhere(
    "sort by|0 products|0 results|0 items found|search results|results for|sortieren nach|\
    0 produkte|trier par|0 produits|ordenar por|0 productos|ordina per|sorteer op|sortuj|сортировка",
);
const CHALLENGE_SOURCES: [&str; 4] =
    ["captcha-delivery.com", "_cf_chl_opt", "px-captcha", "_Incapsula_Resource?CWUDNSAI"];

pub struct Scene<'s, 'o> {
    pub html: &'s str,
    pub outline: &'o Outline<'o>,
    pub head: &'s Head<'o>,
    pub regions: &'s Regions<'o>,
    pub markup: &'s Markup,
    pub amounts: &'s [Shown<'o>],
    pub headline: &'s Headline<'o>,
}

impl Scene<'_, '_> {
    pub fn obstacle(&self) -> Option<Doubt> {
        self.stand_in().or_else(|| self.listing())
    }

    /// Whether anything but an amount suggests that the page sells what its title names.
    pub fn offers_something(&self) -> bool {
        let is_article = self.head.meta("og:type") == Some("article");
        let is_displayed = self.headline.lead.as_ref().is_some_and(|lead| {
            lead.called_a_price || lead.element.visible_text().split(' ').count() <= 4
        });
        self.markup.describes_a_product
            || self.head.declares_a_product()
            || self.regions.buy_button.is_some()
            || (self.regions.title.is_some() && is_displayed && !is_article)
    }

    fn stand_in(&self) -> Option<Doubt> {
        let is_priced = self.headline.lead.is_some();
        // A mug may be called "404 Not Found".
        if is_priced && (self.regions.buy_button.is_some() || self.markup.describes_a_product) {
            return None;
        }
        let is_product =
            is_priced || self.markup.describes_a_product || self.regions.buy_button.is_some();
        let is_bare = !is_product && self.outline.text().len() < BARE_PAGE_BYTES;
        let first_heading =
            self.outline.tagged("h1").map(Element::visible_text).find(|text| !text.is_empty());
        let headings =
            [self.regions.title.map(Element::visible_text), first_heading, Some(&self.head.title)];
        let headings = || {
            let is_products_name =
                |text: &&str| self.markup.name.as_ref().is_some_and(|name| text.contains(name));
            headings
                .into_iter()
                .flatten()
                .filter(move |text| text.len() < 200 && !is_products_name(text))
        };
        let lines = || self.outline.text().lines().filter(move |_| is_bare);
        let says = |phrases: &Phrases, text: &&str| phrases.found_in(&Words::of(text));
        let doubt = |kind, what: &str, quote: &str, advice: &str| {
            let quote: String = quote.chars().take(100).collect();
            Some(Doubt::new(kind, format!("{what} (\"{quote}\"). {advice}")))
        };

        let open_it = "Open the address in your own browser to read the price.";
        let is_challenge =
            is_bare && CHALLENGE_SOURCES.iter().any(|source| self.html.contains(source));
        let bot_check = headings()
            .chain(lines().filter(|line| !line.contains("reCAPTCHA")))
            .find(|text| says(&BOT_CHECK, text));
        if let Some(quote) = bot_check.or(is_challenge.then_some("captcha")) {
            return doubt(
                DoubtKind::Blocked,
                "The shop answered with a check for robots",
                quote,
                open_it,
            );
        }
        // Beneath a product's own name, "no longer available" is about its stock.
        let is_404 =
            |text: &&str| !is_product && text.split([' ', ':']).take(2).any(|word| word == "404");
        if let Some(quote) = headings()
            .find(is_404)
            .or_else(|| headings().chain(lines()).find(|text| says(&GONE, text)))
        {
            return doubt(
                DoubtKind::Gone,
                "The shop says that the page is gone",
                quote,
                "Find the product's new address, or remove it from the list.",
            );
        }
        if is_product {
            return None;
        }
        let asks_password = self
            .outline
            .tagged("input")
            .any(|input| input.raw("type") == Some("password") && !input.is_hidden());
        if let Some(quote) =
            headings().chain(lines()).find(|text| asks_password && says(&LOGIN, text))
        {
            return doubt(DoubtKind::Blocked, "The shop asks for a login", quote, open_it);
        }
        // A cookie banner over an empty shell is no wall, so the page must be titled as one.
        let quote = headings().find(|text| says(&CONSENT, text))?;
        doubt(
            DoubtKind::Blocked,
            "The shop asks for consent before it shows anything",
            quote,
            open_it,
        )
    }

    fn listing(&self) -> Option<Doubt> {
        if self.markup.describes_a_product && !self.markup.describes_a_list
            || self.markup.offers.iter().any(|offer| offer.role == Role::Current)
        {
            return None;
        }
        let advice = "Use the address of the product's own page.";
        let is_root =
            |url: &url::Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let tiles = self.amounts.iter().filter(|amount| amount.region == Region::Tile).count();
        let others = self.amounts.iter().filter(|amount| amount.region != Region::Own).count();
        let sells_one_thing = self.head.declares_a_product()
            || (self.headline.lead.is_some() && self.regions.buy_button.is_some());
        let is_home = is_root(
            self.head.canonical.as_ref().filter(|_| others > 0).unwrap_or(self.head.requested),
        ) && (others > 0
            || (self.headline.lead.is_none() && self.outline.text().len() > 200));
        if is_home && !sells_one_thing {
            return Some(Doubt::new(
                DoubtKind::NotAProduct,
                format!("This is the shop's home page. {advice}"),
            ));
        }
        let is_sortable = || {
            self.outline
                .text()
                .lines()
                .any(|line| line.len() < 80 && LISTING.found_in(&Words::of(line)))
        };
        let is_list = if tiles >= MIN_TILES {
            self.markup.describes_a_list
                || (self.headline.lead.is_none() && self.regions.buy_button.is_none())
                || is_sortable()
        } else {
            self.markup.describes_a_list && !self.amounts.is_empty()
        };
        (is_list && (self.markup.describes_a_list || !sells_one_thing)).then(|| {
            Doubt::new(
                DoubtKind::NotAProduct,
                format!("This page lists several products. {advice}"),
            )
        })
    }
}
