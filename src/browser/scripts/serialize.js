// Writes the rendered document out, without changing it.
/* global childrenOf, conceals, ownText, pageBox */
/* exported renderedHtml, visibleText */

const VOID_TAGS = new Set('area base br col embed hr img input link meta source track wbr'.split(' '));
const RAW_TEXT_TAGS = new Set(['script', 'style']);
/** A parser reads what is in these as text, so markup in them would not come back as it was. */
const EMPTIED_TAGS = new Set(['noscript', 'iframe', 'noembed', 'noframes']);
const RENAMED_TAGS = new Set(['xmp', 'plaintext']);
/** These are never drawn, so to mark them as hidden would say nothing. */
const METADATA_TAGS = new Set('head title meta link base script style template'.split(' '));
const SAFE_NAME = /^[^\s"'<>/=]+$/;
/** @type {Record<string, string>} */
const ESCAPES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

/** @param {string} text @param {RegExp} special */
function escaped(text, special) {
  return text.replace(special, (character) => ESCAPES[character]);
}

/** @param {Element} element @param {CSSStyleDeclaration} style */
function isHidden(element, style) {
  if (conceals(element, style)) return true;
  if (style.fontSize === '0px' && element.childElementCount === 0 && ownText(element).trim()) return true;
  return style.visibility !== 'visible' && !hasVisibleChild(element);
}

/** @param {Element} element @returns {boolean} */
function hasVisibleChild(element) {
  return [...childrenOf(element)].some((child) => child instanceof Element
    && (getComputedStyle(child).visibility === 'visible' || hasVisibleChild(child)));
}

/** @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} struck */
function marksOf(element, style, struck) {
  let marks = struck ? ' data-cf-struck=""' : '';
  if (element.matches('h1, button, [role=button], input[type=submit]') || /\p{Nd}/u.test(ownText(element))) {
    const { x, y, width, height } = pageBox(element);
    marks += ` data-cf-box="${[x, y, width, height, parseFloat(style.fontSize)].map(Math.round).join()}"`;
  }
  return marks;
}

/** @param {Element} element */
function attributesOf(element) {
  let text = '';
  for (const name of element.getAttributeNames()) {
    if (!SAFE_NAME.test(name) || name.toLowerCase().startsWith('data-cf-')) continue;
    text += ` ${name}="${escaped(element.getAttribute(name) ?? '', /[&<>"]/g)}"`;
  }
  return text;
}

/** @param {number} limit @returns {string | null} null if it is longer than `limit` */
function renderedHtml(limit) {
  let html = '<!DOCTYPE html>';

  /** @param {Element} element @param {boolean} drawn */
  const write = (element, drawn) => {
    const name = element.localName.toLowerCase();
    const tag = SAFE_NAME.test(name) && /^[a-z]/.test(name) && !RENAMED_TAGS.has(name) ? name : 'div';
    const style = drawn && !METADATA_TAGS.has(tag) ? getComputedStyle(element) : null;
    const hidden = style !== null && isHidden(element, style);
    html += `<${tag}${element === document.documentElement ? ' data-cf-rendered=""' : ''}`;
    if (hidden) html += ' data-cf-hidden=""';
    else if (style) html += marksOf(element, style, style.textDecorationLine.includes('line-through'));
    html += `${attributesOf(element)}>`;
    if (VOID_TAGS.has(tag)) return;

    if (RAW_TEXT_TAGS.has(tag) && element instanceof HTMLElement && !element.closest('svg, math')) {
      // Both replacements mean the same in JSON, and keep the text from ending its element.
      html += ownText(element).replace(/<\/(?=script|style)/gi, '<\\/').replaceAll('<!--', '\\u003c!--');
    } else if (!EMPTIED_TAGS.has(tag)) {
      const drawsChildren = style !== null && !hidden;
      const drawsText = !drawsChildren || (style.visibility === 'visible' && !element.matches('details:not([open])'));
      for (const child of childrenOf(element)) {
        if (html.length > limit) return;
        if (child instanceof Element) write(child, drawsChildren);
        else if (child instanceof Text && drawsText) html += escaped(child.data, /[&<>]/g);
      }
    }
    html += `</${tag}>`;
  };

  if (document.documentElement) write(document.documentElement, true);
  return html.length > limit ? null : html.toWellFormed();
}

/** Unlike `innerText`, this enters shadow roots and knows every way of hiding. @param {number} limit */
function visibleText(limit) {
  let text = '';

  /** @param {Element} element */
  const write = (element) => {
    const style = getComputedStyle(element);
    if (METADATA_TAGS.has(element.localName) || EMPTIED_TAGS.has(element.localName) || isHidden(element, style)) return;
    const inline = /^(inline|contents|ruby)/.test(style.display) && element.localName !== 'br';
    const gap = inline ? '' : style.display === 'table-cell' ? ' ' : '\n';
    const drawsText = style.visibility === 'visible' && !element.matches('details:not([open])');
    text += gap;
    for (const child of childrenOf(element)) {
      if (child instanceof Element) write(child);
      else if (child instanceof Text && drawsText) {
        text += style.whiteSpace.startsWith('pre') ? child.data : child.data.replace(/[ \t\r\n]+/g, ' ');
      }
    }
    text += gap;
  };

  if (document.documentElement) write(document.documentElement);
  if (text.length > limit) return null;
  return text.split('\n').map((line) => line.replace(/ +/g, ' ').trim()).filter(Boolean).join('\n').toWellFormed();
}
