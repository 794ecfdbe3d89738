// What this browser remembers, and the requests that change things.

/** The server's answer to a change that it did not make. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Takes the token out of the address, so that it is not seen, copied or bookmarked. */
export function keepToken() {
  const address = new URL(location.href);
  const token = address.searchParams.get('token');
  if (token) {
    localStorage.setItem('token', token);
    address.searchParams.delete('token');
    history.replaceState(null, '', address);
  }
}

/**
 * @param {string} route
 * @param {object} body
 */
export async function post(route, body) {
  const reply = await fetch(route, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${localStorage.getItem('token')}`,
      'content-type': 'application/json',
    },
    body: JSON.stringify({ ...body, by: localStorage.getItem('reviewer') }),
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Refusal(answer.error, reply.status);
  return answer;
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Refusal)) return 'counterfoil does not answer. Is it still running?';
  return error.message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}
