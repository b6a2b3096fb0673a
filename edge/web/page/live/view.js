// The Live view: a card for each camera.

import { $, arrange } from "../dom.js";
import { get, poll } from "../network.js";
import { Camera } from "./camera.js";

const COUNTS_SECONDS = 2;

let cameras = new Map();
let hasLines = false; // without any, there are no counts to ask for

const anyLines = (state) => state.cameras.some(({ figures }) => Object.keys(figures.lines).length);

function warnOfUnsavedEdits(event) {
  if (![...cameras.values()].some((camera) => camera.editor.hasUnsavedEdits)) return;
  event.preventDefault();
  event.returnValue = true; // older browsers go by this
}

export function start(section, state) {
  hasLines = anyLines(state);
  const askForCounts = async () => (hasLines ? get("counts/today") : null);
  const showCounts = (today) => cameras.forEach((camera) => camera.showCounts(today));
  poll(COUNTS_SECONDS, askForCounts, showCounts, { within: section });
  window.addEventListener("beforeunload", warnOfUnsavedEdits);
}

export function update(state) {
  const before = cameras;
  cameras = new Map(state.cameras.map(({ name }) => [name, before.get(name) || new Camera(name)]));
  for (const [name, camera] of before) if (!cameras.has(name)) camera.end();
  arrange($("#cameras"), [...cameras.values()].map((camera) => camera.card));
  for (const cameraState of state.cameras) cameras.get(cameraState.name).update(cameraState, state);
  hasLines = anyLines(state);
}

export function disconnect() {
  for (const camera of cameras.values()) camera.cover("No connection");
}
