// Writes the rendered document out, without changing it.
/* global ancestry, childrenOf, conceals, isOutOfSight, ownText, pageBox */
/* exported renderedHtml, visibleText */

const VOID_TAGS = new Set('area base br col embed hr img input link meta source track wbr'.split(' '));
const RAW_TEXT_TAGS = new Set(['script', 'style']);
/** A parser reads what is in these as text, so markup in them would not come back as it was. */
const EMPTIED_TAGS = new Set(['noscript', 'iframe', 'noembed', 'noframes']);
/** These are never drawn, so to mark them as hidden would say nothing. */
const METADATA_TAGS = new Set('head title meta link base script style template'.split(' '));
const PLAINLY_DRAWN = { opacityProperty: true, visibilityProperty: true };
const DIGIT = /\p{Nd}/u;
const TRANSPARENT = /^rgba\(.*, 0\)$/;
const MAX_AMOUNT_CHARS = 16;
/** Text that has a sign beside a digit, or cents. */
const DRAWN_AMOUNT = /\p{Sc}\s?\p{Nd}|\p{Nd}\s?\p{Sc}|\p{Nd}[.,．，٫]\p{Nd}{2}/u;
const DRAWN_NUMBER = /^(\p{Sc}\s?)?\p{Nd}[\p{Nd}.,．，٫]*\s?(\p{Sc}|\*|[A-Z]{3})?$/u;
const STARTS_WITH_FRACTION = /^[.,．，٫]\p{Nd}/u;
const STARTS_WITH_CENTS = /^\p{Nd}{2}(?![\p{Nd}%]|[.,．，٫]\p{Nd})/u;
const SAFE_TAG = /^(?!xmp$|plaintext$)[a-z][^\s"'<>/=]*$/;
const SAFE_NAME = /^[^\s"'<>/=]+$/;
/** @type {Record<string, string>} */
const ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

/** @param {string} character */
function escapeOf(character) {
  return ESCAPES[character];
}

/**
 * The children of an element, with each text as a string.
 * @param {Element} element @returns {(Element | string)[]}
 */
function partsOf(element) {
  // Most elements hold only text, which is quicker to read without touching its nodes.
  if (element.firstElementChild === null && !element.shadowRoot && !(element instanceof HTMLSlotElement)) {
    return [element.textContent ?? ''];
  }
  const parts = [];
  for (const child of childrenOf(element)) {
    if (child instanceof Text) parts.push(child.data);
    else if (child instanceof Element) parts.push(child);
  }
  return parts;
}

/** @param {string} text @param {RegExp} special */
function escaped(text, special) {
  return text.replace(special, escapeOf);
}

/**
 * How an element is drawn, or null if neither it nor anything in it is.
 * @param {Element} element
 */
function appearanceOf(element) {
  const style = getComputedStyle(element);
  // This is asked of every element, so the usual case takes the fewest calls into the browser.
  const box = element.checkVisibility(PLAINLY_DRAWN) ? element.getBoundingClientRect() : null;
  if (box ? isOutOfSight(element, style, box) : conceals(element, style)) return null;
  const children = partsOf(element);
  let text = '';
  for (const child of children) if (typeof child === 'string') text += child;
  const hasText = text.trim() !== '';

  const visible = box !== null || style.visibility === 'visible';
  if (!visible && !hasVisibleChild(element)) return null;
  const unseen = hasText && (style.fontSize === '0px' || (DIGIT.test(text) && hasNoColour(element)));
  if (unseen && element.childElementCount === 0) return null;
  const folded = element.localName === 'details' && !element.hasAttribute('open');
  return { style, box, children, text, drawsText: visible && !unseen && !folded };
}

/**
 * A placeholder's amount is often transparent. So is text that a gradient, an outline or a shadow draws.
 * @param {Element} element
 */
function hasNoColour(element) {
  const style = getComputedStyle(element);
  return TRANSPARENT.test(style.color) && style.webkitTextFillColor === style.color
    && style.webkitTextStrokeWidth === '0px' && style.textShadow === 'none'
    && !ancestry(element).some((it) => getComputedStyle(it).backgroundClip.includes('text'));
}

/** @param {Element} element @returns {boolean} */
function hasVisibleChild(element) {
  return childrenOf(element).some((child) => child instanceof Element
    && (getComputedStyle(child).visibility === 'visible' || hasVisibleChild(child)));
}

/**
 * @param {Element} element @param {string} tag
 * @param {{ style: CSSStyleDeclaration, box: DOMRect | null, text: string }} look
 * @param {DOMPoint} scroll
 */
function marksOf(element, tag, { style, box, text }, scroll) {
  const struck = style.textDecorationLine.includes('line-through') ? ' data-cf-struck=""' : '';
  const isLandmark = tag === 'h1' || tag === 'button' || element.getAttribute('role') === 'button'
    || (tag === 'input' && element.matches('[type=submit]'));
  if (!isLandmark && !DIGIT.test(text)) return struck;
  const { x, y, width, height } = box ?? pageBox(element);
  const [left, top] = box ? [x + scroll.x, y + scroll.y] : [x, y];
  const numbers = [left, top, width, height, parseFloat(style.fontSize)];
  return `${struck} data-cf-box="${numbers.map(Math.round).join()}"`;
}

/**
 * The HTML for an amount, or its cents, that a style sheet draws on a short number or an empty element.
 * @param {Element} element @param {string} text @param {'::before' | '::after'} side
 */
function drawnAmount(element, text, side) {
  const isEmpty = text === '' && element.firstElementChild === null;
  if (!isEmpty && !(DIGIT.test(text) && text.trim().length <= MAX_AMOUNT_CHARS)) return '';
  const style = getComputedStyle(element, side);
  const drawn = /^"([^"]*\p{Nd}[^"]*)"/u.exec(style.content)?.[1].trim();
  if (!drawn || !isLegible(element, style)) return '';
  const html = escaped(drawn, /[&<>]/g);
  const isAfterNumber = side === '::after' || isEmpty;
  if (STARTS_WITH_FRACTION.test(isAfterNumber ? drawn : text)) return html;
  if (!standsApart(element, style, isEmpty)) {
    const isNumber = DRAWN_NUMBER.test(drawn);
    const isRaised = style.verticalAlign !== 'baseline';
    const followsInLine = isAfterNumber && isInFlow(style) && (!isEmpty || isInFlow(getComputedStyle(element)));
    if (followsInLine && STARTS_WITH_CENTS.test(drawn) && (isNumber || isRaised)) return `<sup>${html}</sup>`;
    // One digit is a footnote if it is raised, and an icon unless it touches the number.
    const touchesDigit = DIGIT.test(text.trim().at(side === '::after' ? -1 : 0) ?? '');
    const isSymbol = drawn.length === 1 && (isRaised || !touchesDigit);
    // The reader does not join these digits to a number beside them, and doubts that number.
    if (isNumber && !isSymbol && (isAfterNumber || touchesDigit)) return `<span data-cf-drawn="">${html}</span>`;
  }
  if (!DRAWN_AMOUNT.test(drawn)) return '';
  return isEmpty ? html : `<br>${html}<br>`;
}

/** @param {Element} element @param {CSSStyleDeclaration} style */
function isLegible(element, style) {
  // A gradient may draw transparent text. If the element is as transparent, that has been looked at.
  const isTransparent = TRANSPARENT.test(style.color) && !style.backgroundClip.includes('text')
    && style.color !== getComputedStyle(element).color;
  return style.display !== 'none' && style.visibility === 'visible' && style.opacity !== '0'
    && style.fontSize !== '0px' && !isTransparent && !style.textDecorationLine.includes('line-through');
}

/**
 * Whether drawn text has a line of its own, or a wide gap before it.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} isEmpty
 */
function standsApart(element, style, isEmpty) {
  const own = getComputedStyle(element);
  const gapOf = (/** @type {CSSStyleDeclaration} */ it) => parseFloat(it.marginLeft) + parseFloat(it.paddingLeft);
  const beside = getComputedStyle(isEmpty ? element.parentElement ?? element : element);
  if (gapOf(style) + (isEmpty ? gapOf(own) : 0) > parseFloat(beside.fontSize)) return true;
  // Floating, being positioned and being in a flex box all make it a block too.
  return !isEmpty && style.display === 'block' && isInFlow(style) && !/flex|grid/.test(own.display);
}

/** @param {CSSStyleDeclaration} style */
function isInFlow(style) {
  return style.float === 'none' && style.position !== 'absolute' && style.position !== 'fixed';
}

/** @param {Element} element */
function attributesOf(element) {
  // A script that picks a variant changes these properties, and not the attributes.
  const isChoice = element instanceof HTMLOptionElement || element instanceof HTMLInputElement;
  let text = '';
  if (element instanceof HTMLOptionElement && element.selected) text = ' selected=""';
  if (element instanceof HTMLInputElement && element.checked) text = ' checked=""';
  if (!element.hasAttributes()) return text;
  for (const name of element.getAttributeNames()) {
    if (!SAFE_NAME.test(name) || name.toLowerCase().startsWith('data-cf-')) continue;
    if (isChoice && (name === 'selected' || name === 'checked')) continue;
    text += ` ${name}="${escaped(element.getAttribute(name) ?? '', /[&<>"]/g)}"`;
  }
  return text;
}

/** @param {number} limit @returns {string | null} null if it is longer than `limit` */
function renderedHtml(limit) {
  const root = document.documentElement;
  const scroll = new DOMPoint(scrollX, scrollY);
  let html = '<!DOCTYPE html>';

  /** @param {Element} element @param {boolean} drawn */
  const write = (element, drawn) => {
    const name = element.localName.toLowerCase();
    const tag = SAFE_TAG.test(name) ? name : 'div';
    const drawable = drawn && !METADATA_TAGS.has(tag);
    const look = drawable ? appearanceOf(element) : null;
    html += `<${tag}${element === root ? ' data-cf-rendered=""' : ''}`;
    if (look) html += marksOf(element, tag, look, scroll);
    else if (drawable) html += ' data-cf-hidden=""';
    html += `${attributesOf(element)}>`;
    if (VOID_TAGS.has(tag)) return;

    if (RAW_TEXT_TAGS.has(tag) && element instanceof HTMLElement && !element.closest('svg, math')) {
      // Both replacements mean the same in JSON, and keep the text from ending its element.
      html += ownText(element).replace(/<\/(?=script|style)/gi, '<\\/').replaceAll('<!--', '\\u003c!--');
    } else if (!EMPTIED_TAGS.has(tag)) {
      // Unseen text beside seen elements has no element of its own to mark, so it is left out.
      const keepsText = look?.drawsText ?? true;
      if (look?.drawsText) html += drawnAmount(element, look.text, '::before');
      for (const child of look?.children ?? partsOf(element)) {
        if (html.length > limit) return;
        if (typeof child !== 'string') write(child, look !== null);
        else if (keepsText) html += escaped(child, /[&<>]/g);
      }
      if (look?.drawsText) html += drawnAmount(element, look.text, '::after');
    }
    html += `</${tag}>`;
  };

  if (root) write(root, true);
  return html.length > limit ? null : html.toWellFormed();
}

/** Unlike `innerText`, this enters shadow roots and knows every way of hiding. @param {number} limit */
function visibleText(limit) {
  let text = '';

  /** @param {Element} element */
  const write = (element) => {
    const drawable = !METADATA_TAGS.has(element.localName) && !EMPTIED_TAGS.has(element.localName);
    const look = drawable && appearanceOf(element);
    if (!look) return;
    const { style, children, drawsText } = look;
    const inline = /^(inline|contents|ruby)/.test(style.display) && element.localName !== 'br';
    const gap = inline ? '' : style.display === 'table-cell' ? ' ' : '\n';
    text += gap;
    for (const child of children) {
      if (typeof child !== 'string') write(child);
      else if (drawsText) {
        text += style.whiteSpace.startsWith('pre') ? child : child.replace(/[ \t\r\n]+/g, ' ');
      }
    }
    text += gap;
  };

  if (document.documentElement) write(document.documentElement);
  if (text.length > limit) return null;
  const lines = text.split('\n').map((line) => line.replace(/ +/g, ' ').trim());
  return lines.filter(Boolean).join('\n').toWellFormed();
}
