// Puts an event into words, for the list of recent ones and for its own page.

import { el } from "./dom.js";
import { duration } from "./health.js";

export const CLOCK_NOTE = "* The unit’s clock was not synchronised.";
const REASONS = new Map([["unwatched", "while not watched"], ["edited", "through an edit"]]);

function alertHeadline(event) {
  const objects = event.count > 1 ? `${event.count} × ${event.label}` : event.label;
  const place = event.zone ? ` in ${event.zone}` : event.line ? ` at ${event.line}` : event.route ? ` on ${event.route}` : "";
  return [el("b", "", event.alert), ": ", el("bdi", "", objects), place];
}

export function headline(event) {
  const object = el("b", "", el("bdi", "", event.label), ` #${event.track}`);
  switch (event.type) {
    case "alert": return alertHeadline(event);
    case "line_crossed": return [object, ` crossed ${event.line}, ${event.direction}`];
    case "route_completed": return [object, ` took ${event.route}`];
    case "zone_entered": return [object, ` entered ${event.zone}`];
    case "zone_left": return [object, ` left ${event.zone}`];
    case "object_appeared": return [object, " appeared"];
    case "object_left": return [object, " went away"];
    case "alert_switched": return [el("b", "", event.alert), " was switched"];
    case "plugin": return [el("b", "", event.plugin), " reported"];
    case "health_changed": return [el("b", "", "Health"), ` is ${event.status}`];
    default: return [event.type];
  }
}

function timeText(event) {
  const time = new Date(event.time);
  const today = time.toDateString() === new Date().toDateString();
  return (today ? time.toLocaleTimeString() : time.toLocaleString()) + (event.clock_synced ? "" : "*");
}

export function details(event) {
  const dwell = event.dwell === undefined ? "" : `after ${duration(event.dwell)}`;
  const speed = event.speed_kmh ? `${Math.round(event.speed_kmh)} km/h` : "";
  return [timeText(event), event.camera, dwell, speed, REASONS.get(event.reason), event.message].filter(Boolean);
}
