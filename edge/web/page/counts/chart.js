// The chart's controls: which line or route, label and period it shows. It fetches that period and keeps it fresh.

import { $, fill, offer } from "../dom.js";
import { get, poll } from "../network.js";
import { timeZoneNote } from "../words.js";
import { showBars, startBars } from "./bars.js";
import { dayOf, problemText } from "./words.js";

const DAYS_IN_A_STEP = { hour: 1, day: 30 };
const REFRESH_SECONDS = { hour: 4, day: 30 }; // a month costs the unit more than a day
const DAY_MILLISECONDS = 86400_000;

// What the user has chosen. A null day is today, also after midnight, and a null label stands for all.
const chosen = { by: "hour", day: null, figure: null, label: null };
let shown = null; // the unit's last answer, with its `by`
let requestNumber = 0;
let refreshDue = 0; // by performance.now()

const control = (name) => $(`#count-chart [name=${name}]`);
const keyOf = ({ kind, camera, name }) => JSON.stringify([kind, camera, name]);

async function load() {
  const number = ++requestNumber;
  const { by, day } = chosen;
  refreshDue = Infinity;
  let answer = null;
  let problem = "";
  try {
    answer = await get(`counts/chart?${new URLSearchParams(day ? { by, day } : { by })}`);
  } catch (error) {
    problem = problemText(error);
  }
  if (number !== requestNumber) return; // the user has chosen another period meanwhile
  refreshDue = performance.now() + 1000 * REFRESH_SECONDS[answer ? by : "hour"];
  fill($("#count-chart-problem"), problem);
  $("#count-drawing").classList.toggle("outdated", !answer);
  if (!answer) return;
  const isRefresh = shown?.by === by && shown.day === answer.day;
  shown = { ...answer, by };
  render(isRefresh);
}

// A refresh leaves a list alone while it has the focus, since it may be open under a finger.
function offerUnlessInUse(select, choices, value, isRefresh) {
  const isInUse = document.activeElement === select && select.value === value;
  if (!(isRefresh && isInUse)) offer(select, choices, value);
}

function figureChoice(figure) {
  const notes = [figure.camera];
  if (figure.kind === "routes") notes.push("route");
  if (figure.removed) notes.push("removed");
  return [keyOf(figure), `${figure.name} (${notes.join(", ")})`];
}

function labelChoices(figure) {
  const labels = new Set(figure.intervals.flatMap((counts) => counts.labels.map((row) => row.label)));
  if (chosen.label !== null) labels.add(chosen.label);
  return [["null", "All labels"], ...[...labels].sort().map((label) => [JSON.stringify(label), label])];
}

// The intervals that are still to come are left out of the file.
function downloadAddress(figure) {
  const query = new URLSearchParams({
    format: "csv",
    every: shown.by === "hour" ? "1h" : "1d",
    since: shown.intervals[0].start,
    until: (shown.intervals.find((interval) => interval.current) ?? shown.intervals.at(-1)).end,
  });
  if (figure.kind === "routes") query.set("routes", "true");
  return `counts?${query}`;
}

function zoneText() {
  const text = timeZoneNote(shown.zone);
  const unitMinutes = (Date.parse(`${shown.now.slice(0, 19)}Z`) - Date.parse(shown.now)) / 60_000;
  return unitMinutes === -new Date().getTimezoneOffset() ? text : `${text} This device is in another time zone.`;
}

function showPeriodControls() {
  for (const button of document.querySelectorAll("#count-chart [name=by]")) {
    button.setAttribute("aria-pressed", button.value === chosen.by);
  }
  // A button that became `disabled` would lose the focus.
  control("later").setAttribute("aria-disabled", chosen.day === null);
  control("today").setAttribute("aria-disabled", chosen.day === null);
  const field = control("day");
  field.setAttribute("aria-label", chosen.by === "hour" ? "Day" : "Last day");
  if (!shown || document.activeElement === field) return;
  field.max = dayOf(shown.now);
  field.value = chosen.day ?? dayOf(shown.now);
}

function render(isRefresh) {
  const figure = shown.figures.find((each) => keyOf(each) === chosen.figure) ?? shown.figures[0];
  showPeriodControls();
  fill($("#count-zone"), zoneText());
  $("#count-empty").hidden = Boolean(figure);
  for (const selector of ["#count-drawing", ".count-choices", "#count-download"]) $(selector).hidden = !figure;
  if (!figure) return;
  chosen.figure ??= keyOf(figure); // so that a new line does not take its place
  offerUnlessInUse(control("figure"), shown.figures.map(figureChoice), keyOf(figure), isRefresh);
  offerUnlessInUse(control("label"), labelChoices(figure), JSON.stringify(chosen.label), isRefresh);
  $("#count-download").href = downloadAddress(figure);
  showBars(shown, figure, chosen.label);
}

function choosePeriod(changes) {
  Object.assign(chosen, changes);
  if (shown && chosen.day >= dayOf(shown.now)) chosen.day = null;
  showPeriodControls();
  load();
}

function step(direction) {
  if (!shown) return;
  const from = Date.parse(chosen.day ?? dayOf(shown.now)); // as a day in UTC, which always has 24 hours
  const to = new Date(from + direction * DAYS_IN_A_STEP[chosen.by] * DAY_MILLISECONDS);
  choosePeriod({ day: dayOf(to.toISOString()) });
}

function chooseCounts(changes) {
  Object.assign(chosen, changes);
  render(false);
}

export function startChart(section) {
  startBars();
  for (const button of section.querySelectorAll("[name=by]")) button.onclick = () => choosePeriod({ by: button.value });
  control("earlier").onclick = () => step(-1);
  control("later").onclick = () => step(1);
  control("today").onclick = () => choosePeriod({ day: null });
  control("day").onchange = ({ target }) => {
    if (target.value && target.validity.valid) choosePeriod({ day: target.value }); // not while it is half typed
  };
  control("day").onblur = showPeriodControls;
  control("figure").onchange = ({ target }) => chooseCounts({ figure: target.value, label: null });
  control("label").onchange = ({ target }) => chooseCounts({ label: JSON.parse(target.value) });

  const loadIfDue = async () => {
    if (performance.now() >= refreshDue) await load();
  };
  poll(1, loadIfDue, () => {}, { within: section });
}
