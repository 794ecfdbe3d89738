//! The product's own part of a page, cut down to what a person needs in order to check its price.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::dom::Dom;
use super::lesson::{Lesson, Lessons, Price};
use super::page::{Page, Source};
use super::region::Region;
use super::verdict::PriceEvidence;
use super::visible::Shown;
use super::{Candidate, Role};

/// About as many lines as fit a laptop's screen.
const MAX_LINES: usize = 14;
const MAX_OTHERS: usize = 60;
// Sizes are in bytes of visible text.
const MAX_LINE_BYTES: usize = 160;
const AROUND_AMOUNT_BYTES: usize = 45;

/// The lines of a page that say what its product costs.
#[derive(Debug, Default, Serialize)]
pub struct Excerpt {
    pub lines: Vec<Line>,
    /// What markup gives, which a shopper does not see.
    pub marked_up: Vec<Candidate>,
    /// The amounts that the lines leave out, the likeliest first.
    pub others: Vec<Candidate>,
    /// A CSS selector for the price, or else for the likeliest amount or the title.
    pub focus: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    kind: LineKind,
    /// Whether lines are left out above it.
    follows_gap: bool,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum LineKind {
    Title,
    Button,
    Text,
}

/// Some words, or one amount.
#[derive(Debug, Default, Serialize)]
pub struct Piece {
    text: String,
    pub amount: Option<Candidate>,
    struck: bool,
    /// Whether it is the price that was read.
    is_price: bool,
}

/// An empty one if the page cannot be read.
pub fn excerpt(source: Source, lessons: &[Lesson]) -> Excerpt {
    source.examine(|page| of_page(page, Lessons(lessons))).unwrap_or_default()
}

fn of_page(page: &Page, lessons: Lessons) -> Excerpt {
    let evidence = &page.evidence;
    let regions = &evidence.regions;
    let price = match page.price(lessons, &mut Vec::new()) {
        Ok(Price::Shown(found)) => Some(found.shown),
        _ => None,
    };
    let amounts = by_likelihood(evidence, price);
    let chosen = choose_lines(evidence, &amounts);
    let mut lines = Vec::new();
    let mut end_of_last = None;
    for (&start, &end) in &chosen {
        let is_on = |span: Option<Range<usize>>| {
            span.is_some_and(|span| !span.is_empty() && span.start < end && start < span.end)
        };
        let pieces = pieces(evidence, lessons, start..end, price);
        let kind = if is_on(regions.title.map(|title| title.span())) {
            LineKind::Title
        } else if is_on(regions.buy_button.map(|it| it.span())) && pieces.len() == 1 {
            LineKind::Button
        } else {
            LineKind::Text
        };
        let follows_gap = end_of_last.is_some_and(|last: usize| last + 1 < start);
        lines.push(Line { kind, follows_gap, pieces });
        end_of_last = Some(end);
    }
    let mut marked_up: Vec<Candidate> = Vec::new();
    for offer in evidence.markup.offers.iter().map(|offer| offer.candidate()) {
        if marked_up.len() < MAX_OTHERS && marked_up.iter().all(|known| known.text != offer.text) {
            let basis = super::details::basis_of_marked_up(offer.price, evidence);
            marked_up.push(Candidate { basis, ..offer });
        }
    }
    let others = left_out(evidence, &amounts, &chosen).into_iter();
    let focus = amounts.first().map(|shown| shown.element).or(regions.title);
    Excerpt {
        lines,
        marked_up,
        others: others.map(|shown| evidence.candidate(shown, lessons)).collect(),
        focus: focus.map(|element| element.css_path()),
    }
}

/// The product's amounts. One that is said again is left out, unless that is beside the price.
fn by_likelihood<'c, 'd>(
    evidence: &PriceEvidence<'c, 'd>,
    price: Option<&Shown>,
) -> Vec<&'c Shown<'d>> {
    let PriceEvidence { area, regions, .. } = evidence;
    let is_near = |shown: &Shown| area.near.iter().any(|near| near.span == shown.span);
    let is_marked_up = |shown: &Shown| !evidence.confirming(shown).is_empty();
    let all = evidence.amounts.iter();
    let mut amounts: Vec<_> =
        all.filter(|it| it.region == Region::Own || is_marked_up(it)).collect();
    amounts.sort_by_cached_key(|shown| {
        let is = |other: Option<&Shown>| other.is_some_and(|other| other.span == shown.span);
        (
            !is(price),
            !is(area.main.as_ref()),
            shown.region != Region::Own,
            !is_marked_up(shown),
            !is_near(shown),
            !may_be_price(shown),
            !shown.is_presented(),
            shown.span.start.abs_diff(regions.title_span().end),
        )
    });
    let (mut first, mut repeats) = (Vec::<&Shown>::new(), Vec::new());
    for shown in amounts {
        match first.iter().any(|other| other.is_same_money(shown)) {
            true => repeats.extend(is_near(shown).then_some(shown)),
            false => first.push(shown),
        }
    }
    [first, repeats].concat()
}

/// Each amount once. Those outside the product's own part follow, because the reader may have
/// drawn that part wrongly.
fn left_out<'c, 'd>(
    evidence: &PriceEvidence<'c, 'd>,
    own: &[&'c Shown<'d>],
    lines: &BTreeMap<usize, usize>,
) -> Vec<&'c Shown<'d>> {
    let is_on_a_line = |shown: &Shown| {
        lines.range(..=shown.span.start).next_back().is_some_and(|(_, end)| *end >= shown.span.end)
    };
    let title = evidence.regions.title_span();
    let mut outside: Vec<_> =
        evidence.amounts.iter().filter(|it| it.region != Region::Own).collect();
    outside.sort_by_key(|shown| shown.span.start.abs_diff(title.end));
    let mut known: Vec<&Shown> = evidence.amounts.iter().filter(|it| is_on_a_line(it)).collect();
    let on_lines = known.len();
    let (likely, unlikely): (Vec<_>, Vec<_>) =
        own.iter().copied().chain(outside).partition(|shown| may_be_price(shown));
    for shown in likely.into_iter().chain(unlikely) {
        if known.len() < on_lines + MAX_OTHERS && known.iter().all(|it| !it.is_same_money(shown)) {
            known.push(shown);
        }
    }
    known.split_off(on_lines)
}

fn may_be_price(shown: &Shown) -> bool {
    matches!(shown.role, Role::Current | Role::Range | Role::BeforeTax)
}

/// The start and end of each line to show: the title, the likeliest amount with the lines around
/// it, the buy button, the other amounts, and then more of what stands around each.
fn choose_lines(evidence: &PriceEvidence, amounts: &[&Shown]) -> BTreeMap<usize, usize> {
    let PriceEvidence { dom, regions, area, .. } = evidence;
    let start_of = |span: Range<usize>| {
        let text = &dom.text()[span.clone()];
        (!text.trim().is_empty()).then(|| span.end - text.trim_start().len()).map(|at| at..at)
    };
    let title = regions.title.and_then(|title| start_of(title.span()));
    let button = regions.buy_button.and_then(|button| start_of(button.span()));
    let is_close = |shown: &&&Shown| {
        area.near.is_empty()
            || area.near.iter().any(|near| near.span == shown.span)
            || !evidence.confirming(shown).is_empty()
    };
    let close: Vec<_> = amounts.iter().filter(is_close).map(|it| it.span.clone()).collect();
    let best = amounts.first().map(|shown| shown.span.clone());
    let anchor = best.clone().or(title.clone()).unwrap_or(1..1);
    let around = |span: &Range<usize>, distance| {
        [-1, 1].into_iter().filter_map(move |side| line_from(dom, span, side * distance)).collect()
    };
    let own = |lines: Vec<Range<usize>>| {
        lines.into_iter().filter(|line| regions.of(dom.element_at(line.start)) == Region::Own)
    };
    let first = title.iter().chain(&best).cloned().chain(own(around(&anchor, 1))).chain(button);
    let beside_others = close.iter().flat_map(|span| own(around(span, 1)));
    let further = (2..MAX_LINES as isize).flat_map(|distance| own(around(&anchor, distance)));
    let wanted = first.chain(close.iter().take(MAX_LINES).cloned()).chain(beside_others);

    let mut chosen = BTreeMap::new();
    for span in wanted.chain(further) {
        let line = part_of_line(evidence, &span);
        let before = chosen.range(..line.end).next_back();
        let overlaps = before.is_some_and(|(_, end)| *end > line.start);
        if chosen.len() < MAX_LINES && !overlaps && !line.is_empty() {
            chosen.insert(line.start, line.end);
        }
    }
    chosen
}

/// The start of the line that is `distance` lines below that of `span`.
fn line_from(dom: &Dom, span: &Range<usize>, distance: isize) -> Option<Range<usize>> {
    let mut line =
        dom.lines_at(&(span.start.min(dom.text().len())..span.end.min(dom.text().len())));
    for _ in 0..distance.unsigned_abs() {
        let at = if distance < 0 { line.start.checked_sub(1)? } else { line.end + 1 };
        dom.text().get(at..).filter(|rest| !rest.is_empty())?;
        line = dom.lines_at(&(at..at));
    }
    Some(line.start..line.start)
}

/// The line of `span`, or of a long one the part around `span`, with no amount cut in two.
fn part_of_line(evidence: &PriceEvidence, span: &Range<usize>) -> Range<usize> {
    let (text, line) = (evidence.dom.text(), evidence.dom.lines_at(span));
    if line.len() <= MAX_LINE_BYTES {
        return line;
    }
    let start = text.ceil_char_boundary(span.start.saturating_sub(AROUND_AMOUNT_BYTES));
    let start = start.max(line.start);
    let end = text.floor_char_boundary(start + MAX_LINE_BYTES / 2 + span.len()).min(line.end);
    let cut = evidence.amounts.iter().filter(|it| it.span.start < end && start < it.span.end);
    cut.fold(start..end, |part, it| part.start.min(it.span.start)..part.end.max(it.span.end))
}

fn pieces(
    evidence: &PriceEvidence,
    lessons: Lessons,
    part: Range<usize>,
    price: Option<&Shown>,
) -> Vec<Piece> {
    let (text, line) = (evidence.dom.text(), evidence.dom.lines_at(&part));
    let words = |text: &str| Piece { text: text.replace('\n', " "), ..Piece::default() };
    let mut pieces = Vec::new();
    pieces.extend((line.start < part.start).then(|| words("…")));
    let mut done = part.start;
    for shown in evidence.amounts.iter().filter(|it| it.span.end <= part.end) {
        if shown.span.start < done {
            continue;
        }
        pieces.extend((done < shown.span.start).then(|| words(&text[done..shown.span.start])));
        pieces.push(Piece {
            amount: Some(evidence.candidate(shown, lessons)),
            struck: shown.element.is_struck(),
            is_price: price.is_some_and(|price| price.span == shown.span),
            ..words(shown.text)
        });
        done = shown.span.end;
    }
    pieces.extend((done < part.end).then(|| words(&text[done..part.end])));
    pieces.extend((part.end < line.end).then(|| words("…")));
    pieces
}
