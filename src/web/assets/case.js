// Deciding on the item that is shown.

import { busyWith, part, say, visit } from './page.js';
import { Refusal, explain, post } from './session.js';
import { hideLesson, showLesson, wantsLesson } from './teach.js';
import { canUndo, naming, remember } from './undo.js';

/** The next item cannot be decided sooner than this, so that a double press decides only one. */
const MIN_SHOWN_MS = 350;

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
  for (const move of all(`#correct, [data-choice='"accept"'], [data-choice='"right"'], [data-choice='"approve"']`)) {
    move.hidden = correcting;
  }
  for (const candidate of all('[data-values]')) candidate.ariaPressed = 'false';
  hideLesson();
  for (const sends of all('#sends')) sends.hidden = true;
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
  for (const same of all('[data-values]')) {
    const isSame = same.dataset.values === candidate.dataset.values;
    same.ariaPressed = String(same === candidate || (isSame && same.dataset.at === candidate.dataset.at));
  }
  const open = fields().find((field) => 'picked' in field.dataset && !field.value);
  if (open) {
    say(`The page does not say which ${open.dataset.output} that is. Type it.`);
    return open.focus();
  }
  const [next] = all(`#save:not([hidden]), [data-choice='"accept"']`);
  next?.focus({ preventScroll: true });
  const { decide: route = '' } = part('case').dataset;
  if (edited().length) busyWith(() => showLesson(route, request(correction())));
}

/** Opens the saved page at its price and gives it the keys, or closes it. */
export function toggleWholePage() {
  const frame = /** @type {HTMLElement} */ (document.querySelector('#case iframe'));
  const holder = /** @type {HTMLDetailsElement} */ (frame.closest('details'));
  holder.open = !(holder.open && holder.classList.contains('whole'));
  holder.classList.toggle('whole', holder.open);
  if (!holder.open) return scrollTo(0, 0);
  holder.scrollIntoView({ block: 'start' });
  frame.focus({ preventScroll: true });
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

function correction() {
  const values = edited().map((field) => [field.dataset.output, field.value]);
  return { [part('case').dataset.saves ?? '']: Object.fromEntries(values) };
}

export function saveCorrection() {
  const said = part('case').dataset.saves === 'amend' ? 'Amended and approved' : 'Corrected';
  if (edited().length) decide(correction(), said);
  else document.querySelector('h1')?.focus({ preventScroll: true });
}

/** @param {unknown} choice */
function request(choice) {
  const at = all('[data-values][aria-pressed=true]')[0]?.dataset.at;
  return { items: [JSON.parse(part('case').dataset.seen ?? '')], choice, at: at ? Number(at) : null };
}

/**
 * @param {unknown} choice
 * @param {string} said
 */
export function decide(choice, said) {
  // To say that a value is wrong after typing the right one is to correct it.
  if (choice === 'wrong' && edited().length) return saveCorrection();
  const { decide: route = '', next = '' } = part('case').dataset;
  const body = request(choice);
  const address = new URL(location.href);
  address.searchParams.set('key', body.items[0].key);
  const [alike, thisRun] = ['alike', 'this-run'].map((id) => part(id)?.checked ?? false);
  const accepts = choice === 'accept' || Object.hasOwn(Object(choice), 'correct');
  const mayTeach = accepts && !alike && !thisRun;
  return busyWith(async () => {
    try {
      // A lesson is never saved unseen.
      if (mayTeach && (await showLesson(route, body))) return await settle();
      if (Object.hasOwn(Object(choice), 'amend') && part('sends').hidden) return await showRequest(route, body);
      const teach = mayTeach && wantsLesson();
      const more = { alike, teach, this_run: thisRun, why: part('why').value };
      const answer = await post(route, { ...body, ...more });
      const message = `${said}: ${naming(answer.items)}${effects(answer)}`;
      const { items } = answer;
      if (choice !== 'take_back') remember({ route, items, address: address.href, said: message });
      say(message, { canUndo: canUndo() });
    } catch (error) {
      if (error instanceof Refusal && error.status === 409) await visit(address.href);
      Object.assign(part('problem'), { hidden: false, textContent: explain(error) });
      return;
    }
    hideLesson();
    await visit(next);
    await settle();
  });
}

/**
 * A typed value may be only a part of what is sent, so the request is shown before it is approved.
 * @param {string} route @param {object} body
 */
async function showRequest(route, body) {
  const { sends } = await post(route, { ...body, dry_run: true });
  part('problem').hidden = true;
  Object.assign(part('sends'), { hidden: false, textContent: `To be sent: ${sends}. Approve again to confirm.` });
  await settle();
}

function settle() {
  return new Promise((resolve) => setTimeout(resolve, MIN_SHOWN_MS));
}

/**
 * @param {{
 *   left_out: unknown[],
 *   superseded: { why: string }[],
 *   lessons: { settled: number, stopped: unknown[], unverified: number },
 *   ledger: { refused: string[], waiting: string | null },
 * }} answer
 */
function effects({ left_out: leftOut, superseded, lessons, ledger }) {
  const parts = [
    lessons.settled ? `The lesson settled ${lessons.settled.toLocaleString()} more` : '',
    lessons.stopped.length ? `A lesson no longer applies, and ${lessons.unverified} more need you` : '',
    leftOut.length ? `${leftOut.length.toLocaleString()} others have changed or do not fit, and still wait` : '',
    superseded[0]?.why ?? '',
    ...[...ledger.refused, ledger.waiting ?? ''].map((notice) => notice.replace(/\.$/, '')),
  ];
  return parts.map((text) => text && `. ${text}`).join('');
}
