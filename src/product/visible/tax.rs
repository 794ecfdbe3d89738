//! What a page says about tax, beside its price or for the whole shop.

use std::sync::LazyLock;

use regex::Regex;

use super::labels::{AFTER_TAX, BEFORE_TAX, Label};
use super::{PriceBlock, Shown};
use crate::product::dom::Dom;
use crate::product::phrases::{Phrases, Words, pattern};
use crate::product::{Role, TaxBasis};

const MAX_STATEMENT_BYTES: usize = 250;
const MAX_STATEMENTS: usize = 20;

static RATES: Phrases = Phrases::anywhere(
    "0 % vat|0 % mwst|0 % ust|0 % btw|0 % moms|0 % iva|0 % tva|0 % dph|0 % gst|0 % tax|vat 0 %|\
    iva 0 %|tva 0 %|alv 0 %|dph 0 %|0 0 %",
);
static LABELS: [Phrases; 2] = [Phrases::anywhere(BEFORE_TAX), Phrases::anywhere(AFTER_TAX)];

/// Unlike "net", these are about tax wherever they stand.
static EXCLUDED: Phrases = Phrases::anywhere(
    "ex vat|exc vat|excl vat|excluding vat|exclude vat|excludes vat|exclusive of vat|without vat|\
    before vat|+ vat|plus vat|vat excluded|vat not included|not include vat|subject to vat|\
    vat will be added|ex tax|excl tax|excluding tax|ex gst|excl gst|excluding gst|exclude gst|\
    + gst|plus gst|net price*|nettopreis*|ohne mwst|exkl mwst|exkl ust|exkl moms|ekskl moms|\
    ekskl mva|zzgl mwst|zzgl ust|zzgl 0 % mwst|zzgl 0 % ust|zzgl gesetz*|zzgl der gesetz*|\
    zzgl mehrwertsteuer|hors taxe*|hors tva|prix ht|sin iva|+ iva|iva esclusa|iva no incluido|\
    sem iva|excl btw|ex btw|exclusief btw|bez dph|bez vat|bez pdv*|cena netto|ceny netto|\
    fara tva|fără tva|+ áfa|+ kdv|kdv hariç|χωρίς φπα|brez ddv|без ндс|*税抜*|*税別*",
);
static INCLUDED: Phrases = Phrases::anywhere(
    "inc vat|incl vat|incl 0 %|inc 0 %|including vat|include vat|includes vat|inclusive of vat|\
    with vat|vat included|inc tax|incl tax|including tax*|tax included|taxes included|\
    inclusive of all taxes|inc gst|incl gst|including gst|include gst|inkl mwst|inkl ust|inkl 0 %|\
    inkl gesetz*|inkl der gesetz*|inklusive mwst|inklusive mehrwertsteuer|inkl moms|inkl mva|ttc|\
    taxe incluse|taxes incluses|incluent la tva|con iva|iva incl*|impuestos incluidos|\
    includono l iva|com iva|incl btw|inclusief btw|sis alv|s dph|vč dph|včetně dph|z vat|\
    cena brutto|bruttopreis*|cu tva|tva inclus*|kdv dahil|с ндс|*税込*",
);
static SALES_TAX: Phrases = Phrases::anywhere("tax|taxes");
/// A line with one of these may speak for all of a shop's prices.
static ALL_PRICES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:[Pp](?:rices|reise|recios|rezzi|reços|rijzen|riser)|les prix|[Cc]eny) ")
});

/// Shops in Finland and elsewhere write a price before tax as one with none.
static ZERO_RATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:alv|ALV|moms|VAT)\.? ?0 ?%"));

/// `words` with the phrases about tax masked.
pub fn mask(words: &Words) -> Words {
    let phrases = [&RATES, &EXCLUDED, &INCLUDED].into_iter().chain(&LABELS);
    phrases.fold(words.clone(), |words, phrases| phrases.mask(&words))
}

/// `words` without the phrases about tax.
pub fn remove(words: &Words) -> Words {
    // Where two phrases overlap, as in "incl. 20% VAT", one of these is left.
    static ENDS: Phrases =
        Phrases::anywhere("inc|incl|including|ex|excl|excluding|inkl|zzgl|vat|mwst|ust|btw");
    let masked = mask(words);
    if masked == *words { masked } else { ENDS.mask(&masked).without_masked() }
}

/// Whether the page says that tax is included in a price, and whether it says that it is not.
#[derive(Clone, Copy)]
pub struct TaxNotices {
    pub included: bool,
    pub excluded: bool,
    /// Whether the tax that is left out is called VAT or the like, and not just tax.
    pub names_vat: bool,
}

impl TaxNotices {
    /// What is said nearest to the price: in its label, its phrase, its block, or anywhere.
    pub fn of<'d>(price: &Shown<'d>, block: &PriceBlock<'_, 'd>, dom: &Dom) -> Self {
        let phrase = block.phrase_of(price);
        let label = Self {
            included: price.label == Some(Label::AfterTax),
            excluded: price.role == Role::BeforeTax,
            names_vat: phrase
                .own_texts()
                .any(|text| !SALES_TAX.found_in_text(text) && EXCLUDED.found_in_text(text)),
        };
        let statements = ALL_PRICES.find_iter(dom.text()).take(MAX_STATEMENTS);
        let statements = statements.map(|found| &dom.text()[dom.lines_at(&found.range())]);
        label
            .or_else(phrase.own_texts())
            .or_else(block.remarks())
            .or_else(statements.filter(|line| line.len() <= MAX_STATEMENT_BYTES))
    }

    fn or_else<'t>(self, texts: impl Iterator<Item = &'t str>) -> Self {
        if self.included || self.excluded {
            return self;
        }
        texts.map(|text| Words::of(&ZERO_RATE.replace(text, "ex VAT"))).fold(self, |said, words| {
            let is_excluded = EXCLUDED.found_in(&words);
            Self {
                // "Prices do not include VAT" has "include VAT" in it.
                included: said.included || INCLUDED.found_in(&EXCLUDED.mask(&words)),
                excluded: said.excluded || is_excluded,
                names_vat: said.names_vat || (is_excluded && !SALES_TAX.found_in(&words)),
            }
        })
    }

    pub fn basis(self) -> Option<TaxBasis> {
        match (self.included, self.excluded) {
            (true, false) => Some(TaxBasis::Included),
            (false, true) => Some(TaxBasis::Excluded),
            _ => None,
        }
    }
}

/// What a label, such as a column's heading, says of tax.
pub fn tax_basis_in(label: &str) -> Option<TaxBasis> {
    static TAX: Phrases = Phrases::anywhere("vat|tax|taxes|gst|mwst|ust|btw|iva|tva|moms");
    static NEGATION: Phrases = Phrases::anywhere(
        "no|not|nicht|without|w / o|before|pre|plus|+|ex|exc|excl|excluding|excluded|exclusive",
    );
    let words = Words::of(&label.replace('_', " "));
    if TAX.found_in(&words) && NEGATION.found_in(&words) {
        return Some(TaxBasis::Excluded);
    }
    match LABELS.each_ref().map(|label| label.found_in(&words)).into() {
        (true, false) => Some(TaxBasis::Excluded),
        (false, true) => Some(TaxBasis::Included),
        _ => None,
    }
}
