// The list of a draft's figures, and the fields of the selected one. With these, no pointer is needed.

import { $, arrange, button, el, fill, offer } from "../dom.js";
import { NAMED_KINDS, capitalised, describe, isSameFigure, keyOf, metres } from "./draft.js";
import { shifted, withCornerAfter, withCornerAt } from "./geometry.js";
import { MOST_CORNERS, nameProblem } from "./problems.js";
import { isPolygon } from "./sketch.js";

export const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);
const STEP = 0.005; // of the picture's side
const LARGE_STEP = 0.05;
const DISTANCE_PROBLEM = "Give a distance from 0.1 to 100000 metres, or none.";

export class FigureForm {
  // `changed` is called whenever the draft has changed.
  constructor(form, draft, sketch, changed) {
    this.form = form;
    this.fields = form.elements;
    this.draft = draft;
    this.sketch = sketch;
    this.changed = changed;
    this.entries = new Map(); // the list's buttons, which are kept so that they keep the focus
    this.shownKey = null; // of the figure whose name and distance are in the fields
    this.typingProblems = new Map(); // by field, for what was typed and could not go into the draft

    const { fields } = this;
    const on = (element, type, change) =>
      element.addEventListener(type, (event) => {
        if (draft.selected) change(event.target);
        changed();
      });
    on(fields.title, "input", ({ value }) => this.typeName(value.trim()));
    on(fields.distance, "input", (field) => this.typeDistance(field));
    on(fields.from, "change", ({ value }) => draft.setOption("from", value));
    on(fields.to, "change", ({ value }) => draft.setOption("to", value));
    on(fields.anchor, "change", ({ value }) => draft.setOption("anchor", value === "feet" ? null : value));
    on(fields.label, "change", ({ value }) => value && this.setClasses([...this.classes, value]));
    on($(".classes", form), "click", (target) => this.removeClass(target.closest("button")));
    on(fields.corner, "change", ({ value }) => draft.select(draft.selection, value ? Number(value) : null));
    on($(".arrows", form), "click", ({ value }) => ARROWS.has(value) && this.nudge(value));
    on(fields.flip, "click", () => draft.setPoints([...draft.selected.points].reverse()));
    on(fields.addCorner, "click", () => this.addCorner());
    on(fields.removeCorner, "click", () => this.removeCorner());
    on(fields.redraw, "click", () => sketch.startDrawing(draft.selection.kind, true));
    on(fields.removeFigure, "click", () => this.remove());
  }

  get classes() {
    return this.draft.selected.options.classes ?? [];
  }

  setClasses(classes) {
    this.draft.setOption("classes", classes.length ? classes : null);
  }

  removeClass(chip) {
    if (!chip) return;
    this.setClasses(this.classes.filter((label) => label !== chip.value));
    this.fields.label.focus();
  }

  noteTyping(field, problem) {
    if (problem) this.typingProblems.set(field, problem);
    else this.typingProblems.delete(field);
  }

  typeName(name) {
    const problem = nameProblem(this.draft, name);
    this.noteTyping(this.fields.title, problem);
    if (!problem) this.draft.rename(name);
    this.shownKey = keyOf(this.draft.selection);
  }

  typeDistance(field) {
    const isValid = field.validity.valid;
    this.noteTyping(field, isValid ? "" : DISTANCE_PROBLEM);
    if (isValid) this.draft.setOption("distance", field.value ? `${field.valueAsNumber}m` : null, "distance");
  }

  // Makes the fields show the draft again, whatever was typed into them.
  forgetTyping() {
    this.shownKey = null;
  }

  // Moves the selected point or figure the way of an arrow key.
  nudge(arrow, isLarge = false) {
    const { selected, corner } = this.draft;
    if (!selected?.points.length) return;
    const shift = ARROWS.get(arrow).map((sign) => sign * (isLarge ? LARGE_STEP : STEP));
    let points = shifted(selected.points, shift);
    if (corner !== null) points = withCornerAt(selected, corner, shifted([selected.points[corner]], shift)[0]);
    this.draft.setPoints(points, "nudge");
  }

  addCorner() {
    const { points } = this.draft.selected;
    const corner = this.draft.corner ?? points.length - 1;
    this.draft.setPoints(withCornerAfter(points, corner));
    this.draft.corner = corner + 1;
  }

  removeCorner() {
    const { selected, corner } = this.draft;
    this.draft.setPoints(selected.points.filter((_, index) => index !== corner));
    this.draft.corner = null;
  }

  remove() {
    this.sketch.stopDrawing();
    this.draft.remove();
  }

  focusSelected() {
    $('.figure-list [aria-pressed="true"]', this.form)?.focus({ preventScroll: true });
  }

  // `cameraState` is the camera's part of /page/state.
  render(cameraState) {
    const { selected } = this.draft;
    this.renderList(cameraState);
    this.renderTypedFields(selected);
    $(".selected-figure", this.form).hidden = !selected;
    if (!selected) return;
    for (const part of this.form.querySelectorAll("[data-kinds]")) {
      part.hidden = !part.dataset.kinds.split(" ").includes(selected.kind);
    }
    fill($("h3", this.form), capitalised(describe(selected)));
    fill($(".about-figure", this.form), this.about(selected, cameraState));
    if (selected.kind === "routes") {
      this.renderRoute(selected);
    } else {
      this.renderClasses(selected, cameraState.labels);
      this.renderCorners(selected);
    }
  }

  renderList(cameraState) {
    const { draft } = this;
    const earlier = this.entries;
    this.entries = new Map();
    for (const figure of draft.figures) {
      const words = describe(figure);
      const entry = earlier.get(words) ?? button(figure.kind);
      let mark = "";
      if (this.isUnsaved(figure)) mark = el("small", "", " unsaved");
      else if (cameraState.saved.includes(keyOf(figure))) mark = el("small", "", " from page");
      fill(entry, el("span", "", capitalised(words)), mark);
      entry.setAttribute("aria-pressed", isSameFigure(figure, draft.selection));
      entry.onclick = () => {
        this.sketch.stopDrawing();
        draft.select(figure);
        this.changed();
      };
      this.entries.set(words, entry);
    }
    arrange($(".figure-list", this.form), [...this.entries.values()]);
  }

  isUnsaved(figure) {
    const { draft } = this;
    if (figure.kind !== "ignore") return draft.edits.has(keyOf(figure));
    return !draft.valueInUse("ignore").some((mask) => String(mask) === String(figure.points));
  }

  about(figure, cameraState) {
    const key = keyOf(figure);
    const isGone = ({ kind, after }) => kind === figure.kind && after === null;
    const mayBeRenamed = NAMED_KINDS.includes(figure.kind) && this.draft.changes.some(isGone);
    if (mayBeRenamed && !this.draft.valueInUse(key)) {
      return "Counts are kept by name. Earlier ones stay under the old name, and this one starts afresh.";
    }
    if (cameraState.saved.includes(key)) return "It was saved from this page, and overrides the configuration files.";
    return "";
  }

  // What the user is typing is left alone, and so is a slip that they have yet to correct.
  renderTypedFields(figure) {
    const { title, distance } = this.fields;
    const key = figure && keyOf(figure);
    const isAnotherFigure = key !== this.shownKey;
    this.shownKey = key;
    if (isAnotherFigure) this.typingProblems.clear();
    const length = figure?.options.distance;
    for (const [field, value] of [[title, figure?.name ?? ""], [distance, length ? metres(length) : ""]]) {
      const hasProblem = this.typingProblems.has(field);
      field.setAttribute("aria-invalid", hasProblem);
      if (isAnotherFigure || (!hasProblem && field !== document.activeElement)) field.value = value;
    }
    fill($(".typing-problem", this.form), [...this.typingProblems.values()].join(" "));
  }

  renderRoute({ options }) {
    const lines = this.draft.names("lines");
    for (const end of ["from", "to"]) {
      const gone = lines.includes(options[end]) ? [] : [[options[end], `${options[end]} (gone)`]];
      offer(this.fields[end], [...gone, ...lines.map((name) => [name, name])], options[end]);
    }
  }

  renderClasses({ options }, labels) {
    const { classes } = this;
    const others = labels.filter((label) => !classes.includes(label)).sort((one, other) => one.localeCompare(other));
    offer(this.fields.label, [["", classes.length ? "add…" : "all"], ...others.map((label) => [label, label])], "");
    const chips = classes.map((label) => {
      const chip = Object.assign(button("", el("bdi", "", label), " ×"), { value: label });
      chip.setAttribute("aria-label", `Remove the class ${label}`);
      return chip;
    });
    fill($(".classes", this.form), ...chips);
    this.fields.anchor.value = options.anchor ?? "feet";
  }

  renderCorners(figure) {
    const { fields } = this;
    const { corner } = this.draft;
    const word = figure.kind === "lines" ? "end" : "corner";
    const choices = figure.points.map((_, index) => [index, `${word} ${index + 1}`]);
    offer(fields.corner, [["", "all of it"], ...choices], String(corner ?? ""));
    fields.addCorner.disabled = figure.points.length >= MOST_CORNERS;
    fields.removeCorner.disabled = !isPolygon(figure) || corner === null || figure.points.length <= 3;
  }
}
