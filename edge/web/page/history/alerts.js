// The card of the alerts: the latest ones, and a switch for each.

import { editingNote } from "../account.js";
import { $, arrange, button, el, fill, prose, showText } from "../dom.js";
import { shortTime } from "../event-words.js";
import { failureText, post } from "../network.js";
import { thumbnail } from "./event-dialog.js";
import { EventFeed } from "./feed.js";

const LATEST_SHOWN = 3;
const NO_ANSWER = "The unit does not answer, so the alert may not be switched. Check the network, and try again.";

class AlertSwitch {
  constructor(name) {
    this.name = name;
    this.run = null;
    this.switchedAt = -Infinity; // by the unit's clock
    this.word = el("span", "quiet");
    this.button = button("", el("b", "", name), this.word, el("span", "track"));
    Object.assign(this.button, { role: "switch", ariaLabel: name, onclick: () => this.toggle() });
    this.element = el("li", "", this.button);
  }

  update({ status, can_edit: canEdit }) {
    this.button.disabled = !canEdit;
    if (status.run !== this.run) this.switchedAt = -Infinity; // that clock starts anew with the board
    this.run = status.run;
    // A status is made once a second, and one from before the switch would flip it back.
    if (status.monotonic > this.switchedAt) this.show(status.alerts[this.name].on);
  }

  show(isOn) {
    this.button.ariaChecked = String(isOn);
    fill(this.word, isOn ? "on" : "off");
  }

  async toggle() {
    if (this.button.ariaBusy === "true") return;
    const on = this.button.ariaChecked !== "true";
    this.button.ariaBusy = "true"; // a disabled button would lose the focus
    fill($("#switch-problem"));
    try {
      this.switchedAt = (await post("switch", { alert: this.name, on })).at;
      this.show(on);
    } catch (error) {
      fill($("#switch-problem"), ...prose(`${this.name}: ${failureText(error, NO_ANSWER)}`));
    }
    this.button.ariaBusy = "false";
  }
}

export class AlertsCard {
  constructor(section, dialog) {
    this.section = section;
    this.dialog = dialog;
    this.switches = new Map(); // by name
    this.feed = null; // until there is an alert in the configuration
    $("#new-alerts").onclick = () => {
      $("#alerts-title").focus();
      this.feed.restart();
    };
  }

  update(state) {
    const names = Object.keys(state.status.alerts);
    $("#alerts").hidden = !names.length;
    if (names.length && !this.feed) {
      this.feed = new EventFeed(this.section, LATEST_SHOWN, this);
      this.feed.restart("type=alert");
    }
    this.switches = new Map(names.map((name) => [name, this.switches.get(name) || new AlertSwitch(name)]));
    for (const alertSwitch of this.switches.values()) alertSwitch.update(state);
    arrange($("#switches"), [...this.switches.values()].map(({ element }) => element));
    fill($("#switch-note"), ...editingNote(state));
  }

  show(events, { isFirst }) {
    if (isFirst) $("#latest-alerts").replaceChildren();
    for (const event of events) {
      const words = [el("p", "", el("b", "", event.alert)), el("p", "quiet", shortTime(event))];
      $("#latest-alerts").append(el("li", "", this.dialog.linkTo(event, thumbnail(event), ...words)));
    }
  }

  showProgress({ isLoading, isEmpty, problem }) {
    const hasNone = isEmpty && !isLoading;
    showText($("#latest-alerts-note"), hasNone ? problem || "No alert is stored." : "");
  }

  showNew(text) {
    showText($("#new-alerts"), text);
  }
}
