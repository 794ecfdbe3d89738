//! The words and class names that say what an amount is.
//!
//! In each table the first entry that matches decides.

use crate::product::Role;
use crate::product::phrases::Phrases;

/// What words or names claim about an amount, before it is compared with its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Is(Role),
    /// The ordinary price. A lower one beside it has a condition, unless that is `Affirmed`.
    Regular,
    /// The current price, explicitly labelled as the one that anybody pays now.
    Affirmed,
    AfterTax,
    /// The cost of delivery.
    Shipping,
}

/// Earlier words are about something else: "Save 20%", "Free delivery. Price".
pub static CLAUSE_BREAKS: Phrases = Phrases::anywhere(
    "% off|save 0 %|in stock|add to cart|add to basket|incl shipping|including shipping|\
    including delivery|inkl versand",
);

/// Words that come before an amount. Only the last few are read.
pub static BEFORE: [(Phrases, Label); 16] = [
    (Phrases::ending("bid|gebot|startpreis|enchère*|puja"), Label::Is(Role::Bid)),
    (
        Phrases::anywhere(
            "lowest price|niedrigster|najniższa|prix le plus bas|approx*|circa|environ|estimate*|\
            0 dni|0 tage",
        ),
        Label::Is(Role::Incidental),
    ),
    (Phrases::anywhere(UNCONDITIONAL), Label::Affirmed),
    (Phrases::ending("0 x|x de|0 mal"), Label::Is(Role::Instalment)),
    (
        Phrases::anywhere(
            "member*|club*|loyalty|b stock|prime|vip|subscribe*|subscription|autoship|auto ship|auto replenish|student*|\
            trade price|wholesale|with code|with coupon|with voucher|after coupon|after rebate|\
            after cashback|with card|with trade in|app price|in app|used|refurbished|pre owned|\
            open box|rent|0 for|buy 0|0 +|0 or more|mitglied*|kundenkarte|gebraucht|spar abo|ab 0|\
            adhérent*|membre*|occasion|socio*|usado*|usato|no pix|no boleto|z kodem|с картой|\
            по карте|*会員*|*会员*|věrnostní*|klubov*|clubcard|medlem*|jäsen*|leden*|fidélité|fedeltà|\
            abonn*|abbonament*|suscripción|assinatura",
        ),
        Label::Is(Role::Conditional),
    ),
    (
        Phrases::ending(
            "now|now only|now just|sale price|sale|special price|offer price|our price|today|\
            current price|current price is|jetzt|nur noch|sonderpreis|angebotspreis|verkaufspreis|\
            aktueller preis ist|maintenant|prix soldé|prix promotionnel|prix de vente|ahora|\
            precio de oferta|precio de venta|ora|prezzo scontato|prezzo di vendita|nu|\
            aanbiedingsprijs|preço promocional|teraz",
        ),
        Label::Affirmed,
    ),
    (
        Phrases::anywhere(
            "instal*|payments|payment of|monthly|monthly payment|per month|a month|financ*|as low as|pay in 0|\
            klarna|afterpay|affirm|clearpay|raten|monatlich|mtl|finanzierung|mensualité*|\
            0 fois|cuotas|parcelas|rate da|rate lunare|rata|raty|splátk*|taksit|в кредит|рассрочк*",
        ),
        Label::Is(Role::Instalment),
    ),
    (
        Phrases::anywhere(
            "was|were|rrp|msrp|srp|list price|list|retail price|retail|compare at|compare to|\
            original*|previous*|old price|before|reduced from|typical price|mrp|m r p|\
            elsewhere|uvp|statt|vorher|bisher*|alter preis|ehem*|ursprünglich*|avant|\
            ancien prix|conseillé|au lieu de|prix barré|antes|anterior|pvpr|recomendado|listino|\
            consigliato|prima|adviesprijs|poprzednia|původní|původně|pôvodná|prp|\
            unverb*|tidigare|før|старая цена|*市场价*|*原价*|*原價*|*定価*|*参考価格*",
        ),
        Label::Is(Role::Former),
    ),
    (
        Phrases::ending(
            "shipping|shipping cost|shipping fee|shipping is|delivery|delivery charge|delivery fee|\
            delivery is|postage|versand|versandkosten|livraison|envío|spedizione|frete|\
            verzendkosten|dostawa|doprava|доставка|*送料*|*运费",
        ),
        Label::Shipping,
    ),
    (
        Phrases::ending(
            "save|save up to|saving|savings|saving of|discount|over|above|under|spend|worth|value|\
            valued at|shipping from|delivery from|deposit|fee|cashback|earn|get|credit|subtotal|\
            cart|basket|tax|+|plus|add|extra|orders|orders of|orders from|sparen|sie sparen|\
            ersparnis|rabatt|versand ab|lieferung ab|versandkostenfrei ab|kostenlos ab|zzgl|pfand|\
            anzahlung|acompte|économisez|économie|dès|éco part*|dont|ahorra*|ahorro|superiores a|\
            risparmi*|economize|bespaar*|oszczędzasz|dostawa od|ušetříte|doprava od|economisesti|\
            экономия|скидка",
        ),
        Label::Is(Role::Incidental),
    ),
    (
        Phrases::anywhere(
            "shipping|ships|delivery|postage|*versand*|livraison|envío|spedizione|frete|verzend*|frakt*|\
            fragt*|toimitus*|szállítás*|kargo|dostaw*|doprav*|poštovné|livrare|warranty|\
            protection|insurance|gift wrap*|installation|assembly|garantie*|garantía|garanzia",
        ),
        Label::Is(Role::Incidental),
    ),
    (
        Phrases::anywhere(
            "unit price|price per|per kg|per litre|per 0|grundpreis|0 kg|0 l|0 g|0 ml|prix au|\
            soit|precio por",
        ),
        Label::Is(Role::PerUnit),
    ),
    (
        Phrases::ending(
            "from|from only|from just|starting at|starting from|starting price|starts at|\
            starts from|start at|start from|up to|ab|bereits ab|schon ab|à partir de|a partir de|partir de|a partire da|\
            desde|da|vanaf|od|från|fra|de la|alkaen|от|від|από",
        ),
        Label::Is(Role::Range),
    ),
    (Phrases::anywhere(BEFORE_TAX), Label::Is(Role::BeforeTax)),
    (Phrases::anywhere(AFTER_TAX), Label::AfterTax),
    (
        Phrases::anywhere(
            "regular*|reg|normal*|usually|standard price|regulär*|habituel|habitual|regularna|\
            běžná|bežná|*通常*",
        ),
        Label::Regular,
    ),
];

/// Says that the price is for a package of several pieces.
pub static PACKAGES: Phrases = Phrases::anywhere(
    "per box|per case|per pack*|per carton|per crate|per pallet|per bag|per tray|per bundle|\
    per dozen|per pair|per set|/ box|/ case|/ pack*|/ carton|/ crate|/ pallet|/ bag|/ tray|\
    / bundle|/ dozen|/ pair|/ set|pro karton|pro pack*|pro paket|pro kiste|pro palette|pro paar|\
    / karton|/ paket|/ kiste|/ palette|/ paar|par boîte|par carton|par lot|par paquet|/ boîte|\
    / lot|/ paquet|por caja|por paquete|/ caja|/ paquete|per doos|per pak|/ doos|/ pak",
);

/// Words that follow an amount at once.
pub static AFTER: [(Phrases, Label); 9] = [
    (
        Phrases::starting(
            "/ mo|/ month|/ mth|/ wk|/ week|/ yr|/ year|per month|per week|per year|a month|a week|\
            every month|every week|every year|each month|per annum|\
            monthly|monthly payment*|weekly|yearly|annually|p / m|pm|pcm|x 0|for 0 months|\
            over 0 months|in 0 instal*|/ monat|\
            pro monat|im monat|mtl|monatlich|/ mois|par mois|/ mes|al mes|/ mese|al mese|/ mês|\
            por mês|per maand|/ mnd|/ mies|/ měs|/ luna|/ mån|/ мес|в месяц|/ 月",
        ),
        Label::Is(Role::Instalment),
    ),
    (
        Phrases::starting(
            "/ 0|per 0|pro 0|je 0|/ kg|/ g|/ l|/ ml|/ m|/ lb|/ oz|/ fl|/ ft|/ sq|/ count|/ ct|\
            / lit*|/ met*|/ ounce|/ kilo*|/ unit|/ item|/ sheet|/ wash|/ 0 g|/ кг|/ л|/ м|per kg|\
            per 0 g|per 0 ml|pro 0 g|pro 0 ml|je 0 g|je 0 ml|/ 0 ml|\
            per kilo*|per g|per l|per lit*|per m|per met*|per sq*|per lb|per pound|per oz|\
            per ounce|per foot|per ft|per yard|per yd|per gallon|per ton*|\
            per unit|per serving|per wash|per roll|per sheet|per capsule|per can|\
            per bottle|pro kg|pro l*|pro m*|je kg|le kg|le kilo|le litre|au kg|au kilo|au litre|\
            por kg|al kg|za kg|/ m 0|per m 0|pro m 0|par m 0|le m 0|por m 0|/ qm|pro qm|/ sq m|\
            / sq ft|per sq m|per sq ft|per square met*|per square f*|per linear met*",
        ),
        Label::Is(Role::PerUnit),
    ),
    (
        Phrases::starting(
            "for members|for club*|for subscribers|members only|with membership|with prime|\
            with club*|with loyalty|with code|with coupon|with voucher|with card|with subscription|\
            with trade in|with subscribe|after coupon|after rebate|after cashback|when you|if you|\
            each when|each for 0|each if|for 0 or more|für mitglieder|mit kundenkarte|mit code|\
            deposit|down|anzahlung|d acompte|avec la carte|no pix|no boleto|via pix|с картой|по карте",
        ),
        Label::Is(Role::Conditional),
    ),
    (
        Phrases::starting("shipping|delivery|postage|versand|versandkosten|de livraison|de envío"),
        Label::Shipping,
    ),
    (
        Phrases::starting(
            "off|discount|cashback|cash back|back|credit|gift card|voucher|coupon|fee|\
            or more|minimum|saved|savings|value|rabatt|gespart|pfand|gutschein|\
            bestellwert|de réduction|de remise|d achat*|d éco*|de descuento|di sconto|\
            de desconto|üzeri|felett|korting|taniej|*包邮*",
        ),
        Label::Is(Role::Incidental),
    ),
    (
        Phrases::starting("and up|and upwards|and above|upwards|onwards|*から*|起*"),
        Label::Is(Role::Range),
    ),
    (Phrases::starting("rrp|msrp|uvp"), Label::Is(Role::Former)),
    (Phrases::starting(BEFORE_TAX), Label::Is(Role::BeforeTax)),
    (Phrases::starting(AFTER_TAX), Label::AfterTax),
];

/// These describe the amount before them only when no other amount follows them.
pub static TRAILING_CONDITION: Phrases = Phrases::anywhere(
    "member price|members|club price|clubcard|loyalty price|vip|prime price|trade price|mitglied*",
);

const UNCONDITIONAL: &str = "non member*|nonmember*|without membership|everyone else|one time|\
    one off|sold in pack*|pack price|price per pack|case price";

/// These outweigh the class names of a widget that also offers a subscription or the like.
pub static FOR_ANYBODY: Phrases = Phrases::anywhere(UNCONDITIONAL);

pub const BEFORE_TAX: &str = "ex vat|exc vat|excl vat|excl 0 %|excluding vat|without vat|before vat|\
    + vat|plus vat|ex tax|excl tax|excluding tax|ex gst|excl gst|+ gst|net|netto*|ohne mwst|exkl*|\
    zzgl mwst|zzgl ust|zzgl 0 %|zzgl gesetz*|ht|hors taxe*|sin iva|+ iva|iva esclusa|\
    iva no incluido|sem iva|excl btw|ex btw|bez dph|bez vat|fara tva|fără tva|ekskl*|χωρίς φπα|без ндс|\
    *税抜*|*税別*";

pub const AFTER_TAX: &str = "inc vat|incl vat|incl 0 %|inc 0 %|including vat|with vat|vat included|\
    inc tax|incl tax|including tax|inc gst|incl gst|gross|brutto*|inkl mwst|inkl ust|inkl 0 %|\
    inkl gesetz*|inkl moms|ttc|con iva|iva incl*|com iva|incl btw|s dph|vč dph|z vat|cu tva|\
    с ндс|*税込*";

/// Class names and ids of the elements that hold nothing but the amount and its label.
pub static NAMED: [(Phrases, Label); 6] = [
    (
        Phrases::anywhere(
            "instal*|monthly|financ*|klarna*|afterpay*|affirm*|parcel*|cuotas|ecredit",
        ),
        Label::Is(Role::Instalment),
    ),
    (
        Phrases::anywhere("unit price|unitprice|price unit|price per|per unit|ppu|grundpreis"),
        Label::Is(Role::PerUnit),
    ),
    (
        Phrases::anywhere("member*|club*|loyalty|subscription|subscribe|tier*|bulk|coupon"),
        Label::Is(Role::Conditional),
    ),
    (
        Phrases::anywhere(
            "saving|savings|save|saved|you save|discount amount|shipping|delivery|warranty|\
            addon*|add on",
        ),
        Label::Is(Role::Incidental),
    ),
    (
        Phrases::anywhere(
            "excluding tax|without tax|excl tax|ex vat|exvat|excl vat|notax|price net|net price|\
            netto",
        ),
        Label::Is(Role::BeforeTax),
    ),
    (
        Phrases::anywhere("including tax|with tax|incl tax|inc vat|incvat|gross|brutto"),
        Label::AfterTax,
    ),
];

/// Names that suggest a former price. They prove nothing, since only a style sheet strikes it.
pub static FORMER_NAMES: Phrases = Phrases::anywhere(
    "old|oldprice|priceold|was|wasprice|strike*|struck|crossed*|line through|rrp|msrp|uvp|\
    list price|listprice|price list|compare at|compare price|price compare|comparison|previous|\
    price before|before price|former",
);

/// Names that shops give to a former price, and also to a price with no sale beside it.
pub static REGULAR_NAMES: Phrases = Phrases::anywhere("regular|original|retail");

/// A state of the whole price block, which is no name for the amount within it.
pub fn is_state_class(class: &str) -> bool {
    ["has-", "has_", "with-", "no-", "is-not-"].iter().any(|state| class.starts_with(state))
        || ["-and-", "--has", "--no-", "--with", ":"].iter().any(|state| class.contains(state))
}

pub static PRICE_NAMES: Phrases = Phrases::anywhere(
    "*price*|pricing|*preis*|prix|precio*|prezzo|preco|prijs|pris|cena|pret|fiyat|money|amount|\
    cost",
);

pub static PRICE_WORDS: Phrases = Phrases::ending(
    "price|preis|prix|precio|prezzo|preço|prijs|pris|cena|hinta|fiyat*|ár|preț|цена|ціна|*価格|\
    *价格|*가격",
);

/// What may lead up to a rate, as in "Price per kg" and "Billed monthly".
pub static RATE_INTRODUCTIONS: Phrases = Phrases::starting(
    "price|prices|priced|sold|billed|charged|paid|preis|prix|precio|prezzo|preço|prijs|pris|cena|\
    hinta|fiyat*|ár|preț|цена|ціна|*価格|*价格|*가격",
);
pub static PER: Phrases = Phrases::starting("per|/|pro|par|por");
pub static PERIODS: Phrases =
    Phrases::ending("month|mo|week|year|yr|monat|jahr|mois|mes|mês|mese|maand");

/// Before a whole price this heads a range, and before a small amount an instalment.
pub static RANGE_OR_INSTALMENT: Phrases = Phrases::ending("as low as");

/// Words that introduce a price without saying anything else about it.
pub static INTRODUCTIONS: Phrases = Phrases::ending(
    "or|only|just|pay|buy for|buy now for|yours for|total|cost|costs|nur|für|por|voor|solo|\
    seulement",
);
