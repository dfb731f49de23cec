// The page of `zcopy check`.
"use strict";

function objectText(object) {
  const size = object.bytes > 0 ? ` of ${object.bytes} bytes` : "";
  return object.type + size + (object.flags ? `, ${object.flags}` : "");
}

// A kernel's line comes with the finding, since its source is seldom in a file.
function kernelLineOf({ source, location }) {
  if (!source || (location?.file === source.file && location.line === source.line)) return null;
  return listing(source.file, { [source.line]: source.code }, source.line);
}

function entryCard(entry, id) {
  const { access, other } = entry;
  const against = other &&
    `${other.command}${other.kernel ? ` of ${other.kernel}` : ""} at ${framesText(other.where)}`;
  const made = card(
    element("h3", {}, `${entry.kind}: ${entry.what}`),
    facts(["Happened", counted(entry.count, "time", "times")],
          ["Object", objectText(entry.object)],
          ["Made at", framesText(entry.object.created)],
          ["Command", entry.command],
          ["Kernel", entry.kernel],
          ["Argument", entry.argument],
          ["Tensor", entry.tensor],
          ["Access", access && `at byte ${access.offset}, by work-item (${access.work_item.join(", ")})`],
          ["Where", framesText(entry.where)],
          ["Against", against],
          ["Fix", entry.fix]),
    kernelLineOf(entry), sourceOf(entry));
  made.id = id;
  return made;
}

function addEntries(title, name) {
  const entries = report[name];
  if (entries.length === 0) return;
  const index = entries.map((entry, i) => [
    element("a", { href: `#${name}-${i}` }, entry.kind), String(entry.count), entry.where[0] ?? ""]);
  addSection(title, entries.length > 1 ? card(table(["Kind", "Times", "Where"], index)) : null,
             entries.map((entry, i) => entryCard(entry, `${name}-${i}`)));
}

function addGaps(title, gaps) {
  if (gaps.length === 0) return;
  const rows = gaps.map((gap) => [gap.name, String(gap.launches), gap.reason]);
  addSection(title, card(table(["Name", "Launches", "Why it was not checked"], rows)));
}

addHeading(
  figure("Result", report.status === 0 ? "Passed" : "No pass", `Exit status ${report.status}`),
  figure("Findings", String(report.findings.length), `${report.suppressed.length} suppressed`),
  figure("Gaps", String(report.gaps.length), `${report.accepted_gaps.length} accepted`),
  figure("Launches", report.launches.toLocaleString("en"),
         `${report.checked_launches.toLocaleString("en")} checked`));
addEntries("Findings", "findings");
addGaps("Gaps", report.gaps);
addEntries("Notes, which are not failures", "notes");
addEntries("Suppressed findings", "suppressed");
addGaps("Accepted gaps", report.accepted_gaps);
