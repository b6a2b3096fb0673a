// The filters above the list. They only change the address, and show what it says.

import { offer } from "../dom.js";
import { addressWith, settings } from "./address.js";

const TYPES = [
  ["", "All"],
  ["alert", "Alerts"],
  ["line_crossed", "Lines"],
  ["route_completed", "Routes"],
  ["zone_entered,zone_left", "Zones"],
  ["object_appeared,object_left", "Objects"],
  ["alert_switched", "Switches"],
  ["figures_saved", "Edits"],
  ["plugin", "Plug-ins"],
  ["health_changed", "Health"],
];
const CHOSEN_BY_HAND = "range";
// The value of each period is its `since` and its `until`.
const PERIODS = [
  ["|", "Any time"],
  ["1h|", "Last hour"],
  ["today|", "Today"],
  ["yesterday|today", "Yesterday"],
  ["7d|", "Last 7 days"],
  [CHOSEN_BY_HAND, "Between…"],
];
const FITS_A_FIELD = /^(\d{4}-\d\d-\d\dT\d\d:\d\d)?$/;

// A value from the address is offered too, such as a camera that has been removed since.
function offerWith(select, choices, value, words = value) {
  const isKnown = choices.some(([choice]) => choice === value);
  offer(select, isKnown ? choices : [...choices, [value, words]], value);
}

const withAll = (names) => [["", "All"], ...names.map((name) => [name, name])];

export class Filters {
  constructor(form) {
    this.fields = form.elements;
    this.wantsRange = false; // its fields are shown even while they are empty
    this.shownFor = null;
    this.state = null;
    form.onsubmit = (event) => event.preventDefault();
    form.onchange = ({ target }) => this.change(target);
  }

  change(field) {
    let changes = { [field.name]: field.value };
    if (field.name === "period") {
      this.wantsRange = field.value === CHOSEN_BY_HAND;
      const [since, until] = this.wantsRange ? ["", ""] : field.value.split("|");
      changes = { since, until };
    } else if (field.type === "datetime-local") {
      this.wantsRange = true;
    }
    location.replace(addressWith(changes));
    this.update(this.state);
  }

  update(state) {
    this.state = state;
    const chosen = settings();
    const value = (name) => chosen.getAll(name).filter(Boolean).join(",");
    const cameras = state.cameras.map((camera) => camera.name);
    const labels = [...new Set(state.labels)].sort();

    // Setting a field would undo a choice that is being made in it, so that is done only after a change.
    const shownFor = JSON.stringify([location.hash, this.wantsRange, cameras, labels]);
    if (shownFor === this.shownFor) return;
    this.shownFor = shownFor;

    offerWith(this.fields.camera, withAll(cameras), value("camera"));
    offerWith(this.fields.type, TYPES, value("type"));
    offerWith(this.fields.label, withAll(labels), value("label"));
    this.showPeriod(value("since"), value("until"));
  }

  showPeriod(since, until) {
    const fitsFields = FITS_A_FIELD.test(since) && FITS_A_FIELD.test(until);
    const isRange = fitsFields && Boolean(this.wantsRange || since || until);
    const words = `${since || "start"} to ${until || "now"}`;
    offerWith(this.fields.period, PERIODS, isRange ? CHOSEN_BY_HAND : `${since}|${until}`, words);
    for (const [name, moment] of Object.entries({ since, until })) {
      const field = this.fields[name];
      field.parentElement.hidden = !isRange;
      const text = isRange ? moment : "";
      if (field.value !== text) field.value = text;
    }
  }
}
