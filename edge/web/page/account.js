// Signing in for editing, and signing out. Whoever may not even view gets sign-in.html instead of the page.

import { $, button, el, fill, prose } from "./dom.js";
import { failureText, get, post, stayWhenSignedOut } from "./network.js";

const TIMEOUT_SECONDS = 8;
const NO_ANSWER = "The unit does not answer. Check the network, and try again.";
const TOO_SLOW = `The unit did not answer within ${TIMEOUT_SECONDS} seconds. Check the network, and try again.`;
const HOW_TO_TURN_ON = "Editing is off. To turn it on, set `http.edit_token` in the unit’s configuration.";

const dialog = $("#sign-in");
const tokenField = $("#edit-token");
const submitButton = $("#sign-in .main");
const signOutButton = $("#sign-out");

// Returns elements that say what it takes to edit, or none if this browser may.
export function editingNote(state) {
  if (state.can_edit) return [];
  if (!state.editing_on) return [el("p", "editing-note", el("span", "", ...prose(HOW_TO_TURN_ON)))];
  const signInButton = button("sign-in", "Sign in to edit");
  return [el("p", "editing-note", el("span", "", "Changes need the edit token."), signInButton)];
}

export function showAccount(state) {
  $("#account .sign-in").hidden = state.can_edit || !state.editing_on;
  signOutButton.hidden = !state.signed_in;
}

// Returns what went wrong, or null if this browser may now edit.
async function signIn(token) {
  if (/[\x00-\x1f\x7f]/.test(token)) return "A token has no control characters. Copy it again.";
  const tokenBytes = String.fromCharCode(...new TextEncoder().encode(token)); // a header holds bytes
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), 1000 * TIMEOUT_SECONDS);
  try {
    const headers = { Authorization: `Bearer ${tokenBytes}` };
    const answer = await fetch("page/sign-in", { method: "POST", headers, signal: abort.signal });
    if (answer.status === 401) return "That is not the edit token. Copy it from the unit’s configuration.";
    if (!answer.ok) return `Signing in failed with status ${answer.status}. Try again.`;
    if (!(await answer.json()).can_edit) return "That token is for viewing only. Enter the edit token.";
    if (!(await get("state")).can_edit) return "This browser did not keep the sign-in. Allow cookies for this address.";
    return null;
  } catch (error) {
    return error.name === "AbortError" ? TOO_SLOW : NO_ANSWER;
  } finally {
    clearTimeout(timer);
  }
}

function showBusy(busy) {
  submitButton.disabled = busy;
  submitButton.textContent = busy ? "Signing in…" : "Sign in";
  $("#sign-in progress").hidden = !busy;
}

// The page is not reloaded, so that what has been drawn can be saved afterwards.
$("#sign-in form").onsubmit = async (event) => {
  event.preventDefault();
  if (submitButton.disabled) return;
  fill($("#sign-in-problem"));
  showBusy(true);
  const problem = await signIn(tokenField.value.trim());
  showBusy(false);
  if (problem) {
    fill($("#sign-in-problem"), problem);
    tokenField.focus();
  } else {
    dialog.close();
  }
};

$("#sign-in-cancel").onclick = () => dialog.close();

dialog.onclose = () => {
  tokenField.value = "";
  fill($("#sign-in-problem"));
};

// One listener serves the buttons of all notes, wherever a view puts them.
document.addEventListener("click", (event) => {
  if (event.target.closest?.("button.sign-in")) dialog.showModal();
});

signOutButton.onclick = async () => {
  signOutButton.disabled = true;
  stayWhenSignedOut(true);
  try {
    await post("sign-out", {});
    location.reload();
  } catch (error) {
    const text = failureText(error, `Signing out may have failed. ${NO_ANSWER}`);
    fill($("#sign-out-problem p"), ...prose(text));
    $("#sign-out-problem").showModal();
  }
};

$("#sign-out-problem button").onclick = () => $("#sign-out-problem").close();

$("#sign-out-problem").onclose = () => {
  signOutButton.disabled = false;
  stayWhenSignedOut(false);
};
