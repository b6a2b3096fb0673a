// A camera's editor. It joins the draft, the picture and the form, and saves the draft on the unit.

import { $, fill } from "../dom.js";
import { failureText, post } from "../network.js";
import { Draft, NAMED_KINDS, isSameFigure, listFigures } from "./draft.js";
import { ARROWS, FigureForm } from "./figure-form.js";
import { FigureLayer } from "./figures.js";
import { Outcome, inWords } from "./outcome.js";
import { MOST_FIGURES, draftProblems } from "./problems.js";
import { Sketch, isPolygon } from "./sketch.js";

const DRAWING_HINTS = {
  lines: "Swipe across the picture, or tap both ends.",
  zones: "Tap the corners, or swipe a rectangle.",
  ignore: "Tap the corners, or swipe a rectangle.",
  region: "Swipe a rectangle around all that the model should see.",
};
const SELECTED_HINTS = {
  lines: "Crossing the way of the arrow counts as in. Drag the line or an end.",
  zones: "Drag the zone or a corner. A small dot adds a corner.",
  routes: "It counts what crosses one line and then the other. A distance gives speeds.",
  ignore: "Motion and objects in a mask are ignored. A small dot adds a corner.",
  region: "The model sees only the region. Drag its outline or a corner.",
};
const SAVED = "Saved. The unit uses it now.";
const NO_ANSWER = "The unit did not answer. Your draft is kept: check the network, and save again.";

// The browser keeps a tab's draft, so that it outlasts a reload, as after signing in. It may refuse to store anything.
function storedEdits(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? [];
  } catch (error) {
    return [];
  }
}

function storeEdits(key, edits) {
  try {
    if (edits.size) sessionStorage.setItem(key, JSON.stringify([...edits]));
    else sessionStorage.removeItem(key);
  } catch (error) {
    // The warning on leaving still guards the draft.
  }
}

export class Editor {
  constructor(cameraName, card) {
    this.card = card;
    this.form = $(".editor", card);
    this.fields = this.form.elements;
    this.storageKey = `draft ${location.pathname} ${cameraName}`;
    this.cameraState = null; // the camera's part of /page/state
    this.state = null;
    this.isSaving = false;
    this.nextStateMayBeOld = false;

    const changed = () => this.changed();
    this.draft = new Draft(storedEdits(this.storageKey));
    this.layer = new FigureLayer($(".figures", card));
    this.sketch = new Sketch($(".sketch", card), this.draft, changed);
    this.figureForm = new FigureForm(this.form, this.draft, this.sketch, changed);
    this.outcome = new Outcome(this.form, this.draft, changed);
    this.listen();
  }

  get isOpen() {
    return !this.form.hidden;
  }

  get hasUnsavedEdits() {
    return this.draft.edits.size > 0;
  }

  listen() {
    const { fields, card } = this;
    const onClick = (button, change) => {
      button.onclick = (event) => {
        change(event);
        this.changed();
      };
    };
    for (const button of fields.add) onClick(button, () => this.add(button.value));
    onClick(fields.done, () => this.sketch.stopDrawing());
    onClick(fields.undo, () => this.undo());
    onClick(fields.discard, () => this.discard());
    fields.middle.onclick = () => {
      this.sketch.placeInTheMiddle();
      this.changed();
      this.figureForm.focusSelected();
    };
    fields.save.onclick = () => this.save();
    $(".edit", card).onclick = () => this.toggle();
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onkeydown = this.sketch.element.onkeydown = (event) => this.pressKey(event);
  }

  update(cameraState, state) {
    this.state = state;
    // A request for the state may have been under way during a save.
    if (this.nextStateMayBeOld) {
      this.nextStateMayBeOld = false;
    } else {
      this.cameraState = cameraState;
      const applied = this.draft.follow(cameraState.figures);
      if (applied.length) {
        this.outcome.say("ok", `The unit now uses your edit of ${inWords(applied)}.`);
        storeEdits(this.storageKey, this.draft.edits);
      }
    }
    this.render();
  }

  toggle() {
    const open = !this.isOpen;
    this.form.hidden = this.sketch.element.hidden = !open;
    this.card.classList.toggle("editing", open);
    this.sketch.stopDrawing();
    this.render();
    if (open) this.card.scrollIntoView({ block: "start" });
  }

  add(kind) {
    const { draft, sketch } = this;
    const wasDrawingIt = sketch.drawing?.kind === kind && !sketch.drawing.placed;
    sketch.stopDrawing();
    if (kind === "routes") {
      const [from, to] = draft.names("lines");
      draft.add(kind, { from, to });
    } else if (!wasDrawingIt) {
      sketch.startDrawing(kind);
    }
  }

  undo() {
    const { draft, sketch } = this;
    if (sketch.drawing?.points.length) {
      sketch.drawing.points.pop();
      return;
    }
    const drawn = sketch.drawing?.placed ? draft.selection : null;
    draft.undo();
    this.figureForm.forgetTyping();
    if (!drawn || !isSameFigure(drawn, draft.selected)) sketch.stopDrawing();
  }

  discard() {
    this.sketch.stopDrawing();
    this.draft.discard();
  }

  // Fields and menus keep their own keys.
  pressKey(event) {
    const { key, target } = event;
    if (target.matches("input, select, textarea") || event.altKey || this.isSaving) return;
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z") return;
      this.undo();
    } else if (key === "Escape") {
      this.sketch.stopDrawing();
    } else if (ARROWS.has(key) && this.draft.selected?.points.length) {
      this.figureForm.nudge(key, event.shiftKey);
    } else if (key === "Delete" && this.draft.selected) {
      this.figureForm.remove();
    } else {
      return;
    }
    event.preventDefault();
    this.changed();
  }

  async save() {
    if (this.isSaving) return;
    const { draft, outcome } = this;
    this.sketch.stopDrawing();
    this.isSaving = true;
    outcome.say("", "");
    this.render();
    try {
      const { figures, saved } = await post("figures", { camera: this.cameraState.name, changes: draft.changes });
      this.cameraState = { ...this.cameraState, figures, saved };
      this.nextStateMayBeOld = true;
      draft.forgetEdits();
      draft.follow(figures);
      storeEdits(this.storageKey, draft.edits);
      outcome.say("ok", SAVED);
    } catch (error) {
      // Where only the answer was lost, the unit's state may have shown meanwhile that it uses the edits.
      if (this.hasUnsavedEdits) outcome.say("critical", failureText(error, NO_ANSWER));
      else outcome.say("ok", SAVED);
    }
    this.isSaving = false;
    this.render();
    $(".answer", this.form).scrollIntoView({ block: "nearest" });
  }

  changed() {
    this.outcome.say("", "");
    storeEdits(this.storageKey, this.draft.edits);
    this.render();
  }

  render() {
    const { draft, card } = this;
    const closedText = this.hasUnsavedEdits ? "Edit (unsaved)" : "Edit";
    fill($(".edit", card), this.isOpen ? "Close" : closedText);
    card.classList.toggle("unsaved", this.hasUnsavedEdits);
    $(".edit", card).setAttribute("aria-expanded", this.isOpen);
    if (!this.isOpen) {
      this.layer.show(listFigures(draft.inUse));
      return;
    }
    const focused = document.activeElement;
    const hadFocus = this.form.contains(focused);
    this.layer.show(this.emphasisedFigures());
    this.sketch.render();
    this.figureForm.render(this.cameraState);
    const problems = draftProblems(draft);
    const isReady = this.hasUnsavedEdits && !problems.length && !this.figureForm.typingProblems.size;
    this.outcome.render(this.cameraState, this.state, problems, isReady);
    this.renderTools();
    this.renderActions(isReady);
    // A button that has gone, or been disabled, would leave the keyboard nowhere.
    if (hadFocus && (focused.disabled || !focused.offsetParent)) $(".hint", this.form).focus({ preventScroll: true });
  }

  // A route is shown by its two lines.
  emphasisedFigures() {
    const { figures, selected } = this.draft;
    const ends = selected?.kind === "routes" ? [selected.options.from, selected.options.to] : [];
    const isEnd = ({ kind, name }) => kind === "lines" && ends.includes(name);
    const standsOut = (figure) => isSameFigure(figure, selected) || isEnd(figure);
    return figures.map((figure) => (standsOut(figure) ? { ...figure, emphasis: "selected" } : figure));
  }

  canAdd(kind) {
    const count = this.draft.names(kind).length;
    if (NAMED_KINDS.includes(kind) && !this.state.located) return false;
    if (kind === "routes" && this.draft.names("lines").length < 2) return false;
    return count < (kind === "region" ? 1 : MOST_FIGURES);
  }

  hint() {
    const { drawing } = this.sketch;
    const { selected } = this.draft;
    if (drawing?.placed) return "Tap for more corners, or drag one.";
    if (drawing?.points.length === 1 && !isPolygon(drawing)) return "Now tap its other end.";
    if (drawing) return DRAWING_HINTS[drawing.kind];
    if (selected) return SELECTED_HINTS[selected.kind];
    if (!this.state.located) return "This model is a classifier. Lines and zones need one that says where things are.";
    return "Add a figure, or tap one to change it. A route needs two lines.";
  }

  renderTools() {
    const { fields } = this;
    const { drawing } = this.sketch;
    for (const button of fields.add) {
      button.disabled = !this.canAdd(button.value);
      if (button.value !== "routes") button.setAttribute("aria-pressed", drawing?.kind === button.value);
    }
    fill($(".hint", this.form), this.hint());
    fields.middle.hidden = !drawing || drawing.placed;
    fields.done.hidden = !drawing?.placed;
  }

  renderActions(isReady) {
    const { fields, isSaving } = this;
    fields.undo.disabled = isSaving || !(this.draft.history.length || this.sketch.drawing?.points.length);
    fields.discard.disabled = isSaving || !this.hasUnsavedEdits;
    fields.save.hidden = !this.state.can_edit;
    fields.save.disabled = !isReady && !isSaving;
    fill(fields.save, isSaving ? "Saving…" : "Save");
    // An edit that was made during a save would be forgotten with the saved ones.
    for (const part of this.card.querySelectorAll(".sketch, .tools, .conflicts, .figure-list, .selected-figure")) {
      part.inert = isSaving;
    }
  }
}
