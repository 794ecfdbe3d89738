//! Weighs the markup against the visible text, and finds a price or a reason to doubt.

use rust_decimal::{Decimal, RoundingStrategy};

use super::locale::{Currency, Locale, only};
use super::markup::{Markup, Offer};
use super::region::Regions;
use super::variants::Choice;
use super::visible::{Headline, Shown};
use super::{Role, Source};
use crate::money::{self, Figure};

/// A price, and what vouches for it.
pub struct Finding<'c, 'o> {
    pub price: Decimal,
    pub currency: Currency,
    pub shown: Option<&'c Shown<'o>>,
    pub offers: Vec<&'c Offer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    Nothing,
    Withheld,
    Rivals,
    Range,
    Variants,
    MarkupDisagrees,
    /// The amount that would be the price is shown as something else.
    ShownAs(Role),
    TaxUnclear,
    CurrencyUnknown,
    CurrenciesDisagree,
    Unreadable,
}

pub struct Case<'c, 'o> {
    pub markup: &'c Markup,
    pub amounts: &'c [Shown<'o>],
    pub headline: &'c Headline<'o>,
    pub regions: &'c Regions<'o>,
    pub locale: &'c Locale<'o>,
    pub choice: Choice,
    pub rendered: bool,
    /// Whether the page says "call for price" or the like.
    pub withholds_price: bool,
}

type Verdict<'c, 'o> = Result<Finding<'c, 'o>, Objection>;

impl<'c, 'o> Case<'c, 'o> {
    pub fn decide(&self) -> Verdict<'c, 'o> {
        let lead = self.headline.lead.as_ref();
        // A fetched page shows its default variant until a script has read the address.
        let awaits_script = self.choice == Choice::Address
            && !self.rendered
            && lead.is_some_and(|lead| {
                self.backers(lead).is_empty()
                    && self.offers(Role::Variant).any(|other| {
                        agrees(other, lead)
                            && self.offers(Role::Current).any(|chosen| is_sibling(chosen, other))
                    })
            });
        match lead {
            Some(lead) if lead.role == Role::Range && self.choice != Choice::Address => {
                Err(Objection::Range)
            }
            Some(lead) if lead.role == Role::Current && !awaits_script => self.by_sight(lead),
            _ => self.by_markup(),
        }
    }

    fn offers(&self, role: Role) -> impl Iterator<Item = &'c Offer> + use<'c> {
        self.markup.offers.iter().filter(move |offer| offer.role == role)
    }

    /// The offers that vouch for a visible amount.
    fn backers(&self, shown: &Shown) -> Vec<&'c Offer> {
        let offers = self.markup.offers.iter().chain(&self.markup.unconfirmed);
        offers.filter(|offer| offer.role == Role::Current && agrees(offer, shown)).collect()
    }

    fn by_sight(&self, lead: &'c Shown<'o>) -> Verdict<'c, 'o> {
        let rivals = || self.headline.rivals(self.regions);
        // Markup can pick the price out of the few that stand together.
        let beside = rivals()
            .filter(|rival| self.headline.is_beside_lead(rival) && rival.role == Role::Current);
        let shown = [lead]
            .into_iter()
            .chain(beside)
            .find(|shown| !self.backers(shown).is_empty())
            .unwrap_or(lead);
        let backers = self.backers(shown);
        let mut others = rivals().chain([lead]).filter(|other| other.figure != shown.figure);
        if backers.is_empty() {
            self.check_stands_alone()?;
        } else if others.any(|other| Headline::outweighs_markup(shown, other)) {
            return Err(Objection::Rivals);
        }
        if self.headline.seems_mislabelled(shown) {
            return Err(Objection::Rivals);
        }
        self.check_variants(shown, &backers)?;
        self.check_dissent(shown, &backers)?;

        let vouched = backers
            .iter()
            .find_map(|offer| offer.figure.certain().filter(|price| shown.figure.may_be(*price)));
        let price = shown.figure.certain().or(vouched).ok_or(Objection::Unreadable)?;
        let currency = match only(backers.iter().filter_map(|offer| offer.currency)) {
            Some(code) => Currency { code, clue: None },
            None if backers.iter().any(|offer| offer.currency.is_some()) => {
                return Err(Objection::CurrenciesDisagree);
            }
            None => self.locale.currency_of(shown.sign).ok_or(Objection::CurrencyUnknown)?,
        };
        if currency.clue.is_none()
            && shown.sign.is_some_and(|sign| self.locale.contradicts(sign, currency.code))
        {
            return Err(Objection::CurrenciesDisagree);
        }
        Ok(Finding { price, currency, shown: Some(shown), offers: backers })
    }

    /// A price that only the visible text gives must be unmistakable.
    fn check_stands_alone(&self) -> Result<(), Objection> {
        let Self { headline, regions, .. } = self;
        if headline.rivals(regions).next().is_some() {
            Err(Objection::Rivals)
        } else if headline.with_role(Role::BeforeTax).any(|net| headline.is_beside_lead(net)) {
            // Whether this shop's buyers pay the tax is not something that the page says.
            Err(Objection::TaxUnclear)
        } else if headline.lead_has_other_name(regions) {
            Err(Objection::ShownAs(Role::OtherProduct))
        } else if self.withholds_price {
            Err(Objection::Withheld)
        } else if !headline.lead_is_displayed(regions) {
            Err(Objection::Nothing)
        } else {
            Ok(())
        }
    }

    /// One displayed price is not the product's while its variants differ and none is chosen.
    fn check_variants(&self, shown: &Shown, backers: &[&Offer]) -> Result<(), Objection> {
        let siblings = self.offers(Role::Current).filter(|offer| {
            !agrees(offer, shown) && backers.iter().any(|backer| is_sibling(offer, backer))
        });
        let in_markup =
            siblings.count() > 0 || self.offers(Role::Range).any(|end| !agrees(end, shown));
        let options = || self.headline.with_role(Role::Variant);
        let on_page = options().any(|option| option.figure == shown.figure)
            && only(options().map(|option| option.figure)).is_none();
        let is_products_own = backers
            .iter()
            .any(|offer| offer.sku.is_some() && offer.sku == self.markup.sku)
            && only(self.offers(Role::Current).filter_map(|offer| offer.sku.as_ref())).is_none();
        let is_anothers = self.choice == Choice::Unlisted
            && backers
                .iter()
                .any(|offer| offer.url.as_ref().is_some_and(|url| url.contains("variant=")));
        let unsettled = match self.choice {
            Choice::Address | Choice::Page => false,
            Choice::Unlisted => !self.rendered,
            Choice::Absent => !is_products_own,
            Choice::Pending => true,
        };
        if (in_markup || on_page || is_anothers) && unsettled {
            Err(Objection::Variants)
        } else {
            Ok(())
        }
    }

    /// Markup that gives another price must have an innocent explanation.
    fn check_dissent(&self, shown: &Shown, backers: &[&Offer]) -> Result<(), Objection> {
        let strongest_backer = backers.iter().map(|offer| offer.source).min();
        for offer in self.offers(Role::Current).filter(|offer| !agrees(offer, shown)) {
            let is_outranked = strongest_backer.is_some_and(|backer| backer <= offer.source);
            let is_shown_as_former = self.headline.with_role(Role::Former).any(|former| {
                agrees(offer, former)
                    && self.headline.is_beside_lead(former)
                    && former.figure.certain() > shown.figure.certain()
            });
            let in_cents =
                shown.figure.certain().and_then(|price| price.checked_mul(Decimal::ONE_HUNDRED));
            let is_in_cents = shown.figure.certain().is_some_and(|price| price.scale() == 2)
                && in_cents.is_some_and(|cents| offer.figure.may_be(cents));
            if same_amount(offer.figure, shown.figure) && !is_outranked {
                return Err(Objection::CurrenciesDisagree);
            }
            if !is_outranked && !is_shown_as_former && !is_in_cents {
                return Err(Objection::MarkupDisagrees);
            }
        }
        let disowned = self.markup.offers.iter().find(|offer| {
            backers.is_empty()
                && agrees(offer, shown)
                && !matches!(offer.role, Role::Range | Role::PerUnit)
        });
        disowned.map_or(Ok(()), |_| Err(Objection::MarkupDisagrees))
    }

    fn by_markup(&self) -> Verdict<'c, 'o> {
        let offers: Vec<&Offer> = self.offers(Role::Current).collect();
        let Some(first) = offers.first() else { return self.without_markup() };
        if self.withholds_price {
            return Err(Objection::Withheld);
        }
        if self.offers(Role::Range).next().is_some() {
            return Err(Objection::Range);
        }
        if let Some(other) = offers.iter().find(|other| !same_amount(other.figure, first.figure)) {
            return Err(if is_sibling(first, other) {
                Objection::Variants
            } else {
                Objection::Rivals
            });
        }
        let currency = match only(offers.iter().filter_map(|offer| offer.currency)) {
            Some(code) => Currency { code, clue: None },
            None if offers.iter().any(|offer| offer.currency.is_some()) => {
                return Err(Objection::CurrenciesDisagree);
            }
            None => {
                let sign = self
                    .amounts
                    .iter()
                    .find(|shown| agrees(first, shown))
                    .and_then(|shown| shown.sign);
                self.locale.currency_of(sign).ok_or(Objection::CurrencyUnknown)?
            }
        };
        let digits = money::minor_digits(currency.code).into();
        let readings = offers.iter().filter_map(|offer| match offer.figure {
            Figure::Either { mark: '.', fractional, .. } if digits == 3 => Some(fractional),
            Figure::Either { mark, grouped, .. } => {
                (digits == 0 || (mark == ',' && digits == 2)).then_some(grouped)
            }
            Figure::Certain(price) => Some(price),
        });
        let mut price = readings.max_by_key(Decimal::scale).ok_or(Objection::Unreadable)?;
        if price.normalize().scale() > digits {
            return Err(Objection::Unreadable);
        }
        price.rescale(price.scale().min(digits));

        let shown = self.sighting_of(first)?;
        Ok(Finding { price, currency, shown, offers })
    }

    /// Where the page shows a price that only markup gives, unless it shows it as something else.
    fn sighting_of(&self, offer: &Offer) -> Result<Option<&'c Shown<'o>>, Objection> {
        let sighting =
            self.amounts.iter().find(|shown| shown.role == Role::Current && agrees(offer, shown));
        if sighting.is_some() || self.choice == Choice::Address {
            return Ok(sighting);
        }
        let near = &self.headline.near;
        let is_alone = |shown: &Shown| {
            near.iter().all(|other| {
                other.figure == shown.figure
                    || matches!(other.role, Role::Former | Role::Incidental)
            })
        };
        match near.iter().find(|shown| agrees(offer, shown)) {
            // Cloth is sold by the metre, and trade shops quote before tax.
            Some(shown)
                if matches!(shown.role, Role::PerUnit | Role::BeforeTax) && is_alone(shown) =>
            {
                Ok(Some(shown))
            }
            Some(shown) if shown.role == Role::Variant && is_alone(shown) => Ok(Some(shown)),
            Some(shown) if shown.role == Role::Variant => Err(Objection::Variants),
            Some(shown) => Err(Objection::ShownAs(shown.role)),
            None if near.iter().any(|shown| {
                !matches!(shown.role, Role::Instalment | Role::Former) && shown.called_a_price
            }) =>
            {
                Err(Objection::MarkupDisagrees)
            }
            None => Ok(None),
        }
    }

    fn without_markup(&self) -> Verdict<'c, 'o> {
        let near = &self.headline.near;
        let telling =
            near.iter().find(|shown| !matches!(shown.role, Role::Incidental | Role::Former));
        match telling {
            _ if self.offers(Role::Range).next().is_some() => Err(Objection::Range),
            Some(shown) if shown.role == Role::Variant => Err(Objection::Variants),
            Some(shown) => Err(Objection::ShownAs(shown.role)),
            None => Err(Objection::Nothing),
        }
    }
}

/// Whether two offers are entries in one list of variants or sellers.
fn is_sibling(one: &Offer, other: &Offer) -> bool {
    one.source == other.source && one.source != Source::OpenGraph && one.currency == other.currency
}

fn agrees(offer: &Offer, shown: &Shown) -> bool {
    let currency_fits = offer.currency.zip(shown.sign).is_none_or(|(code, sign)| sign.allows(code));
    currency_fits && same_amount(offer.figure, shown.figure)
}

/// Markup may keep the fractions of a cent that came from adding tax.
fn same_amount(markup: Figure, other: Figure) -> bool {
    match markup {
        Figure::Certain(amount) => {
            other.may_be(amount)
                || other.may_be(
                    amount.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero),
                )
        }
        Figure::Either { grouped, fractional, .. } => {
            other.may_be(grouped) || other.may_be(fractional)
        }
    }
}
