// Where the page's own product is, and which elements belong to something else.
/* global ancestry, elementOf, isShown, ownText, pageBox, queryDeep, reveal */
/* exported hasBusyPrice, hasPrice, isEnabled, nearestMatches, rank, revealPrice */

const CURRENCY_WORDS = [
  'USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|BGN|TRY|CAD|AUD|NZD|JPY|CNY|INR|PKR|AED|SAR|BRL|MXN|ZAR',
  'TL|Rs|Rp|RM|Fr|[Kk]r|zł|Kč|Ft|[Ll]ei|лв|грн|руб',
].join('|');
const CURRENCY = String.raw`(?:[\p{Sc}円元원]|(?<!\p{L})(?:${CURRENCY_WORDS})(?!\p{L})\.?)`;
const AMOUNT = String.raw`\d[\d.,]{0,15}`;
const PRICE = new RegExp(
  String.raw`${CURRENCY}\s*${AMOUNT}|${AMOUNT}[-–\s]*${CURRENCY}|${AMOUNT}[,.:][-–](?!\d)`,
  'gu',
);
const NOT_THE_PRICE = /deliver|shipping|order|versand|livraison|env[ií]o|spedizion|verzend|dostaw|frete/i;
const MAX_WORDS_BY_PRICE = 2;
const MAX_PRICE_CHARS = 80;

const FURNITURE = 'header, nav, footer, [role=banner], [role=navigation], [role=contentinfo]';
const SUGGESTION_MARK = /related|recommend|up-?sell|cross-?sell|similar|also-(like|bought)|recently-?viewed/i;
const SUGGESTION_TITLE = new RegExp([
  'related', 'recommend', 'similar', 'also (like|bought|viewed)', 'recently viewed', 'bought together',
  'ähnliche', 'kauften auch', 'auch gefallen', 'empfehlungen', 'aimerez', 'similaires', 'relacionados',
  'te puede', 'correlati', 'simili', 'gerelateerde', 'vergelijkbare', 'podobne', 'liknande',
].join('|'), 'i');
const HEADINGS = 'h2, h3, h4, h5, [role=heading]';

/** @param {Element} element */
function isContent(element) {
  return element.closest('main, article') !== null || element.closest(FURNITURE) === null;
}

/** A logo is often an `h1` too, so one outside the site's header is preferred. */
function mainHeading() {
  const shown = queryDeep('h1').filter(isShown);
  return shown.find(isContent) ?? shown.at(0);
}

/** @param {Element} element @param {Element | undefined} heading */
function distance(element, heading) {
  if (!heading) return 0;
  const [one, other] = [pageBox(element), pageBox(heading)];
  return Math.hypot(
    Math.max(0, one.left - other.right, other.left - one.right),
    Math.max(0, one.top - other.bottom, other.top - one.bottom),
  );
}

/** Whether an element holds a title or a picture that leads elsewhere. @param {Element} element */
function advertises(element) {
  return linksAway(element).some((it) => it.closest(HEADINGS) || it.querySelector(`img, ${HEADINGS}`));
}

/** @param {Element} element */
function linksAway(element) {
  const links = [...element.querySelectorAll('a')];
  if (element instanceof HTMLAnchorElement) links.push(element);
  return links.filter((link) => link.origin === location.origin && link.pathname !== location.pathname);
}

/** @param {Element} element */
function isCard(element) {
  if (element.matches('[itemtype$="/Product"]')) return linksAway(element).length > 0;
  const classes = element.getAttribute('class') ?? '';
  const twinned = [element.previousElementSibling, element.nextElementSibling].some((it) =>
    it?.localName === element.localName && (it.getAttribute('class') ?? '') === classes
    && (it.querySelector('button') === null) === (element.querySelector('button') === null)
    && linksAway(it).length > 0);
  if (twinned) return linksAway(element).length > 0;
  return (element.matches('li, article') || /card|tile|teaser/i.test(classes)) && advertises(element);
}

/** @param {Element} element */
function isSuggestions(element) {
  const marks = ['id', 'class', 'aria-label'].map((name) => element.getAttribute(name)).join(' ');
  const title = element.firstElementChild;
  return SUGGESTION_MARK.test(`${element.localName} ${marks}`)
    || Boolean(title?.matches(HEADINGS) && SUGGESTION_TITLE.test(title.textContent ?? ''));
}

/** @param {Element} element @param {Element | undefined} heading */
function isAside(element, heading) {
  const shared = new Set(ancestry(heading ?? document.body));
  return ancestry(element).some((it) => !shared.has(it)
    && (it.matches(FURNITURE) || isSuggestions(it) || isCard(it)));
}

/** @param {Element} element */
function isEnabled(element) {
  return !element.matches(':disabled') && !ancestry(element).some((it) =>
    it.matches('[aria-disabled="true" i], button:disabled, [inert]'));
}

/** While a dialog is open, a whole page may ignore them, which says nothing of one button. @param {Element} element */
function ignoresClicks(element) {
  const ignores = (/** @type {Element | null} */ it) => it !== null && getComputedStyle(it).pointerEvents === 'none';
  return element.matches('a, button, [role=button]') && ignores(element) && !ignores(element.parentElement);
}

/** @param {string} selector @param {number} limit */
function nearestMatches(selector, limit) {
  const heading = mainHeading();
  return queryDeep(selector).filter(isShown)
    .map((element) => ({ element, away: distance(element, heading) }))
    .sort((one, other) => one.away - other.away)
    .slice(0, limit).map(({ element }) => element);
}

/**
 * Keeps the visible nodes that match best, and orders them.
 * @param {boolean[]} exact @param {...Node} nodes
 */
function rank(exact, ...nodes) {
  const heading = mainHeading();
  const elements = new Set(nodes);
  const shown = nodes.flatMap((node, index) => {
    const element = elementOf(node);
    const repeatsItsControl = node !== element && ancestry(element).some((it) => elements.has(it));
    if (!element || repeatsItsControl || !isShown(element)) return [];
    const [aside, away] = [isAside(element, heading), distance(element, heading)];
    return [{ index, enabled: isEnabled(element) && !ignoresClicks(element), aside, away }];
  });
  // An exact match on another product's card must not push out the main product's own button.
  const bettered = (/** @type {boolean} */ aside) =>
    shown.some((it) => exact[it.index] && (aside || !it.aside));
  return shown.filter((it) => exact[it.index] || !bettered(it.aside))
    .sort((one, other) => one.away - other.away);
}

/** An empty basket's "0.00" is not a price. @param {string} text */
function readsAsPrice(text) {
  return [...text.matchAll(PRICE)].some((match) => /[1-9]/.test(match[0]));
}

/** @param {Node} root @returns {Generator<Element>} */
function* shownPrices(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node instanceof Element && node.shadowRoot) yield* shownPrices(node.shadowRoot);
    if (!(node instanceof Text) || !/\d/.test(node.data)) continue;
    const chain = ancestry(elementOf(node), 3);
    // The sign and the digits are often in neighbouring elements.
    const priced = readsAsPrice(node.data) || chain.some((element) => {
      const text = element.childElementCount > 6 ? '' : (element.textContent ?? '').trim();
      return text.length <= MAX_PRICE_CHARS && readsAsPrice(text);
    });
    if (priced && chain.length > 0 && isShown(chain[0])) yield chain[0];
  }
}

/**
 * Whether an amount is displayed as a price, and not in a remark such as "Free delivery over $50".
 * @param {Element} element
 */
function standsAsPrice(element) {
  const holders = ancestry(element, 4);
  const line = holders.find((it) => !getComputedStyle(it).display.startsWith('inline')) ?? element;
  const text = (line.childElementCount > 6 ? element.textContent : line.textContent) ?? '';
  const isNamed = holders.some((it) => /price/i.test(`${it.getAttribute('class')} ${it.id}`));
  const words = text.replace(PRICE, '').match(/\p{L}{2,}/gu) ?? [];
  // A placeholder of 0.00 is no price, whatever amount stands near it.
  return /[1-9]/.test(text) && !NOT_THE_PRICE.test(text.split(PRICE)[0])
    && (isNamed || words.length <= MAX_WORDS_BY_PRICE);
}

/** Markup does not count, since it is only a claim until the page shows the price. */
function firstPrice() {
  const heading = mainHeading();
  for (const price of shownPrices(document)) {
    if (isContent(price) && standsAsPrice(price) && !isAside(price, heading)) return price;
  }
  return null;
}

/** @param {Element | null} element */
function isBusy(element) {
  return ancestry(element).some((it) => it.matches('[aria-busy="true" i]'));
}

function hasPrice() {
  const price = firstPrice();
  return price !== null && !isBusy(price);
}

function hasBusyPrice() {
  return isBusy(firstPrice());
}

function revealPrice() {
  const heading = mainHeading();
  let best = { score: 0, element: /** @type {Element | null} */ (null) };
  for (const element of shownPrices(document)) {
    const lines = ancestry(element).map((it) => getComputedStyle(it).textDecorationLine);
    if (lines.join().includes('line-through')) continue;
    const size = parseFloat(getComputedStyle(element).fontSize);
    const prose = ownText(element).trim().length > MAX_PRICE_CHARS / 4;
    let score = size ** 2 / (600 + distance(element, heading)) / (prose ? 4 : 1);
    if (score > best.score && isAside(element, heading)) score /= 100;
    if (score > best.score) best = { score, element };
  }
  if (best.element) reveal(best.element);
}
