//! Seeded changes to verified pages: what must be handed over, and what must change nothing.

use fastrand::Rng;

use super::mutation::Mutation;
use super::{BUY, Page, page, product};

const SEEDS: u64 = 40;

fn verified_pages() -> Vec<Page> {
    let blocks = [
        "<p class=price>€24.00</p>",
        "<div class=prices><s>€30.00</s> <b class=price>€24.00</b> <small>incl. VAT</small></div>",
        "<p>Price: <b>€24.00</b></p><p>In stock</p>",
        "<div><span class=price><i>€</i><b>24</b><sup>00</sup></span></div><p>Free delivery</p>",
        "<p><span class=price>24,00 €</span> plus shipping</p><p>Save 20%</p>",
        "<table><tr><td>Our price<td>€24.00<tr><td>Shipping<td>€5.00</table>",
    ];
    let card = format!("<div><h1>Tern Lantern</h1></div><aside><p>€24.00</p>{BUY}</aside>");
    let plain = blocks.into_iter().map(product).chain([page(&card)]);
    plain.flat_map(|page| [page.clone().marked_up("24.00 EUR"), page]).collect()
}

#[track_caller]
fn holds_for_every_seed(mutation: Mutation, seeds: u64) {
    for (number, page) in (0..).zip(verified_pages()) {
        let before = page.costs("24.00 EUR");
        for seed in number * seeds..(number + 1) * seeds {
            let html = mutation.apply(&page.html(), &before, &mut Rng::with_seed(seed)).unwrap();
            let after = page.read_as(&html);
            assert!(mutation.is_handled(&before, &after), "{html}\n{}", after.evidence_note);
        }
    }
}

#[test]
fn each_change_to_the_product_is_handed_over() {
    for mutation in Mutation::ALL.into_iter().filter(|it| *it != Mutation::FarAmounts) {
        holds_for_every_seed(mutation, SEEDS);
    }
}

#[test]
fn amounts_far_from_the_block_change_nothing() {
    holds_for_every_seed(Mutation::FarAmounts, SEEDS / 8);
}
