// The calls of each thread and the commands of each queue, over time.
"use strict";

// In the order of the layer's enum Activity.
const ACTIVITIES = [
  { label: "Transfer", colour: "#e8862b" },
  { label: "Launch", colour: "#2e9e6b" },
  { label: "Wait", colour: "#8a63d2" },
  { label: "Other", colour: "#9aa3af" },
];
const MOST_LANES = 24;
const COLUMNS = 500;

const bars = data.timeline.bars.map(([lane, activity, start, length, name, site, count, bytes]) => ({
  lane, activity, start: start / 1e9, end: (start + length) / 1e9, name, site, count, bytes,
}));

// Threads and queues get a lane each, unless they are so many that they must share two.
function laneLabels() {
  const lanes = data.timeline.lanes;
  if (lanes.length > MOST_LANES) return lanes.map((lane) => (lane.is_queue ? "queues" : "threads"));
  const hasOneProcess = lanes.every((lane) => lane.pid === lanes[0].pid);
  return lanes.map((lane) => (hasOneProcess || !lane.is_queue ? lane.name : `${lane.pid} ${lane.name}`));
}

// Bars that would be drawn on top of each other become one.
function visibleBars(labels) {
  const width = (view.to - view.from) / COLUMNS;
  const joined = new Map();
  for (const bar of bars) {
    if (bar.end < view.from || bar.start > view.to) continue;
    const start = Math.max(bar.start, view.from);
    const end = Math.min(bar.end, view.to);
    const column = Math.floor((start - view.from) / width);
    const key = `${column} ${bar.activity} ${isDimmed(bar.site)} ${labels[bar.lane]}`;
    const other = joined.get(key);
    if (other === undefined) {
      joined.set(key, { ...bar, x: [start, end], y: labels[bar.lane] });
      continue;
    }
    other.x[1] = Math.max(other.x[1], end);
    other.end = Math.max(other.end, bar.end);
    other.count += bar.count;
    other.bytes += bar.bytes;
    if (other.name !== bar.name) other.name = null;
    if (other.site !== bar.site) other.site = null;
  }
  return [...joined.values()];
}

function barText(bar) {
  const name = bar.name === null ? ACTIVITIES[bar.activity].label : data.timeline.names[bar.name];
  const figures = [bar.count > 1 ? `${bar.count} times within` : "", timeText(bar.end - bar.start)];
  const lines = [`${name}: ${figures.join(" ").trim()}${bar.bytes ? `, ${sizeText(bar.bytes)}` : ""}`];
  return bar.site === null ? lines : [...lines, siteText(bar.site)];
}

function addTimeline() {
  const labels = laneLabels();
  const lanes = [...new Set(labels)].sort().reverse();
  const box = element("div", { className: "chart", id: "timeline" });
  box.style.height = `${40 + 34 * Math.max(lanes.length, 2)}px`;
  addSection("Transfers, launches and waits",
             card(box, legend(ACTIVITIES.map(({ colour, label }) => [colour, label])),
                  faint("A thread shows the program's calls, and a queue what the device did. " +
                        "Commands that came very fast are missing from the queue.")));
  const datasets = () => {
    const visible = visibleBars(labels);
    return ACTIVITIES.map(({ label, colour }, activity) => {
      const own = visible.filter((bar) => bar.activity === activity);
      return {
        label,
        data: own,
        backgroundColor: own.map((bar) => (isDimmed(bar.site) ? dimmed(colour) : colour)),
        grouped: false,
        minBarLength: 1,
        barThickness: 22,
      };
    });
  };
  addChart(box, {
    type: "bar",
    options: {
      indexAxis: "y",
      plugins: { tooltip: { callbacks: { title: () => "", label: (item) => barText(item.raw) } } },
    },
    yScale: { type: "category", labels: lanes, ticks: { autoSkip: false } },
    datasets,
    siteAt: (chart, event) => {
      const [found] = chart.getElementsAtEventForMode(event, "nearest", { intersect: true }, true);
      return found && chart.data.datasets[found.datasetIndex].data[found.index].site;
    },
  });
}
