// Puts counts, coverage and the unit's times into words.
//
// A time comes as in 2026-03-01T09:00:00+01:00, and is shown as it is written. The browser's own zone plays no part.

import { failureText } from "../network.js";
import { watchedText } from "../words.js";

export const speedText = (kmh) => (kmh === null ? "–" : kmh.toFixed(1));
export const sumOf = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);

export const dayOf = (time) => time.slice(0, 10);
export const clockOf = (time) => time.slice(11, 16);
export const offsetOf = (time) => `UTC${time.slice(19)}`;

// Returns watched, partly or unwatched.
export function coverageKind({ coverage, labels }) {
  if (coverage >= 1) return "watched";
  return coverage > 0 || labels.length ? "partly" : "unwatched";
}

export function coverageText(counts) {
  const kind = coverageKind(counts);
  if (kind === "unwatched") return "not watched";
  if (kind === "watched") return "fully watched";
  return watchedText(counts.coverage);
}

export function problemText(error) {
  return `These counts are not up to date. ${failureText(error)}`;
}
