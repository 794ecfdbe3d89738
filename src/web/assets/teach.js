// Shows what an answer would teach its shop, before the answer is saved.

import { part } from './page.js';
import { Refusal, explain, post } from './session.js';

/** @typedef {{ key: string, output: Record<string, unknown> }} Example */
/** @typedef {{ subject: string, says: string }} Lesson */
/** @typedef {{ learnt: Lesson[], settled: number, reopened: number, examples: Example[] }} Taught */

/** The request whose lesson is shown, and whether it has one. */
let shown = { request: '', teaches: false };

export function hideLesson() {
  shown = { request: '', teaches: false };
  if (part('lesson')) part('lesson').hidden = true;
}

/**
 * Shows the lesson of a decision, and says whether that was news to the person.
 * @param {string} route
 * @param {object} body
 */
export async function showLesson(route, body) {
  const request = JSON.stringify(body);
  if (!part('lesson') || request === shown.request) return false;
  try {
    const { lessons } = await post(route, { ...body, teach: true, dry_run: true });
    describe(lessons);
    shown = { request, teaches: true };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const [, why] = explain(error).split(/teaches no lesson\. (.*); nothing was decided/);
    part('lesson-examples').replaceChildren();
    part('no-lesson').textContent = why ? `No lesson for the shop: ${why}.` : '';
    shown = { request, teaches: false };
  }
  part('lesson-choice').hidden = !shown.teaches;
  part('no-lesson').hidden = shown.teaches;
  part('lesson').hidden = !shown.teaches && !part('no-lesson').textContent;
  return shown.teaches;
}

export function wantsLesson() {
  return shown.teaches && part('teach').checked;
}

/** @param {Taught} taught */
function describe({ learnt, settled, reopened, examples }) {
  const count = settled + reopened;
  const others = `${count.toLocaleString()} other waiting ${count === 1 ? 'item' : 'items'}`;
  const effect = count ? `It settles ${others}` : 'It applies from the next run';
  part('lesson-said').textContent = `Remember that ${learnt.map((it) => it.says).join(', and ')}. ${effect}.`;
  const rows = examples.map(({ key, output }) => {
    const text = `${output.price ?? ''} ${output.currency ?? ''} · ${output.name ?? key}`;
    return Object.assign(document.createElement('li'), { textContent: text });
  });
  part('lesson-examples').replaceChildren(...rows);
}
