// What the adviser's charts share: the stretch of time that they show, and the chosen call site.
"use strict";

const view = { from: 0, to: report.seconds, site: null };
const redraws = [];

const rowsBySite = new Map();
for (const row of [...report.allocations, ...report.transfers, ...report.waits])
  rowsBySite.set(row.site, [...(rowsBySite.get(row.site) ?? []), row]);

function siteText(site) {
  const row = rowsBySite.get(site)?.[0];
  if (row === undefined) return "Memory in place";
  // A library's frames, or a helper's one, are the same for many sites.
  const own = row.where.findIndex((frame) => frame.endsWith(`:${row.location?.line})`));
  return `${row.command} at ${framesText(row.where.slice(Math.max(own, 0)).slice(0, 2))}`;
}

const siteLink = (site, text = siteText(site)) => element("a", { href: `#site-${site}` }, text);

function changeView(changes) {
  Object.assign(view, changes);
  for (const redraw of redraws) redraw();
}

const isDimmed = (site) => view.site !== null && view.site !== site;
const dimmed = (colour) => `${colour}30`;

function legend(entries) {
  const item = ([colour, label]) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colour;
    return element("span", {}, swatch, label);
  };
  return element("div", { className: "legend" }, entries.map(item));
}

// Dragging over a chart zooms all of them, and a click asks `siteAt` what lies there.
function followPointer(chart, siteAt) {
  const canvas = chart.canvas;
  const stretch = element("div", { className: "stretch", hidden: true });
  canvas.after(stretch);
  let pressedAt = null;
  const edges = (event) => [pressedAt, event.offsetX].sort((a, b) => a - b);
  canvas.onpointerdown = (event) => {
    pressedAt = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (pressedAt === null) return;
    const [left, right] = edges(event);
    stretch.hidden = false;
    Object.assign(stretch.style, { left: `${left}px`, width: `${right - left}px` });
  };
  canvas.onpointerup = (event) => {
    if (pressedAt === null) return;
    const [left, right] = edges(event);
    pressedAt = null;
    stretch.hidden = true;
    if (right - left > 4) {
      const timeAt = (x) => Math.min(Math.max(chart.scales.x.getValueForPixel(x), view.from), view.to);
      if (timeAt(right) - timeAt(left) > 1e-7) changeView({ from: timeAt(left), to: timeAt(right) });
      return;
    }
    const site = siteAt(event) ?? null;
    if (!rowsBySite.has(site)) return;
    location.hash = `site-${site}`;
    document.getElementById(`site-${site}`).scrollIntoView();
  };
}

// `datasets` gives them for the present view. All charts have the same axis of time.
function addChart(box, { type, options, yScale, datasets, siteAt }) {
  const style = getComputedStyle(document.documentElement);
  Chart.defaults.color = style.getPropertyValue("--faint");
  Chart.defaults.borderColor = style.getPropertyValue("--line");
  const canvas = element("canvas", {});
  box.append(canvas);
  const chart = new Chart(canvas, {
    type,
    options: {
      ...options,
      animation: false,
      maintainAspectRatio: false,
      plugins: { legend: { display: false }, ...options.plugins },
      scales: {
        x: {
          type: "linear",
          ticks: { callback: (seconds) => timeText(seconds, 8), includeBounds: false, maxRotation: 0 },
        },
        y: { ...yScale, afterFit: (scale) => (scale.width = 110) },
      },
      layout: { autoPadding: false, padding: { top: 8, right: 24 } },
    },
  });
  const redraw = () => {
    Object.assign(chart.options.scales.x, { min: view.from, max: view.to });
    chart.data.datasets = datasets();
    chart.update();
  };
  redraws.push(redraw);
  redraw();
  followPointer(chart, (event) => siteAt(chart, event));
}
