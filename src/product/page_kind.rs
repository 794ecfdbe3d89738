//! Recognises pages that stand in for the product: errors, walls, lists and home pages.

use url::Url;

use super::dom::{Element, Outline};
use super::head::Head;
use super::markup::Markup;
use super::phrases::{Phrases, Words};
use super::region::{Region, Regions};
use super::visible::{Headline, Shown};
use super::{Doubt, DoubtKind, Role};

/// A page with less text than this is nothing but its message.
const BARE_PAGE_BYTES: usize = 900;
const MIN_TILES: usize = 3;
const TITLE_TO_GRID_BYTES: usize = 400;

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
    "just a moment|attention required|access denied|access to this page has been denied|\
    robot check|are you a robot|are you a human|are you human|not a robot|robot or human|\
    you are human|you are a human|checking your browser|unusual traffic|security check|captcha|\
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
    0 produkte|trier par|0 produits|ordenar por|0 productos|ordina per|sorteer op|sortuj|\
    сортировка",
);
const CHALLENGE_SOURCES: [&str; 4] =
    ["captcha-delivery.com", "_cf_chl_opt", "px-captcha", "_Incapsula_Resource?CWUDNSAI"];

pub struct PageFacts<'s, 'o> {
    pub html: &'s str,
    pub outline: &'o Outline<'o>,
    pub head: &'s Head<'o>,
    pub regions: &'s Regions<'o>,
    pub markup: &'s Markup,
    pub amounts: &'s [Shown<'o>],
    pub headline: &'s Headline<'o>,
}

impl PageFacts<'_, '_> {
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
        let is_priced =
            self.headline.lead.is_some() && !self.headline.lead_has_other_name(self.regions);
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
        let Self { markup, head, .. } = self;
        let has_offer = markup.offers.iter().any(|offer| offer.role == Role::Current);
        if has_offer || (markup.describes_a_product && !markup.describes_a_list) {
            return None;
        }
        let sells_one_thing = head.declares_a_product()
            || (self.headline.lead.is_some() && self.regions.buy_button.is_some());
        let what = if !sells_one_thing && self.is_home() {
            "This is the shop's home page"
        } else if (markup.describes_a_list && !self.amounts.is_empty())
            || (!sells_one_thing && self.is_a_grid())
        {
            "This page lists several products"
        } else {
            return None;
        };
        Some(Doubt::new(
            DoubtKind::NotAProduct,
            format!("{what}. Use the address of the product's own page."),
        ))
    }

    fn is_home(&self) -> bool {
        let is_root =
            |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let advertises = self.amounts.iter().any(|amount| amount.region != Region::Own);
        let has_content = self.outline.text().len() > BARE_PAGE_BYTES;
        // An empty shell names the home page as its canonical address until its script has run.
        let calls_itself_home = self.head.canonical.as_ref().is_some_and(is_root) && advertises;
        calls_itself_home
            || (is_root(self.head.requested)
                && (advertises || (has_content && self.headline.lead.is_none())))
    }

    /// Whether tiles are the page's content, and no afterthought below a product.
    fn is_a_grid(&self) -> bool {
        let tiles = self.amounts.iter().filter(|amount| amount.region == Region::Tile);
        let tiles: Vec<usize> = tiles.map(|tile| tile.element.span().start).collect();
        let Some(&first) = tiles.first().filter(|_| tiles.len() >= MIN_TILES) else { return false };
        let follows_title = self
            .regions
            .title
            .is_some_and(|title| first.abs_diff(title.span().end) < TITLE_TO_GRID_BYTES);
        let mut lines_above = self.outline.text()[..first].lines().rev().take(300);
        (follows_title && self.headline.lead.is_none() && self.regions.buy_button.is_none())
            || lines_above.any(|line| line.len() < 80 && LISTING.found_in(&Words::of(line)))
    }
}
