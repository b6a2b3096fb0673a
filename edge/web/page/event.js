// The page of one event, to which a message links. It lies at events/<id>, one step below the root.

import { $, fill, sleep } from "./dom.js";
import { CLOCK_NOTE, details, headline } from "./event-words.js";
import { Refusal, getFrom, visible } from "./network.js";

const CLIP_NOTES = new Map([
  ["coming", "The clip is about to begin."],
  ["recording", "The clip is still being recorded."],
  ["cut", "The recording of this clip was interrupted."],
  ["gone", "The clip is gone. It made room for newer ones, or could not be written."],
]);
const CANNOT_PLAY = "The clip does not play. Load this page again, or save the clip: many browsers lack H.265.";
const SEARCH_SECONDS = 30; // that the unit may take to find an old event
const TRIES_FOR_NEW_EVENT = 3; // a message can be faster than the store

const video = $("#clip");
let shownState = null;

function say(element, text) {
  element.textContent = text || "";
  element.hidden = !text;
}

// A player keeps the length that a clip had when it was loaded.
function loadClip(address) {
  const { currentTime, paused, ended } = video;
  video.src = address;
  video.currentTime = currentTime;
  if (!paused || ended) video.play().catch(() => {});
}

function showClip(name, state) {
  if (state === shownState) return;
  shownState = state;
  const exists = ["recording", "complete", "cut"].includes(state);
  const address = `../clips/${encodeURIComponent(name)}`;
  video.hidden = !exists;
  if (exists) loadClip(`${address}?${state}`); // under the same address, it would keep the old bytes
  Object.assign($("#download"), { href: address, hidden: !exists || state === "recording" });
  say($("#clip-note"), CLIP_NOTES.get(state));
}

function show({ event, picture, clip }) {
  fill($("#headline"), ...headline(event));
  document.title = $("#headline").textContent;
  $("#details").textContent = [event.device, ...details(event)].join(" · ");
  say($("#clock-note"), event.clock_synced ? "" : CLOCK_NOTE);
  $("#picture").hidden = !picture;
  if (picture && !$("#picture").href) $("#picture").href = $("#picture img").src = `../${picture}`;
  showClip(event.clip, clip);
}

video.onerror = () => {
  if (shownState !== "recording") say($("#clip-note"), CANNOT_PLAY);
};

async function follow(id) {
  for (let tries = 1; ; tries++) {
    await visible();
    try {
      const answer = await getFrom(`../page/event/${id}`, "json", SEARCH_SECONDS);
      say($("#problem"), "");
      show(answer);
      if (!["coming", "recording"].includes(answer.clip)) return;
    } catch (error) {
      say($("#problem"), error instanceof Refusal ? error.message : "The unit does not answer. Trying again.");
      if (error instanceof Refusal && error.status !== 503 && tries >= TRIES_FOR_NEW_EVENT) return;
    }
    await sleep(1);
  }
}

follow(location.pathname.split("/").pop());
