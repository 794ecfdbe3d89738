// The part of each step that happens in the page.
/* global ancestry, defaultButton, elementAt, elementOf, focusedElement, forbidden, isEnabled,
   isForbidden, matchName, reveal */
/* exported aim, choose, fieldOf, fill, forgetSession, mayPress, scrollToBottom, takeLostChoice */

/**
 * @typedef {'done' | { clickAt: { x: number, y: number } } | { notYet: string }
 *   | { forbidden: string } | { altered: string }} Outcome
 */

const FRAMES = 'iframe, frame, object, embed, fencedframe';
const TYPED_INPUTS = ['text', 'search', 'email', 'url', 'tel', 'password', 'number'];
const PICKED_INPUTS = ['date', 'time', 'datetime-local', 'month', 'week', 'color', 'range'];
/** What a shop adds to an option's name, as in "Large (+€20)". */
const SURCHARGE = /[\s(:–-]+(\+\s*\S{0,3}\s?[\d.,]+\s?\S{0,3}?|\p{Sc}\s?[\d.,]+|[\d.,]+\s?\p{Sc})\)?$/u;
const TYPED_AMOUNT = /^[^\d-]{0,4}(-?)\D{0,2}(\d{1,3}(?:[\s.,']\d{3})*|\d+)(?:[.,](\d\d?))?\D{0,4}$/;
const MAX_OPTIONS_NAMED = 12;

/** The option that was last chosen in each list. @type {Map<HTMLSelectElement, string>} */
const choices = new Map();

/** @param {Element} element @returns {Outcome | null} */
function objectionTo(element) {
  if (isForbidden(element)) return { forbidden: 'is forbidden' };
  if (!element.isConnected) return { notYet: 'was not found' };
  return isEnabled(element) ? null : { notYet: 'is disabled' };
}

/** Finds where a click would reach the node and nothing forbidden. @param {Node} node @returns {Outcome} */
function aim(node) {
  const element = elementOf(node);
  if (!element) return { notYet: 'was not found' };
  const objection = objectionTo(element);
  if (objection) return objection;

  const labels = element instanceof HTMLInputElement ? [...element.labels ?? []] : [];
  for (const surface of [element, ...labels]) {
    reveal(surface);
    for (const box of surface.getClientRects()) {
      const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
      const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
      const hit = elementAt(x, y);
      if (!hit) continue;
      if (isForbidden(hit)) return { forbidden: 'has a forbidden element where the click would land' };
      if (!ancestry(hit).includes(surface)) continue;
      if (hit.matches(FRAMES) && forbidden.tests.length > 0) {
        return { forbidden: 'is a frame, in which forbidden elements cannot be seen' };
      }
      return { clickAt: { x, y } };
    }
  }
  return { notYet: 'is covered by something else' };
}

/** @param {Node} node */
function fieldOf(node) {
  const element = elementOf(node);
  return element?.closest('input, textarea, select') ?? element?.closest('label')?.control ?? element;
}

/** @param {Element} field */
function announceChange(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

/** @param {Element} element */
function takesText(element) {
  if (element instanceof HTMLInputElement) return TYPED_INPUTS.includes(element.type);
  return element instanceof HTMLTextAreaElement
    || (element instanceof HTMLElement && element.isContentEditable);
}

/**
 * Why the browser would cut or change the text, as it makes 1990 of "19,90" in a field for numbers.
 * @param {Element} field @param {string} text @returns {Outcome | null}
 */
function misfit(field, text) {
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return null;
  if (field instanceof HTMLInputElement && ['number', ...PICKED_INPUTS].includes(field.type)) {
    const copy = /** @type {HTMLInputElement} */ (field.cloneNode());
    const plain = text.trim().replace(/^\+/, '');
    copy.value = plain;
    return copy.value === plain ? null : { forbidden: `takes a ${field.type}, and the text is none` };
  }
  const isTooLong = field.maxLength >= 0 && text.length > field.maxLength;
  return isTooLong ? { forbidden: `takes only ${field.maxLength} characters` } : null;
}

/**
 * Whether a page's mask has made another amount of the text. A whole number may be a code or a
 * phone number, which masks reshape in many ways.
 * @param {string} text @param {string} value
 */
function isOtherAmount(text, value) {
  const [typed, held] = [text, value].map((it) => TYPED_AMOUNT.exec(it.trim()));
  if (!typed || !held) return Boolean(typed?.[3]) && value.trim() === '';
  // The point of 1.250 may be a decimal one.
  if (!typed[3] && /^\d+\.\d{3}$/.test(typed[2]) && /^\d{4,}$/.test(held[2])) return true;
  const number = (/** @type {string[]} */ [, sign, whole, cents]) =>
    Number(`${sign}${whole.replace(/\D/g, '')}.${cents ?? 0}`);
  return number(typed) !== number(held) && Boolean(typed[1] || typed[3] || held[3]);
}

/** @param {string} text @param {Node} node @returns {Outcome} */
function fill(text, node) {
  const field = fieldOf(node);
  if (!(field instanceof HTMLElement)) return { notYet: 'is not a field' };
  const objection = objectionTo(field) ?? misfit(field, text);
  if (objection) return objection;
  if (field instanceof HTMLInputElement && PICKED_INPUTS.includes(field.type)) {
    field.value = text.trim();
    announceChange(field);
    return 'done';
  }
  if (!takesText(field)) return { notYet: 'is not a field' };
  if (field.matches(':read-only')) return { notYet: 'is read-only' };

  field.focus();
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
  else getSelection()?.selectAllChildren(field);
  // Text goes wherever the focus is. No script of the page can run between this test and the edit.
  if (focusedElement() !== field) return { notYet: 'does not keep the focus' };
  document.execCommand(text ? 'insertText' : 'delete', false, text);
  const isAltered = field instanceof HTMLInputElement && isOtherAmount(text, field.value);
  return isAltered ? { altered: 'has made another amount of the text' } : 'done';
}

/** @param {string} wanted @param {Node} node @returns {Outcome} */
function choose(wanted, node) {
  const menu = fieldOf(node);
  if (!(menu instanceof HTMLSelectElement)) return { notYet: 'is not a drop-down list' };
  const match = matchName([wanted]);
  const options = [...menu.options];
  const priced = options.filter((it) => match(it.label.replace(SURCHARGE, '')));
  const option = options.find((it) => match(it.label)) ?? options.find((it) => it.value === wanted)
    ?? (priced.length === 1 ? priced[0] : null);
  const labels = options.slice(0, MAX_OPTIONS_NAMED).map((it) => JSON.stringify(it.textContent?.trim()));
  if (options.length > labels.length) labels.push('...');
  if (!option) return objectionTo(menu) ?? { notYet: `has no such option among [${labels.join(', ')}]` };
  if (option.disabled) return objectionTo(menu) ?? { notYet: 'has that option disabled' };
  const objection = objectionTo(menu) ?? objectionTo(option);
  if (objection) return objection;
  menu.selectedIndex = option.index;
  choices.set(menu, option.value);
  announceChange(menu);
  return 'done';
}

/** @param {boolean} isBeforeInput @returns {string | null} */
function takeLostChoice(isBeforeInput) {
  const lists = [...document.querySelectorAll('select')];
  const lost = [...choices].map(([menu, value]) => {
    // A page may have drawn the list afresh.
    const isSame = (/** @type {HTMLSelectElement} */ it) => it.id === menu.id && it.name === menu.name;
    const copies = menu.id || menu.name ? lists.filter(isSame) : [];
    const now = menu.isConnected || copies.length !== 1 ? menu : copies[0];
    // A list of actions has no name, and goes back to an option with no value.
    const hasActed = isBeforeInput && !now.name && now.value === '';
    return now.isConnected && now.value !== value && !hasActed ? now : null;
  }).find(Boolean);
  choices.clear();
  const shown = lost?.selectedOptions[0]?.textContent?.trim() ?? '';
  return lost ? `the page has put "${shown}" in place of the chosen option` : null;
}

/** @param {string} key @returns {Outcome} */
function mayPress(key) {
  const element = focusedElement();
  if (!element || key === 'Tab' || key === 'Escape') return 'done';
  if (element.matches(FRAMES)) return { forbidden: 'is in a frame, where a key could do anything' };
  if (isForbidden(element)) return { forbidden: 'is forbidden' };
  const isLine = element instanceof HTMLInputElement;
  if (takesText(element) && (key === 'Space' || (key === 'Enter' && !isLine))) {
    return { forbidden: 'is a field, and only `fill` may enter text' };
  }
  const button = key === 'Enter' && isLine && element.form && defaultButton(element.form);
  if (button && isForbidden(button)) return { forbidden: 'would submit a form by its forbidden button' };
  return 'done';
}

/** @returns {Promise<Outcome>} */
function scrollToBottom() {
  scrollTo({ top: document.scrollingElement?.scrollHeight, behavior: 'instant' });
  // The page learns that it has been scrolled when it is next drawn.
  return new Promise((resolve) => requestAnimationFrame(() => resolve('done')));
}

/** Clears what a tab keeps for an origin from one document to the next. @param {string} expected */
function forgetSession(expected) {
  sessionStorage.clear();
  window.name = '';
  return origin === expected;
}
