// Covers secrets while a screenshot is taken, without changing the document.
/* global ancestry, elementOf, fieldOf, rootsIn */
/* exported listTexts, markSecret, mask, unmask */

const MASK_NAME = 'counterfoil-mask';
/** Any one of these hides the text, in case the page's own style overrules another. */
const FIELD_MASK = { color: 'transparent', backgroundColor: 'black', filter: 'contrast(0)' };
const TEXT_MASK = `::highlight(${MASK_NAME}) { color: transparent; background: gray; text-shadow: none }`;

const masking = {
  /** @type {Set<Element>} Known by element, since a page may reformat what was entered. */
  secretFields: new Set(),
  /** @type {(Element | Text)[][]} */
  listed: [],
  /** @type {(() => void)[]} */
  undo: [],
};

/** @param {Node} node */
function markSecret(node) {
  const field = fieldOf(node);
  if (field) masking.secretFields.add(field);
}

/** @param {Element} element */
function textOfField(element) {
  if (element instanceof HTMLSelectElement) return element.selectedOptions[0]?.label ?? '';
  const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  return isField ? element.value || element.placeholder : '';
}

/** @param {Text} text */
function blockOf(text) {
  return ancestry(elementOf(text)).find((it) => getComputedStyle(it).display !== 'inline');
}

/**
 * Every field's value and every block's text, for the runner to search: no secret is sent to the
 * page. Tags may split a secret, so a block's texts are joined.
 */
function listTexts() {
  /** @type {Map<Node, (Element | Text)[]>} */
  const groups = new Map();
  for (const root of rootsIn(document)) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      if (node instanceof Element && textOfField(node) !== '') groups.set(node, [node]);
      if (!(node instanceof Text) || node.parentElement?.matches('script, style, textarea')) continue;
      const block = blockOf(node) ?? node;
      if (!groups.has(block)) groups.set(block, []);
      groups.get(block)?.push(node);
    }
  }
  masking.listed = [...groups.values()];
  return masking.listed.map((nodes) =>
    nodes.map((node) => node instanceof Text ? node.data : textOfField(node)).join('').toWellFormed());
}

/** Covers these of the listed texts, and each field that got a secret. @param {number[]} places */
function mask(places) {
  const texts = [];
  for (const node of [...places.flatMap((place) => masking.listed[place]), ...masking.secretFields]) {
    if (node instanceof Text) texts.push(node);
    else maskField(node);
  }
  masking.listed = [];
  if (texts.length > 0) maskTexts(texts);
}

/** @param {Element} field */
function maskField(field) {
  const animation = field.animate(FIELD_MASK, { fill: 'forwards' });
  masking.undo.push(() => animation.cancel());
}

/** @param {Text[]} texts */
function maskTexts(texts) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(TEXT_MASK);
  for (const root of rootsIn(document)) {
    root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
    masking.undo.push(() => {
      root.adoptedStyleSheets = root.adoptedStyleSheets.filter((other) => other !== sheet);
    });
  }
  const highlight = new Highlight();
  for (const text of texts) {
    const range = document.createRange();
    range.selectNodeContents(text);
    highlight.add(range);
  }
  CSS.highlights.set(MASK_NAME, highlight);
  masking.undo.push(() => CSS.highlights.delete(MASK_NAME));
}

function unmask() {
  for (const step of masking.undo.splice(0)) step();
}
