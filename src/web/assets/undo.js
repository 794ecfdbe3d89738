// Taking decisions back. They are kept for the tab, so that a reload loses none.

import { busyWith, say, visit } from './page.js';
import { Refusal, post } from './session.js';

const MAX_KEPT = 50;

/** @typedef {{ key: string, seq: number }} ItemRef */
/** @typedef {{ route: string, items: ItemRef[], address: string, said: string }} Decision */

/** @type {Decision[]} */
const decisions = JSON.parse(sessionStorage.getItem('decisions') ?? '[]');

function save() {
  try {
    sessionStorage.setItem('decisions', JSON.stringify(decisions.slice(-MAX_KEPT)));
  } catch {
    // A very large group does not fit. It can still be undone until the page is reloaded.
    sessionStorage.removeItem('decisions');
  }
}

/** @param {Decision} decision */
export function remember(decision) {
  decisions.push(decision);
  save();
}

export function canUndo() {
  return decisions.length > 0;
}

export function offerUndo() {
  const last = decisions.at(-1);
  if (last?.address.includes(location.pathname + '?')) say(last.said, { canUndo: true });
}

export function undo() {
  return busyWith(async () => {
    const last = decisions.at(-1);
    if (!last) return say('There is nothing to undo.');
    const body = { items: last.items, choice: 'take_back', partial: true };
    const answer = await post(last.route, body).catch((error) => {
      if (error instanceof Refusal) forgetLast([]);
      throw error;
    });
    forgetLast(answer.items);
    const left = answer.left_out.length;
    const rest = left ? `. ${left.toLocaleString()} had changed since, and stay as they are.` : '';
    say(`Taken back: ${naming(answer.items)}${rest}`, { canUndo: canUndo() });
    await visit(last.address);
  });
}

/**
 * Taking a decision back is a change too, which the decision before it must know of.
 * @param {ItemRef[]} restored
 */
function forgetLast(restored) {
  decisions.pop();
  const seqs = new Map(restored.map(({ key, seq }) => [key, seq]));
  for (const item of decisions.toReversed().flatMap((decision) => decision.items)) {
    item.seq = seqs.get(item.key) ?? item.seq;
    seqs.delete(item.key);
  }
  save();
}

/** @param {ItemRef[]} items */
export function naming(items) {
  return items.length === 1 ? items[0].key.slice(0, 120) : `${items.length.toLocaleString()} items`;
}
