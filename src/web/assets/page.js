// Showing another page in place, so that messages and the way to undo outlast it.

import { explain } from './session.js';

const REFRESH_MS = 1500;
const MESSAGE_MS = 6000;

/** The page as the server last sent it. */
let shown = '';
/** Counts what was asked for, so that a slow answer cannot replace a later one. */
let asked = 0;
let fading = 0;

/**
 * An element that the page is known to have.
 * @param {string} id
 */
export function part(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

export function isBusy() {
  return document.body.ariaBusy === 'true';
}

/**
 * Does one thing at a time. A key pressed meanwhile must not decide an item that is not shown yet.
 * @param {() => Promise<unknown>} work
 */
export async function busyWith(work) {
  if (isBusy()) return;
  document.body.ariaBusy = 'true';
  try {
    await work();
  } catch (error) {
    say(explain(error), { failed: true });
  } finally {
    document.body.ariaBusy = 'false';
  }
}

/** @param {string} message */
export function say(message, { failed = false, canUndo = false } = {}) {
  part('said').textContent = message;
  part('toast').classList.toggle('failed', failed);
  part('undo').hidden = !canUndo;
  clearTimeout(fading);
  if (message) fading = setTimeout(say, failed ? 2 * MESSAGE_MS : MESSAGE_MS, '');
}

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
  const day = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });
  for (const time of root.querySelectorAll('time')) {
    time.textContent = ('day' in time.dataset ? day : format).format(new Date(time.dateTime));
  }
}

/**
 * Saving one score must not lose another that is typed and not yet saved.
 * @param {Document} next
 */
function keepTypedScores(next) {
  for (const typed of document.querySelectorAll('input')) {
    const field = typed.type === 'number' && typed.value !== typed.defaultValue && next.getElementById(typed.id);
    if (field instanceof HTMLInputElement) field.value = typed.value;
  }
}

/**
 * Says whether the page was replaced.
 * @param {string} address
 * @param {boolean} onlyIfChanged
 */
async function load(address, onlyIfChanged) {
  const turn = ++asked;
  const html = await (await fetch(address)).text();
  if (turn !== asked || (onlyIfChanged && html === shown)) return false;
  const next = new DOMParser().parseFromString(html, 'text/html');
  const page = next.getElementById('page');
  if (!page) return false;
  shown = html;
  showLocalTimes(page);
  keepTypedScores(next);
  part('page').replaceWith(page);
  document.title = next.title;
  return true;
}

/**
 * @param {string} address
 * @param {string} [focusId] where the focus goes, if not to the heading
 */
export async function visit(address, focusId) {
  if (!(await load(address, false))) return;
  history.replaceState(null, '', address);
  const target = focusId ? part(focusId) : document.querySelector('h1');
  target?.focus({ preventScroll: true });
  if (!focusId) scrollTo(0, 0);
}

/**
 * Shows a search or a filter, which the Back button then leaves again.
 * @param {string} address
 * @param {string} [focusId]
 */
export function search(address, focusId) {
  if (new URL(address, location.href).href !== location.href) history.pushState(null, '', address);
  return visit(address, focusId);
}

/** Keeps a page that is marked as live up to date, and the focus where it was. */
export async function stayLive() {
  const controls = () => [...part('page').querySelectorAll('a, button')];
  const isSelecting = getSelection()?.type === 'Range';
  if ('live' in part('page').dataset && !document.hidden && !isBusy() && !isSelecting) {
    const place = controls().findIndex((control) => control === document.activeElement);
    try {
      const focused = (await load(location.href, true)) && controls()[place];
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    } catch (error) {
      say(explain(error), { failed: true });
    }
  }
  setTimeout(stayLive, REFRESH_MS);
}
