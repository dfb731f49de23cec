// What both pages share. A program's names are only ever put into the page as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const report = data.report;
const main = document.querySelector("main");

// Children that are strings become text, and null ones are left out.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child !== null));
  return made;
}

const card = (...children) => element("section", { className: "card" }, ...children);
const code = (text) => element("code", {}, text);
const faint = (text) => element("p", { className: "faint" }, text);
const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const framesText = (frames) => frames.join(" < ");

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; ++unit) bytes /= 1024;
  return `${Number(bytes.toPrecision(bytes < 1000 ? 3 : 4))} ${units[unit]}`;
}

function timeText(seconds, digits = 3) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return seconds === 0 ? "0" : `${Number((seconds * scale).toPrecision(digits))} ${unit}`;
}

// Pairs of a label and a value. Those with no value are left out.
function facts(...pairs) {
  const shown = pairs.filter(([, value]) => value);
  return element(
    "dl", {},
    shown.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]));
}

function table(headings, rows) {
  const cell = (value, column) =>
    element("td", { className: column < headings.length - 1 ? "number" : "" }, value);
  return element(
    "table", {}, element("tr", {}, headings.map((heading) => element("th", {}, heading))),
    rows.map((row) => element("tr", {}, row.map(cell))));
}

// Lines of source by their numbers, of which one is marked.
function listing(file, lines, marked) {
  const rows = Object.entries(lines).map(([number, text]) =>
    element("span", { className: Number(number) === marked ? "marked" : "" },
            `${number.padStart(5)}  ${text}`));
  return element("div", {}, faint(`${file}:${marked}`), rows.length ? element("pre", {}, rows) : null);
}

function sourceOf(entry) {
  return entry.location ? listing(entry.location.file, entry.excerpt, entry.location.line) : null;
}

function figure(label, value, remark = "") {
  return card(faint(label), element("strong", {}, value), faint(remark));
}

function addSection(title, ...children) {
  main.append(element("h2", {}, title), ...children.flat().filter((child) => child !== null));
}

function addHeading(...figures) {
  main.append(element("h1", {}, document.title), element("p", {}, code(report.program.join(" "))));
  const warn = (text) => main.append(element("p", { className: "bad" }, text));
  if (report.program_status !== 0) warn(`The program ended with status ${report.program_status}.`);
  if (!report.layer_loaded) warn("The layer did not load, so nothing was seen.");
  main.append(element("div", { className: "figures" }, figures));
}
