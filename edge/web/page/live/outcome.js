// What becomes of a draft: its problems and conflicts, the unit's answer, and the YAML for the configuration.

import { editingNote } from "../account.js";
import { $, button, el, fill, prose } from "../dom.js";
import { NAMED_KINDS, capitalised, describe, splitKey } from "./draft.js";
import { toYaml } from "./yaml.js";

export const inWords = (keys) => keys.map((key) => describe(splitKey(key))).join(", ");

function conflictNotice(key) {
  const choice = (text, name) => Object.assign(button("", text), { name, value: key });
  const words = `${capitalised(inWords([key]))} changed on the unit while you were editing, and not as in your draft.`;
  const choices = el("div", "row", choice("Keep mine", "keepMine"), choice("Take the unit’s", "takeTheirs"));
  return el("div", "notice degraded", el("p", "", words), choices);
}

export class Outcome {
  // `changed` is called whenever the draft has changed.
  constructor(form, draft, changed) {
    this.form = form;
    this.fields = form.elements;
    this.draft = draft;
    this.couldEdit = null;
    this.fields.copy.onclick = () => this.copy();
    $(".conflicts", form).onclick = ({ target }) => {
      if (target.name === "keepMine") draft.keepMine(target.value);
      else if (target.name === "takeTheirs") draft.takeTheirs(target.value);
      else return;
      changed();
    };
  }

  // Shows news until the next edit. `state` is ok or critical, and no text clears it.
  say(state, text) {
    fill($(".answer", this.form), ...(text ? [el("p", `notice ${state}`, el("span", "", ...prose(text)))] : []));
  }

  // navigator.clipboard exists only under HTTPS.
  copy() {
    this.fields.yaml.select();
    fill(this.fields.copy, document.execCommand("copy") ? "Copied" : "Copy it by hand");
  }

  // `problems` are the draft's own, and `isReady` tells whether it has edits that can be given to the unit.
  render(cameraState, state, problems, isReady) {
    const { form } = this;
    fill($(".problems", form), ...problems.map((problem) => el("p", "notice degraded", problem)));
    fill($(".conflicts", form), ...this.draft.conflicts.map(conflictNotice));
    fill($(".access", form), ...editingNote(state));
    if (state.can_edit !== this.couldEdit) $(".as-yaml", form).open = !state.can_edit;
    this.couldEdit = state.can_edit;
    $(".as-yaml", form).hidden = !isReady;
    $(".layer-caution", form).hidden = !cameraState.saved.some((key) => this.draft.edits.has(key));
    this.renderYaml(isReady ? toYaml(cameraState, this.draft) : "");
  }

  renderYaml(yaml) {
    const { fields, draft } = this;
    if (fields.yaml.value === yaml) return;
    Object.assign(fields.yaml, { value: yaml, rows: Math.min(yaml.split("\n").length, 14) });
    fill(fields.copy, "Copy");
    fill($(".not-in-use b", this.form), `The unit does not use this yet: ${inWords([...draft.edits.keys()])}.`);
    const removes = draft.changes.some(({ kind, after }) => NAMED_KINDS.includes(kind) && after === null);
    $(".alert-caution", this.form).hidden = !removes;
  }
}
