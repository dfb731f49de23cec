// The page of `zcopy advise`.
"use strict";

const adviceOf = (row) => (row.advice ? [row.advice, ...row.more_advice] : []);
const sumOf = (list, key) => list.reduce((sum, advice) => sum + (advice[key] ?? 0), 0);
const hasEstimate = Object.keys(report.untried_devices).length === 0;

function savingText({ saved_bytes: bytes, saved_seconds: seconds }) {
  if (seconds === null) return "No estimate, as the trial could not run";
  const memory = bytes > 0 ? `About ${sizeText(bytes)}` : "No memory";
  return `${memory}, and ${seconds > 0 ? `about ${timeText(seconds)}` : "no time"}`;
}

function rowText(row) {
  if ("transfer" in row)
    return `${counted(row.count, "transfer", "transfers")}, ${sizeText(row.bytes)}, ${timeText(row.seconds)}`;
  if ("peak_bytes" in row)
    return `${counted(row.count, "object", "objects")}, at most ${sizeText(row.peak_bytes)} at once`;
  return `${counted(row.count, "wait", "waits")}, ${timeText(row.seconds)}`;
}

function adviceFacts(advice) {
  return facts([advice.kind, advice.what],
               ["Change", advice.change],
               ["Call", advice.call && code(advice.call)],
               ["Saves", element("span", { className: "good" }, savingText(advice))]);
}

function siteCard([site, rows]) {
  const show = () => {
    changeView({ site });
    document.getElementById("host-memory").scrollIntoView({ block: "center" });
  };
  const made = card(
    element("h3", {}, `${rows[0].command}: ${rows.map(rowText).join("; ")}`),
    element("p", {}, code(framesText(rows[0].where))),
    rows.flatMap(adviceOf).map(adviceFacts), sourceOf(rows[0]),
    element("button", { onclick: show }, "Show in the charts"));
  made.id = `site-${site}`;
  return made;
}

// The largest part of the run's time or of its memory that a site's advice gains.
function gainOf([, rows]) {
  const advice = rows.flatMap(adviceOf);
  return Math.max(sumOf(advice, "saved_seconds") / report.seconds,
                  sumOf(advice, "saved_bytes") / report.memory.host.peak_bytes);
}

function peakFigure(label, peak) {
  const before = sizeText(peak.peak_bytes);
  const after = sizeText(peak.peak_bytes_after ?? peak.peak_bytes);
  return figure(label, before, after === before ? "" : `About ${after} after the changes`);
}

function peakTable(peak, others = []) {
  const sites = peak.sites.map((part) =>
    [sizeText(part.bytes), siteLink(part.site, `${part.command} at ${framesText(part.where)}`)]);
  const rest = others.filter(([bytes]) => bytes > 0).map(([bytes, what]) => [sizeText(bytes), what]);
  return card(table([sizeText(peak.peak_bytes), `after ${timeText(peak.at_seconds)}`], [...sites, ...rest]));
}

function addFigures() {
  const { host, device } = report.memory;
  const saved = sumOf([...rowsBySite.values()].flat().flatMap(adviceOf), "saved_seconds");
  addHeading(
    peakFigure(device.is_hosts ? "Peak memory" : "The host's peak", host),
    peakFigure(device.is_hosts ? "Of that, memory objects" : "The device's peak",
               device.is_hosts ? { peak_bytes: host.object_bytes } : device),
    figure("Moved", sizeText(report.bytes_moved), `${sizeText(report.bytes_in_place)} in place`),
    figure("Time", timeText(report.seconds), hasEstimate ? `About ${timeText(saved)} can be saved` : ""),
    figure("Launches", report.launches.toLocaleString("en"), report.devices.join(", ")));
  const warnings = [
    ...report.limits.filter((limit) => limit.is_exceeded).map(
      ({ option, limit, bytes }) =>
        `${sizeText(bytes)} is ${sizeText(bytes - limit)} more than ${option} allows.`),
    ...Object.entries(report.untried_devices).map(
      ([name, reason]) => `There is no estimate, as no trial could run on ${name}: ${reason}.`),
    ...(report.is_whole ? [] : ["The run's last moments are missing, so it can pass no limit."]),
  ];
  main.append(...warnings.map((text) => element("p", { className: "bad" }, text)));
}

function addCharts() {
  const reset = () => changeView({ from: 0, to: report.seconds, site: null });
  main.append(element("p", { className: "faint" },
                      "Drag over a chart to zoom, and click in one to go to that call site. ",
                      element("button", { id: "reset", onclick: reset }, "Show all")));
  addMemoryCharts();
  addTimeline();
}

function addSites() {
  const { host, device } = report.memory;
  const sites = [...rowsBySite].sort((a, b) => gainOf(b) - gainOf(a));
  const hasAdvice = ([, rows]) => rows.some((row) => row.advice);
  const advised = sites.filter(hasAdvice).map(siteCard);
  addSection("Advice", advised.length ? advised : faint("There is nothing to change."),
             report.notes.map((note) => faint(`Note: ${note}.`)));
  addSection("What made up the host's peak",
             peakTable(host, [[host.file_bytes, "Libraries and mapped files"],
                              [host.other_bytes, "The rest of the program, and the driver"]]));
  if (!device.is_hosts) addSection("What made up the device's peak", peakTable(device));
  addSection("Other call sites", sites.filter((site) => !hasAdvice(site)).map(siteCard));
}

function chooseLinkedSite() {
  const site = /^#site-(\d+)$/.exec(location.hash)?.[1];
  if (site !== undefined) changeView({ site: Number(site) });
}

addFigures();
if (report.layer_loaded) {
  addCharts();
  addSites();
  redraws.push(() => {
    document.querySelector(".chosen")?.classList.remove("chosen");
    document.getElementById(`site-${view.site}`)?.classList.add("chosen");
  });
  addEventListener("hashchange", chooseLinkedSite);
  chooseLinkedSite();
}
