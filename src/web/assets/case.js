// Deciding on the item that is shown, and taking decisions back.

import { busyWith, part, say, visit } from './page.js';
import { Refusal, explain, post } from './session.js';

/** @typedef {{ key: string, seq: number }} ItemRef */

/** @type {{ route: string, items: ItemRef[], address: string }[]} */
const decisions = [];

function fields() {
  return /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll('[data-output]')]);
}

function edited() {
  return fields().filter((field) => field.value !== field.defaultValue);
}

/** @param {HTMLElement} candidate */
function valuesOf(candidate) {
  return /** @type {Record<string, string>} */ (JSON.parse(candidate.dataset.values ?? '{}'));
}

/** @param {string} selector */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/** With a value edited, saving it takes the place of agreeing with the old one. */
export function showEdits() {
  const changed = edited();
  const correcting = changed.length > 0;
  for (const field of fields()) field.classList.toggle('edited', changed.includes(field));
  for (const save of all('#save')) save.hidden = !correcting;
  for (const move of all(`#correct, [data-choice='"accept"'], [data-choice='"right"']`)) {
    move.hidden = correcting;
  }
  for (const candidate of all('[data-values]')) candidate.ariaPressed = 'false';
  // One item's values are never another's.
  const alike = part('alike');
  if (alike) Object.assign(alike, { disabled: correcting, checked: alike.checked && !correcting });
}

/** @param {HTMLElement} candidate */
export function pick(candidate) {
  const values = new Map(Object.entries(valuesOf(candidate)));
  for (const field of fields()) {
    const wasPicked = 'picked' in field.dataset;
    const value = values.get(field.dataset.output ?? '');
    if (value !== undefined || wasPicked) field.value = value ?? field.defaultValue;
    field.toggleAttribute('data-picked', value !== undefined);
  }
  showEdits();
  candidate.ariaPressed = 'true';
  const [next] = all(`#save:not([hidden]), [data-choice='"accept"']`);
  next?.focus({ preventScroll: true });
}

export function beginCorrection() {
  const shown = fields().filter((field) => !field.hidden);
  const price = shown.find((field) => field.dataset.output === 'price');
  const field = price ?? shown.find((field) => !field.value) ?? shown[0];
  field?.focus();
  field?.select();
}

export function dropCorrection() {
  for (const field of fields()) field.value = field.defaultValue;
  showEdits();
  document.querySelector('h1')?.focus({ preventScroll: true });
}

export function saveCorrection() {
  const values = edited().map((field) => [field.dataset.output, field.value]);
  if (values.length) decide({ correct: Object.fromEntries(values) }, 'Corrected');
  else document.querySelector('h1')?.focus({ preventScroll: true });
}

/**
 * @param {unknown} choice
 * @param {string} said
 */
export function decide(choice, said) {
  const { seen = '', decide: route = '', next = '' } = part('case').dataset;
  const item = /** @type {ItemRef} */ (JSON.parse(seen));
  const address = new URL(location.href);
  address.searchParams.set('key', item.key);
  const body = { items: [item], choice, alike: part('alike')?.checked, why: part('why').value };
  return busyWith(async () => {
    try {
      const { items } = await post(route, body);
      if (choice !== 'take_back') decisions.push({ route, items, address: address.href });
      say(`${said}: ${naming(items)}`, { canUndo: decisions.length > 0 });
    } catch (error) {
      if (error instanceof Refusal && error.status === 409) await visit(address.href);
      Object.assign(part('problem'), { hidden: false, textContent: explain(error) });
      return;
    }
    await visit(next);
  });
}

export function undo() {
  return busyWith(async () => {
    const last = decisions.at(-1);
    if (!last) return say('There is nothing to undo.');
    try {
      await post(last.route, { items: last.items, choice: 'take_back' });
    } catch (error) {
      if (error instanceof Refusal) decisions.pop();
      throw error;
    }
    decisions.pop();
    say(`Taken back: ${naming(last.items)}`, { canUndo: decisions.length > 0 });
    await visit(last.address);
  });
}

/** @param {ItemRef[]} items */
function naming(items) {
  return items.length === 1 ? items[0].key.slice(0, 120) : `${items.length.toLocaleString()} items`;
}
