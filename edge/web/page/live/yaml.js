// A draft's edits as YAML that can be laid over the unit's configuration.

import { NAMED_KINDS, keyOf } from "./draft.js";

const OPTIONAL = { lines: ["classes", "anchor"], zones: ["classes", "anchor"], routes: ["distance"] };
const NOT_TEXT = /^(null|true|false|yes|no|on|off|y|n)$/i;
// JSON leaves these as they are, but YAML takes them for line breaks, or some of its parsers refuse them.
const NEEDS_ESCAPE = /[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff\u{10000}-\u{10ffff}]/gu;

function text(value) {
  if (/^[a-z][\w-]*$/i.test(value) && !NOT_TEXT.test(value)) return value;
  const escaped = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`;
  const literal = value.split("${").join("$${"); // or the configuration would take it for a variable
  return JSON.stringify(literal).replace(NEEDS_ESCAPE, escaped);
}

function inline(value) {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  return typeof value === "string" ? text(value) : JSON.stringify(value);
}

const indented = (lines) => lines.map((line) => `  ${line}`);

// Returns the options that the files may give a figure. Those of one that the page has saved are hidden behind it.
function optionsInFiles(figure, cameraState, draft) {
  const key = keyOf(figure);
  const inUse = Object.keys(draft.valueInUse(key) ?? {});
  return cameraState.saved.includes(key) ? [...inUse, ...OPTIONAL[figure.kind]] : inUse;
}

// Maps are merged, so an option that a file has, and the draft has not, must be taken back with null.
function namedFigure(name, options, earlierOptions) {
  if (!options) return [`${text(name)}: null`];
  const names = new Set([...Object.keys(options), ...earlierOptions]);
  const lines = [...names].map((option) => `${option}: ${inline(options[option] ?? null)}`);
  return [`${text(name)}:`, ...indented(lines)];
}

// `cameraState` is the camera's part of /page/state.
export function toYaml(cameraState, draft) {
  const { changes } = draft;
  const lines = [];
  const needsTracking = changes.some(({ kind, after }) => NAMED_KINDS.includes(kind) && after);
  if (needsTracking && cameraState.tracking === false) lines.push("tracking: true");
  for (const kind of NAMED_KINDS) {
    const figures = changes
      .filter((change) => change.kind === kind)
      .flatMap((change) => namedFigure(change.name, change.after, optionsInFiles(change, cameraState, draft)));
    if (figures.length) lines.push(`${kind}:`, ...indented(figures));
  }
  if (draft.edits.has("ignore")) {
    // A list replaces the one before it, so all the masks are given.
    const masks = draft.value("ignore").map((mask) => `- ${inline(mask)}`);
    lines.push(masks.length ? "ignore:" : "ignore: null", ...indented(masks));
  }
  if (draft.edits.has("region")) lines.push(`region: ${inline(draft.value("region"))}`);
  return ["cameras:", ...indented([`${text(cameraState.name)}:`, ...indented(lines)]), ""].join("\n");
}
