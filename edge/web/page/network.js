// Requests. None is made while the page is hidden, so that a phone in a pocket costs the unit nothing.

import { sleep } from "./dom.js";

const TIMEOUT_SECONDS = 8; // a connection that Wi-Fi has lost gives no error

// The server answered, but with an error. The message is its text.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const get = (path, as = "json") => getFrom(`page/${path}`, as, TIMEOUT_SECONDS);

export async function getFrom(address, as, seconds) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), 1000 * seconds);
  try {
    const answer = await fetch(address, { signal: abort.signal });
    if (answer.status === 401) location.reload();
    if (!answer.ok) throw new Refusal(await answer.text(), answer.status);
    return answer.status === 204 ? null : await answer[as]();
  } finally {
    clearTimeout(timer);
  }
}

export async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

export async function poll(seconds, ask, show, failed = () => {}) {
  for (;;) {
    await visible();
    await ask().then(show, failed).catch(console.error);
    await sleep(seconds);
  }
}
