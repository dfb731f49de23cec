// Memory over time, by call site.
"use strict";

const SITE_COLOURS = ["#2f6fd0", "#e8862b", "#2e9e6b", "#c44f8c", "#8a63d2", "#c9a11b", "#22a3b8"];
const TWICE_COLOUR = "#d93025";

// Each layer has a label, a colour, a value for each point, and perhaps a call site.
function objectLayers(side) {
  const levels = data.history.map((point) => point[side]);
  const highs = new Map();
  for (const level of levels) {
    for (const [site, bytes] of level.sites) highs.set(site, Math.max(highs.get(site) ?? 0, bytes));
  }
  const sites = [...highs.keys()].sort((a, b) => highs.get(b) - highs.get(a));
  const layers = sites.slice(0, SITE_COLOURS.length).map((site, i) => ({
    site,
    label: siteText(site),
    colour: SITE_COLOURS[i],
    values: levels.map((level) => level.sites.find(([other]) => other === site)?.[1] ?? 0),
  }));
  const rest = levels.map((level, i) => layers.reduce((left, { values }) => left - values[i], level.bytes));
  return [...layers, { label: "Objects from other call sites", colour: "#7d8fb3", values: rest }];
}

function hostLayers() {
  const points = data.history;
  const rest = (point) => Math.max(point.host_bytes - point.file_bytes - point.host.bytes, 0);
  return [
    { label: "Libraries and mapped files", colour: "#9aa3af", values: points.map((p) => p.file_bytes) },
    { label: "The rest of the program, and the driver", colour: "#c5cad3", values: points.map(rest) },
    ...objectLayers("host"),
  ];
}

// A reading is the highest of the stretch that it ends.
function datasetOf(values) {
  const points = values.map((y, i) => ({ x: data.history[i].seconds, y }));
  return { data: [{ x: 0, y: values[0] }, ...points], stepped: "after", pointRadius: 0 };
}

function layerAt(layers, chart, event) {
  const seconds = chart.scales.x.getValueForPixel(event.offsetX);
  const point = data.history.findIndex((one) => one.seconds >= seconds);
  let height = chart.scales.y.getValueForPixel(event.offsetY);
  return point < 0 ? undefined : layers.find(({ values }) => (height -= values[point]) < 0);
}

function addMemoryChart(id, title, allLayers, twice = []) {
  const isShown = (values) => values.some((bytes) => bytes > 0);
  const layers = allLayers.filter(({ values }) => isShown(values));
  const entries = layers.map(({ site, label, colour }) => [colour, site === undefined ? label : siteLink(site)]);
  if (isShown(twice)) entries.push([TWICE_COLOUR, "Held twice"]);
  const box = element("div", { className: "chart", id });
  addSection(title, card(box, legend(entries)));

  const top = Math.max(1024, ...data.history.map((_, i) => layers.reduce((sum, { values }) => sum + values[i], 0)));
  const areas = () => layers.map(({ site, label, colour, values }, i) => ({
    ...datasetOf(values),
    label,
    borderWidth: 0,
    backgroundColor: isDimmed(site) ? dimmed(colour) : colour,
    fill: i === 0 ? "origin" : "-1",
    order: 1,
  }));
  const line = () => ({
    ...datasetOf(twice),
    label: "Held twice",
    stack: "twice",
    borderColor: TWICE_COLOUR,
    backgroundColor: TWICE_COLOUR,
    borderWidth: 2,
  });
  addChart(box, {
    type: "line",
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: {
        tooltip: {
          filter: (item) => item.raw.y > 0,
          callbacks: {
            title: (items) => (items.length ? timeText(items[0].raw.x) : ""),
            label: (item) => `${sizeText(item.raw.y)}  ${item.dataset.label}`,
          },
        },
      },
    },
    yScale: { stacked: true, min: 0, ticks: { callback: (bytes) => sizeText(bytes), stepSize: 2 ** Math.ceil(Math.log2(top / 7)) } },
    datasets: () => (isShown(twice) ? [...areas(), line()] : areas()),
    siteAt: (chart, event) => layerAt(layers, chart, event)?.site,
  });
}

function addMemoryCharts() {
  const isShared = report.memory.device.is_hosts;
  addMemoryChart("host-memory", isShared ? "Memory, which host and device share" : "The host's memory",
                 hostLayers(), data.history.map((point) => point.twice_bytes));
  if (!isShared) addMemoryChart("device-memory", "The device's memory", objectLayers("device"));
}
