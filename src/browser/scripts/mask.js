// Covers secrets while a screenshot is taken, without changing the document.
/* global fieldOf, rootsIn */
/* exported listTexts, markSecret, mask, unmask */

const MASK_NAME = 'counterfoil-mask';
/** Any one of these hides the text, in case the page's own style overrules another. */
const FIELD_MASK = { color: 'transparent', backgroundColor: 'black', filter: 'contrast(0)' };
const TEXT_MASK = `::highlight(${MASK_NAME}) { color: transparent; background: gray; text-shadow: none }`;

const masking = {
  /** @type {Set<Element>} Known by element, since a page may reformat what was entered. */
  secretFields: new Set(),
  /** @type {(Element | Text)[]} */
  listed: [],
  /** @type {(() => void)[]} */
  undo: [],
};

/** @param {Node} node */
function markSecret(node) {
  const field = fieldOf(node);
  if (field) masking.secretFields.add(field);
}

/** @param {Node} node */
function textShownBy(node) {
  if (node instanceof Text) return node.parentElement?.matches('script, style') ? '' : node.data;
  if (node instanceof HTMLSelectElement) return node.selectedOptions[0]?.label ?? '';
  return node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement ? node.value : '';
}

/** Every text and field's value, for the runner to search: no secret is sent to the page. */
function listTexts() {
  const texts = [];
  masking.listed = [];
  for (const root of rootsIn(document)) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      const text = textShownBy(node).trim();
      if (text === '') continue;
      texts.push(text.toWellFormed());
      masking.listed.push(/** @type {Element | Text} */ (node));
    }
  }
  return texts;
}

/** Covers these of the listed texts, and each field that got a secret. @param {number[]} places */
function mask(places) {
  const texts = [];
  for (const node of [...places.map((place) => masking.listed[place]), ...masking.secretFields]) {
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
