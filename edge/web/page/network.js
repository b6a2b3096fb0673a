// Requests. None is made while the page is hidden, so that a phone in a pocket costs the unit nothing.

import { sleep } from "./dom.js";

const TIMEOUT_SECONDS = 8; // a connection that Wi-Fi has lost gives no error

let reloadsWhenSignedOut = true;

// The server answered, but with an error. The message is its text.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Returns the unit's own words for a request that failed, or `noAnswer` if it gave none.
export function failureText(error, noAnswer = "The unit does not answer.") {
  return error instanceof Refusal ? error.message : noAnswer;
}

export const get = (path, as = "json") => getFrom(`page/${path}`, as, TIMEOUT_SECONDS);
export const getFrom = (address, as = "json", seconds = TIMEOUT_SECONDS) => request(address, {}, as, seconds);

// Sends a change as JSON, and returns the answer's JSON.
export function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(`page/${path}`, options, "json", TIMEOUT_SECONDS);
}

// Keeps the page although it is signed out, so that a message about that can be read.
export function stayWhenSignedOut(stay) {
  reloadsWhenSignedOut = !stay;
}

async function request(address, options, as, seconds) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), 1000 * seconds);
  try {
    const answer = await fetch(address, { ...options, signal: abort.signal });
    // A reload shows the sign-in form.
    if (answer.status === 401 && reloadsWhenSignedOut) location.reload();
    if (!answer.ok) throw new Refusal(await answer.text(), answer.status);
    return answer.status === 204 ? null : await answer[as]();
  } finally {
    clearTimeout(timer);
  }
}

const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

// Waits until the page is visible, and the view in `section` is the one shown.
export async function visible(section) {
  while (document.hidden || section?.hidden) {
    await (document.hidden ? next(document, "visibilitychange") : next(window, "hashchange"));
  }
}

// Asks over and over, and pauses while the view `within` is not shown.
export async function poll(seconds, ask, show, { failed = () => {}, within } = {}) {
  for (;;) {
    await visible(within);
    await ask().then(show, failed).catch(console.error);
    await sleep(seconds);
  }
}
