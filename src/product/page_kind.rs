//! Recognises pages that are not a product's: errors, bot checks, logins, lists and articles.

use url::Url;

use super::dom::{Dom, Element, Tag};
use super::head::Head;
use super::markup::Markup;
use super::phrases::Phrases;
use super::region::{Region, Regions, is_cart_button};
use super::title::Name;
use super::visible::{self, PriceArea, Shown};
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
static SEARCH: Phrases = Phrases::anywhere(
    "search results|results for|result for|you searched|suchergebnis*|ergebnisse für|\
    résultats de recherche|résultats pour|resultados de búsqueda|resultados para|risultati per|\
    risultati della ricerca|zoekresultaten|wyniki wyszukiwania|результаты поиска|*検索結果*|*搜索结果*",
);
const CHALLENGE_SOURCES: [&str; 4] =
    ["captcha-delivery.com", "_cf_chl_opt", "px-captcha", "_Incapsula_Resource?CWUDNSAI"];

/// What is known of a page, for deciding what kind of page it is.
pub struct PageFacts<'s, 'd> {
    pub html: &'s str,
    pub dom: &'d Dom<'d>,
    pub head: &'s Head<'d>,
    pub regions: &'s Regions<'d>,
    pub markup: &'s Markup,
    pub amounts: &'s [Shown<'d>],
    pub area: &'s PriceArea<'d>,
}

impl PageFacts<'_, '_> {
    /// Why this is not a product's page, if it is not.
    pub fn doubt(&self) -> Option<Doubt> {
        self.error_or_block().or_else(|| self.listing()).or_else(|| self.article())
    }

    fn error_or_block(&self) -> Option<Doubt> {
        let Self { dom, regions, markup, area, .. } = self;
        let is_priced = area.main.as_ref().is_some_and(|main| !main.has_other_name(regions));
        let is_for_sale = markup.describes_a_product || regions.buy_button.is_some();
        // A mug may be called "404 Not Found".
        if is_priced && is_for_sale {
            return None;
        }
        let is_product = is_priced || is_for_sale;
        let is_bare = !is_product && dom.text().len() < BARE_PAGE_BYTES;
        let h1 = dom.tagged(Tag::H1).map(Element::visible_text).find(|text| !text.is_empty());
        let headings = [regions.title.map(Element::visible_text), h1, Some(&self.head.title)];
        let has_name = |text: &str| markup.name.as_ref().is_some_and(|name| text.contains(name));
        let headings = headings.into_iter().flatten();
        let headings = || headings.clone().filter(|text| text.len() < 200 && !has_name(text));
        let message = if is_bare { dom.text() } else { "" };
        let doubt = |kind, what: &str, quote: &str, advice: &str| {
            let quote: String = quote.chars().take(100).collect();
            Some(Doubt::new(kind, format!("{what} (\"{quote}\"). {advice}")))
        };
        let open_it = "Open the address in your own browser to read the price.";
        let blocked = |what: &str, quote: &str| doubt(DoubtKind::Blocked, what, quote, open_it);

        let is_challenge = is_bare && CHALLENGE_SOURCES.iter().any(|it| self.html.contains(it));
        let lines = message.lines().filter(|line| !line.contains("reCAPTCHA"));
        let bot_check = headings().chain(lines).find(|text| BOT_CHECK.found_in_text(text));
        if let Some(quote) = bot_check.or(is_challenge.then_some("captcha")) {
            return blocked("The shop answered with a check for robots", quote);
        }
        let texts = || headings().chain(message.lines());
        let find = |phrases: &Phrases| texts().find(|text| phrases.found_in_text(text));
        // Beneath a product's own name, "no longer available" is about its stock.
        let is_404 =
            |text: &&str| !is_product && text.split([' ', ':']).take(2).any(|word| word == "404");
        if let Some(quote) = headings().find(is_404).or_else(|| find(&GONE)) {
            let advice = "Find the product's new address, or remove it from the list.";
            return doubt(DoubtKind::Gone, "The shop says that the page is gone", quote, advice);
        }
        if is_product {
            return None;
        }
        let is_password =
            |input: Element| input.raw("type") == Some("password") && !input.is_hidden();
        if dom.tagged(Tag::Input).any(is_password)
            && let Some(quote) = find(&LOGIN)
        {
            return blocked("The shop asks for a login", quote);
        }
        // A cookie banner over an empty page blocks nothing, so only a heading counts.
        let quote = headings().find(|text| CONSENT.found_in_text(text))?;
        blocked("The shop asks for consent before it shows anything", quote)
    }

    fn listing(&self) -> Option<Doubt> {
        let Self { markup, head, regions, .. } = self;
        let has_offer = markup.with_role(Role::Current).next().is_some();
        let is_marked_as_one =
            has_offer || (markup.describes_a_product && !markup.describes_a_list);
        let sells_one_thing =
            head.declares_a_product() || (self.area.main.is_some() && regions.buy_button.is_some());
        let has_search_title =
            regions.title.is_some_and(|it| SEARCH.found_in_text(it.visible_text()));
        let what = if has_search_title
            || visible::title_is_in_a_tile(self.amounts, regions)
            || self.opens_with_a_grid()
        {
            "This page lists several products"
        } else if is_marked_as_one {
            return None;
        } else if !sells_one_thing && self.is_home() {
            "This is the shop's home page"
        } else if (markup.describes_a_list && !self.amounts.is_empty())
            || (!sells_one_thing && self.is_a_grid())
        {
            "This page lists several products"
        } else {
            return None;
        };
        Some(not_a_product(what))
    }

    /// A review has a product's markup and a link to a shop, but no cart of its own.
    fn article(&self) -> Option<Doubt> {
        let Self { markup, head, regions, .. } = self;
        let has_cart = regions.buy_button.is_some_and(is_cart_button);
        // Shops' blog software calls every page an article in Open Graph.
        let is_tagged = head.meta("og:type") == Some("article") && !markup.describes_a_product;
        let is_article = (markup.describes_an_article || is_tagged) && !has_cart;
        (is_article && !self.amounts.is_empty()).then(|| not_a_product("This page is an article"))
    }

    /// Whether tiles come first below the title, or before the price where there is no title.
    /// A price further on is then a featured product's, unless markup gives it the title's name.
    fn opens_with_a_grid(&self) -> bool {
        let Self { regions, markup, .. } = self;
        let Some(main) = &self.area.main else { return false };
        let start = regions.title_span().end;
        let between =
            self.amounts.iter().filter(|it| (start..main.span.start).contains(&it.span.start));
        let tiles: Vec<_> = between.take_while(|amount| amount.region == Region::Tile).collect();
        let names = regions.title.zip(markup.name.as_deref());
        let is_named_so = names.is_some_and(|(title, name)| {
            let (title, name) = (Name::new(title.visible_text()), Name::new(name));
            title.covers(&name) || name.covers(&title)
        });
        tiles.len() >= MIN_TILES
            && (regions.title.is_none() || tiles[0].span.start - start < TITLE_TO_GRID_BYTES)
            && !is_named_so
            && !self.area.is_in_known_layout
    }

    fn is_home(&self) -> bool {
        let is_root =
            |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let advertises = self.amounts.iter().any(|amount| amount.region != Region::Own);
        let has_content = self.dom.text().len() > BARE_PAGE_BYTES;
        // An empty page names the home page as its canonical address until its script has run.
        let calls_itself_home = self.head.canonical.as_ref().is_some_and(is_root) && advertises;
        calls_itself_home
            || (is_root(self.head.requested)
                && (advertises || (has_content && self.area.main.is_none())))
    }

    /// Whether tiles are the page's content, rather than a strip below a product.
    fn is_a_grid(&self) -> bool {
        let tiles = self.amounts.iter().filter(|amount| amount.region == Region::Tile);
        let tiles: Vec<usize> = tiles.map(|tile| tile.element.span().start).collect();
        if tiles.len() < MIN_TILES {
            return false;
        }
        let is_near = |title: Element| tiles[0].abs_diff(title.span().end) < TITLE_TO_GRID_BYTES;
        let follows_title = self.regions.title.is_some_and(is_near);
        let mut lines_above = self.dom.text()[..tiles[0]].lines().rev().take(300);
        (follows_title && self.area.main.is_none() && self.regions.buy_button.is_none())
            || lines_above.any(|line| line.len() < 80 && LISTING.found_in_text(line))
    }
}

fn not_a_product(what: &str) -> Doubt {
    let detail = format!("{what}. Use the address of the product's own page.");
    Doubt::new(DoubtKind::NotAProduct, detail)
}
