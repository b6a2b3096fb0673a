// The numbers under a camera: today's counts of its lines and routes, and what is in its zones now.

import { el } from "../dom.js";
import { numberText, watchedText } from "../words.js";

const NEARLY_ALL = 0.99; // of the day. With less of it watched, a tile says so

function number(value, word) {
  return el("span", "", el("b", "", value == null ? "–" : numberText(value)), ` ${word}`);
}

function tile(kind, name, period, ...numbers) {
  return el("li", kind, el("p", "name", name), el("p", "numbers", ...numbers), el("p", "quiet", period));
}

function todayWords(counted) {
  if (!counted || counted.coverage >= NEARLY_ALL) return "today";
  return `today · ${watchedText(counted.coverage)}`;
}

// `cameraState` is the camera's part of /page/state. `today` is /page/counts/today, or null before its first answer.
export function tiles(cameraState, today) {
  const find = (kind, name) => today?.[kind].find((row) => row.camera === cameraState.name && row.name === name);
  const lines = Object.keys(cameraState.figures.lines).map((name) => {
    const counted = find("lines", name);
    return tile("lines", name, todayWords(counted), number(counted?.in, "in"), number(counted?.out, "out"));
  });
  const routes = Object.keys(cameraState.figures.routes).map((name) => {
    const counted = find("routes", name);
    return tile("routes", name, todayWords(counted), number(counted?.count, counted?.count === 1 ? "trip" : "trips"));
  });
  const occupancy = Object.entries(cameraState.inside);
  const zones = occupancy.map(([name, count]) => tile("zones", name, "now", number(count, "inside")));
  return [...lines, ...routes, ...zones];
}
