// The list of stored events. It changes only when the user asks, so that no row moves under a finger.

import { $, el, fill, showText } from "../dom.js";
import { CLOCK_NOTE, clockTime, dayWords, details, headline } from "../event-words.js";
import { timeZoneNote } from "../words.js";
import { thumbnail } from "./event-dialog.js";
import { EventFeed } from "./feed.js";

const PAGE_SIZE = 50;
const LONGEST_DETAILS = 120; // characters. A plug-in's data may have thousands
const NONE_STORED = "No event is stored yet. Objects are followed once there is a line, a zone or an output.";
const NONE_MATCH = "No stored event matches these filters.";

function shortened(text) {
  return text.length > LONGEST_DETAILS ? `${text.slice(0, LONGEST_DETAILS)}…` : text;
}

export class EventList {
  constructor(section, dialog) {
    this.dialog = dialog;
    this.filter = null;
    this.lastDay = null;
    this.feed = new EventFeed(section, PAGE_SIZE, this);
    $("#new-events").onclick = () => this.showNewest();
    $("#older-events").onclick = () => this.showOlder();
  }

  setFilter(filter) {
    if (filter === this.filter) return;
    this.filter = filter;
    this.feed.restart(filter);
  }

  showNewest() {
    const card = $("#stored-events");
    if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    $("#events-title").focus({ preventScroll: true });
    this.feed.restart();
  }

  // The keyboard goes on at the first row that was added, since the button has moved far down, or gone.
  async showOlder() {
    const links = $("#events").getElementsByTagName("a"); // a live collection
    const firstAdded = links.length;
    await this.feed.loadOlder();
    const isFocusLeft = [$("#older-events"), document.body].includes(document.activeElement);
    if (isFocusLeft) links[firstAdded]?.focus({ preventScroll: true });
  }

  show(events, { isFirst, zone }) {
    if (isFirst) {
      $("#events").replaceChildren();
      fill($("#events-clock-note"));
      this.lastDay = null;
    }
    if (zone) fill($("#events-zone"), timeZoneNote(zone));
    for (const event of events) {
      const day = dayWords(event);
      if (day !== this.lastDay) $("#events").append(el("li", "day", el("h3", "", day)));
      this.lastDay = day;
      $("#events").append(this.row(event));
      if (!event.clock_synced) fill($("#events-clock-note"), CLOCK_NOTE);
    }
  }

  row(event) {
    const facts = shortened([clockTime(event), ...details(event)].join(" · "));
    const words = el("div", "", el("p", "", ...headline(event)), el("p", "quiet", facts, event.clip ? " · clip" : ""));
    const isAlert = event.type === "alert"; // which may have the picture of its message
    const picture = event.snapshot || isAlert ? [thumbnail(event)] : [];
    return el("li", isAlert ? "alert" : "", this.dialog.linkTo(event, words, ...picture));
  }

  showProgress({ isLoading, isAtEnd, isEmpty, problem }) {
    $("#events").ariaBusy = String(isLoading);
    $("#older-events").hidden = isAtEnd || isEmpty;
    let note = "";
    if (problem) note = problem;
    else if (isLoading) note = "Searching…";
    else if (isEmpty) note = this.filter ? NONE_MATCH : NONE_STORED;
    else if (isAtEnd) note = "There are no older events.";
    fill($("#events-note"), note);
  }

  showNew(text) {
    showText($("#new-events"), text);
  }

  // While the store cannot be written, new events are in memory only. Their absence must not pass for quiet.
  showStore({ problem, waiting }) {
    const note = `Events that wait to be stored, and are not listed yet: ${waiting}. The Health view says why.`;
    fill($("#events-store-note"), problem && waiting ? note : "");
  }
}
