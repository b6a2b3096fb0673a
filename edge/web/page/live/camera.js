// One camera's card. It fetches frames only while it is on the screen.

import { $, fill, sleep } from "../dom.js";
import { Editor } from "./editor.js";
import { duration } from "../words.js";
import { get, visible } from "../network.js";
import { boxes, separateTags } from "./overlay.js";
import { tiles } from "./tiles.js";
import { Why } from "./why.js";

const OLD_SECONDS = 3; // from which a picture's age is shown
const NEWLINE = 10;

export class Camera {
  constructor(name) {
    this.name = name;
    this.card = $("#camera").content.firstElementChild.cloneNode(true);
    this.picture = $(".picture", this.card);
    this.today = null; // the latest counts
    this.serial = 0;
    this.trails = new Map();
    this.editor = new Editor(name, this.card);
    fill($("h2", this.card), name);
    this.observer = new IntersectionObserver((entries) => (this.onScreen = entries.pop().isIntersecting));
    this.observer.observe(this.picture);
    this.why = new Why(this.card);
    this.follow();
  }

  end() {
    this.ended = true;
    this.observer.disconnect();
  }

  // Shows a reason in place of the picture, or the picture again if there is none.
  cover(reason) {
    this.covered = Boolean(reason);
    this.picture.classList.toggle("covered", this.covered);
    fill($(".cover", this.card), reason || "");
  }

  update(cameraState, state) {
    if (this.run !== state.status.run) {
      // A restarted daemon numbers its frames and tracks afresh.
      this.run = state.status.run;
      this.serial = 0;
      this.trails = new Map();
    }
    this.cameraState = cameraState;
    this.cover(cameraState.no_picture);
    if (!cameraState.no_picture && !this.takenAt) fill($(".cover", this.card), "Waiting for a frame");
    const age = (performance.now() - this.takenAt) / 1000;
    const fps = new Map(Object.entries(state.status.cameras)).get(this.name)?.detect_fps ?? 0;
    const old = age > OLD_SECONDS && this.onScreen ? ` · picture is ${duration(age)} old` : "";
    fill($(".rate", this.card), `${fps.toFixed(1)} fps${old}`);
    this.showCounts(this.today);
    this.editor.update(cameraState, state);
  }

  showCounts(today) {
    this.today = today;
    fill($(".counts", this.card), ...tiles(this.cameraState, today));
  }

  async follow() {
    while (!this.ended) {
      await visible();
      try {
        const address = `frames/${this.name}?after=${this.serial}${this.why.on ? "&why=1" : ""}`;
        if (!(this.onScreen || this.why.listIsOnScreen) || this.covered) await sleep(0.2);
        else await this.show(await get(address, "arrayBuffer"));
      } catch (error) {
        await sleep(1); // the unit is busy or gone, which the picture's age or the heading shows
      }
    }
  }

  // The body is a line of JSON, followed by a JPEG.
  async show(body) {
    if (!body) return;
    const bytes = new Uint8Array(body);
    const end = bytes.indexOf(NEWLINE);
    const frame = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    const image = Object.assign(new Image(), { alt: `Camera ${this.name}`, draggable: false });
    image.src = URL.createObjectURL(new Blob([bytes.subarray(end + 1)], { type: "image/jpeg" }));
    await image.decode().finally(() => URL.revokeObjectURL(image.src));
    this.serial = frame.serial;
    this.takenAt = performance.now() - 1000 * frame.age;
    $("img", this.picture).replaceWith(image);
    $(".boxes", this.card).replaceChildren(...boxes(frame.detections, this.trails));
    this.why.show(frame.why);
    if (!this.covered) this.cover(null);
    this.picture.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    separateTags(this.picture);
  }
}
