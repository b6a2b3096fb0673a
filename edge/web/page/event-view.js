// Shows one event with its picture and its clip: on the event's own page, and in the History view.

import { el, fill, showText, sleep } from "./dom.js";
import { CLOCK_NOTE, details, fullTime, headline } from "./event-words.js";
import { Refusal, failureText, getFrom, visible } from "./network.js";

const CLIP_NOTES = new Map([
  ["coming", "The clip is about to begin."],
  ["recording", "The clip is still being recorded."],
  ["cut", "The recording of this clip was interrupted."],
  ["gone", "The clip is gone. It made room for newer ones, or could not be written."],
]);
const CANNOT_PLAY = "The clip does not play. Load this page again, or save the clip: many browsers lack H.265.";
const PICTURE_IS_GONE = "The picture is gone. It made room for newer ones.";
const SEARCH_SECONDS = 30; // that the unit may take to find an old event
const TRIES_FOR_NEW_EVENT = 3; // a message can be faster than the store

function part(tag, name, properties = {}) {
  return Object.assign(document.createElement(tag), { id: `event-${name}`, ...properties });
}

export class EventView {
  // `root` leads from the document's address to the page's own: "" or "../".
  constructor(container, root) {
    this.root = root;
    this.isClosed = false;
    this.clipState = null;
    this.headline = part("h1", "headline", { textContent: "Event" });
    this.details = part("p", "details", { className: "quiet" });
    this.problem = part("p", "problem", { className: "notice critical", role: "alert", hidden: true });
    this.image = Object.assign(new Image(), { alt: "The picture of the event" });
    this.picture = part("a", "picture", { hidden: true });
    this.video = part("video", "clip", { controls: true, muted: true, playsInline: true, hidden: true });
    this.pictureNote = part("p", "picture-note", { className: "notice", hidden: true });
    this.clipNote = part("p", "clip-note", { className: "notice", role: "status", hidden: true });
    this.clockNote = part("p", "clock-note", { className: "quiet", hidden: true });
    this.download = part("a", "download", { textContent: "Save the clip", download: "", hidden: true });

    this.picture.append(this.image);
    this.video.setAttribute("aria-label", "The clip of the event");
    this.video.onerror = () => {
      if (this.clipState !== "recording") showText(this.clipNote, CANNOT_PLAY);
    };
    container.replaceChildren(
      el("header", "", this.headline, this.details),
      this.problem,
      el("div", "event-media", this.picture, this.video),
      this.pictureNote,
      this.clipNote,
      this.clockNote,
      this.download,
    );
  }

  showWords(event) {
    fill(this.headline, ...headline(event));
    this.details.textContent = [event.device, fullTime(event), ...details(event)].filter(Boolean).join(" · ");
    showText(this.clockNote, event.clock_synced ? "" : CLOCK_NOTE);
  }

  // Asks for the event until nothing about it can change any more. `onShown` is called after each answer.
  async follow(id, onShown = () => {}) {
    for (let tries = 1; ; tries++) {
      await visible();
      if (this.isClosed) return;
      try {
        const answer = await getFrom(`${this.root}page/event/${encodeURIComponent(id)}`, "json", SEARCH_SECONDS);
        if (this.isClosed) return;
        this.show(answer);
        onShown();
        if (!["coming", "recording"].includes(answer.clip)) return;
      } catch (error) {
        showText(this.problem, failureText(error, "The unit does not answer. Trying again."));
        if (error instanceof Refusal && error.status !== 503 && tries >= TRIES_FOR_NEW_EVENT) return;
      }
      await sleep(1);
    }
  }

  // Stops asking, and ends the clip's download.
  close() {
    this.isClosed = true;
    this.video.removeAttribute("src");
    this.video.load();
  }

  show({ event, picture, clip }) {
    showText(this.problem, "");
    this.showWords(event);
    this.picture.hidden = !picture;
    if (picture && !this.picture.href) {
      this.picture.href = this.root + picture;
      this.image.src = this.root + picture;
    }
    showText(this.pictureNote, event.snapshot && !picture ? PICTURE_IS_GONE : "");
    if (clip !== this.clipState) this.showClip(event.clip, clip);
  }

  showClip(name, state) {
    this.clipState = state;
    const exists = ["recording", "complete", "cut"].includes(state);
    const address = `${this.root}clips/${encodeURIComponent(name)}`;
    this.video.hidden = !exists;
    if (exists) this.loadClip(`${address}?${state}`); // under the same address, it would keep the old bytes
    Object.assign(this.download, { href: address, hidden: !exists || state === "recording" });
    showText(this.clipNote, CLIP_NOTES.get(state));
  }

  // A player keeps the length that a clip had when it was loaded, so a clip that has grown is loaded again.
  loadClip(address) {
    const { src, currentTime, paused, ended } = this.video;
    const wasPausedByUser = src && paused && !ended;
    this.video.src = address;
    this.video.currentTime = currentTime;
    if (!wasPausedByUser) this.video.play().catch(() => {}); // a browser that saves power may refuse
  }
}
