// Runs in the page's own world, and tells ours whether the page has scheduled any work.
{
  /** When each timer is first due, by its ID. @type {Map<number, number>} */
  const due = new Map();
  let hasWorker = false;
  const schedule = setTimeout;
  const now = performance.now.bind(performance);

  for (const name of /** @type {const} */ (['setTimeout', 'setInterval'])) {
    window[name] = new Proxy(window[name], {
      apply(original, self, values) {
        const id = Reflect.apply(original, self, values);
        const delayMs = Number(values[1]) || 0;
        due.set(id, now() + delayMs);
        // This fires straight after the page's own timer.
        if (name === 'setTimeout') schedule(() => due.delete(id), delayMs);
        return id;
      },
    });
  }
  for (const name of /** @type {const} */ (['clearTimeout', 'clearInterval'])) {
    window[name] = new Proxy(window[name], {
      apply(original, self, values) {
        due.delete(values[0]);
        return Reflect.apply(original, self, values);
      },
    });
  }
  for (const name of /** @type {const} */ (['Worker', 'SharedWorker'])) {
    if (!window[name]) continue;
    Reflect.set(window, name, new Proxy(window[name], {
      construct(original, values, target) {
        hasWorker = true;
        return Reflect.construct(original, values, target);
      },
    }));
  }

  // The two worlds share only the document. To cancel the event is to answer yes.
  addEventListener('counterfoil:is-scheduled', (event) => {
    const limit = now() + /** @type {CustomEvent<number>} */ (event).detail;
    if (hasWorker || [...due.values()].some((time) => time <= limit)) event.preventDefault();
  });
}
