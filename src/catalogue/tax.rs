//! Whether the user's prices and costs include tax.

use rust_decimal::{Decimal, RoundingStrategy};

use super::Amount;
use super::columns::Columns;
use crate::product::{TaxBasis, tax_basis_in};
use crate::task::{CatalogueSpec, ColumnRole};

pub(super) struct TaxBases {
    pub of_prices: TaxBasis,
    of_costs: TaxBasis,
    rate: Option<Decimal>,
}

impl TaxBases {
    /// A heading must not contradict the task.
    pub fn of(spec: &CatalogueSpec, columns: &Columns) -> Result<Self, String> {
        let heading = |role| columns.heading(role).unwrap_or_default();
        let prices = heading(ColumnRole::OurPrice);
        let of_prices = match (tax_basis_in(prices), spec.tax) {
            (Some(said), Some(given)) if said != given => {
                return Err(format!(
                    "has the heading {prices:?}, and the variable `tax` is `{given}`"
                ));
            }
            (said, given) => said.or(given).unwrap_or(TaxBasis::Included),
        };
        let assumed = if spec.tax_rate.is_some() { TaxBasis::Excluded } else { of_prices };
        let of_costs = tax_basis_in(heading(ColumnRole::Cost)).unwrap_or(assumed);
        Ok(Self { of_prices, of_costs, rate: spec.tax_rate })
    }

    /// A cost on the basis of the prices, rounded up so that no margin is overstated. Its cell
    /// may give a `basis` of its own.
    pub fn comparable(
        &self,
        Amount(cost): Amount,
        basis: Option<TaxBasis>,
    ) -> Result<Amount, String> {
        if basis.unwrap_or(self.of_costs) == self.of_prices {
            return Ok(Amount(cost));
        }
        let rate = self.rate.ok_or(
            "the cost is on another tax basis than the price; give the variable `tax_rate`",
        )?;
        let factor = Decimal::ONE + rate / Decimal::ONE_HUNDRED;
        let converted = match self.of_prices {
            TaxBasis::Included => cost.checked_mul(factor),
            TaxBasis::Excluded => cost.checked_div(factor),
        };
        let converted = converted.ok_or("the cost is too large")?;
        Ok(Amount(converted.round_dp_with_strategy(2, RoundingStrategy::AwayFromZero)))
    }
}
