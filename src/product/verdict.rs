//! Weighs the markup against the visible text, and finds a price or a reason to doubt.

use rust_decimal::Decimal;

use super::Role;
use super::agreement::{agrees, is_in_cents, is_sibling, lacks_tax, same_amount};
use super::locale::{Currency, Locale, only};
use super::markup::{Markup, Offer};
use super::region::Regions;
use super::variants::Choice;
use super::visible::{Headline, Shown};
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
            Some(lead) if lead.role != Role::Range && !awaits_script => self.by_sight(lead),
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

    /// Markup that gives another price must be outranked, or have an evident fault.
    fn check_dissent(&self, shown: &Shown, backers: &[&Offer]) -> Result<(), Objection> {
        let strongest_backer = backers.iter().map(|offer| offer.source).min();
        let is_outranked =
            |offer: &Offer| strongest_backer.is_some_and(|backer| backer <= offer.source);
        for offer in
            self.offers(Role::Current).filter(|offer| !agrees(offer, shown) && !is_outranked(offer))
        {
            if same_amount(offer.figure, shown.figure) {
                return Err(Objection::CurrenciesDisagree);
            }
            if !self.is_former_price(offer, shown)
                && !is_in_cents(offer, shown)
                && !lacks_tax(offer, shown)
            {
                return Err(Objection::MarkupDisagrees);
            }
        }
        let is_disowned = backers.is_empty()
            && self.markup.offers.iter().any(|offer| {
                agrees(offer, shown) && !matches!(offer.role, Role::Range | Role::PerUnit)
            });
        if is_disowned { Err(Objection::MarkupDisagrees) } else { Ok(()) }
    }

    fn is_former_price(&self, offer: &Offer, shown: &Shown) -> bool {
        self.headline.with_role(Role::Former).any(|former| {
            agrees(offer, former)
                && self.headline.is_beside_lead(former)
                && former.figure.certain() > shown.figure.certain()
        })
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
