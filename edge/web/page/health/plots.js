// The plots of the last hour. Pointing at one, or the arrow keys, read out a moment in all.

import { $, el, fill, percent, sheet, svg } from "../dom.js";
import { duration } from "../words.js";

const PLOTS = [
  { key: "fps", title: "Detection", unit: "fps", digits: 1, named: true },
  { key: "temperature", title: "Temperature", unit: "°C", digits: 1, floats: true },
  { key: "clocks", title: "Clocks", unit: "MHz", digits: 0, scale: 1e-6, named: true },
  { key: "power", title: "Power", unit: "W", digits: 1 },
];
const SPANS = [120, 300, 600, 1800, 3600]; // seconds; a young daemon's plots would otherwise be empty
let lastHour = null;
let span = SPANS[0];
let pointed = null; // the age in seconds at which the pointer is

// Returns round ends for the vertical axis. It starts at 0 unless it `floats`.
function limits(values, floats) {
  const least = Math.min(...values);
  const most = Math.max(...values);
  if (floats) return [10 * Math.floor((least - 1) / 10), 10 * Math.ceil((most + 1) / 10)];
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most)));
  return [0, power * [1, 1.2, 1.5, 2, 3, 4, 6, 8, 10, 12].find((step) => step * power >= 1.05 * most)];
}

// A missing reading leaves a gap. Each stretch starts with a dot, so that a lone reading shows.
function path(values, x, y) {
  const { ages, step } = lastHour;
  const joined = (index) => index > 0 && values[index - 1] !== null && ages[index - 1] - ages[index] < 3 * step;
  const place = (index) => `${x(ages[index])} ${y(values[index])}`;
  const command = (value, index) => {
    if (value === null) return "";
    return joined(index) ? `L${place(index)}` : `M${place(index)}h0`;
  };
  return values.map(command).join("");
}

function plot({ key, title, unit, digits, scale = 1, floats, named }, index) {
  const curves = lastHour.curves.filter((curve) => curve.plot === key);
  const heading = el("h3", "", title, el("span", "", ` ${unit}`));
  if (!curves.length) return el("div", "plot empty", heading, el("p", "quiet", "No sensor"));
  const series = curves.map(({ values }) => values.map((value) => (value === null ? null : value * scale)));
  const [low, high] = limits(series.flat().filter((value) => value !== null), floats);
  const x = (age) => 1 - age / span;
  const y = (value) => (high - value) / (high - low);
  const reading = (values, number) => {
    const text = values[index] === null ? "–" : values[index].toFixed(digits);
    if (!named) return el("span", "", el("b", "", text));
    return el("span", `named curve-${number % 6}`, `${curves[number].name} `, el("b", "", text));
  };
  const lines = series.map((values, number) => svg("path", { class: `curve-${number % 6}`, d: path(values, x, y) }));
  const chart = el("div", "chart", sheet(...lines), el("span", "high", `${high}`), el("span", "low", `${low}`));
  if (pointed !== null) chart.appendChild(el("span", "cursor")).style.left = percent(x(lastHour.ages[index]));
  return el("div", "plot", heading, chart, el("p", "readings", ...series.map(reading)));
}

function render() {
  const distances = lastHour.ages.map((age) => Math.abs(age - (pointed ?? 0)));
  const index = distances.indexOf(Math.min(...distances));
  fill($("#span"), pointed === null ? `last ${duration(span)}` : `${duration(lastHour.ages[index])} ago`);
  fill($("#plots"), ...PLOTS.map((description) => plot(description, index)));
}

function point(event) {
  const within = (box) => box.left <= event.clientX && event.clientX <= box.right;
  const box = [...document.querySelectorAll(".chart")].map((chart) => chart.getBoundingClientRect()).find(within);
  pointed = box && event.type !== "pointerleave" ? (span * (box.right - event.clientX)) / box.width : null;
  render();
}

function moveByKey(event) {
  const steps = { ArrowLeft: 1, ArrowRight: -1 }[event.key];
  if (!steps || event.altKey || event.metaKey) return; // with those, the keys go back and forward
  event.preventDefault();
  const age = Math.min((pointed ?? 0) + steps * lastHour.step, lastHour.ages[0] ?? 0);
  pointed = age > 0 ? age : null;
  render();
}

function showPresent() {
  pointed = null;
  render();
}

export function showPlots(latest) {
  lastHour = latest;
  span = SPANS.find((seconds) => seconds >= lastHour.ages[0]) || SPANS[0];
  $("#plots").onpointerdown = $("#plots").onpointermove = $("#plots").onpointerleave = point;
  $("#plots").onkeydown = moveByKey;
  $("#plots").onblur = showPresent;
  render();
}
