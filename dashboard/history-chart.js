// A line chart of the last few minutes, drawn with Chart.js.

import { createElement } from "./elements.js";
import { getLabel, language } from "./language.js";

const SAMPLE_COUNT = 180;
const COLORS = ["#3478f6", "#c98a00", "#14893d", "#d5330f", "#8a4fd6", "#0f9aa8", "#8a8178"];

export class HistoryChart {
  #chart;

  /** The chart is destroyed when `signal` aborts. */
  constructor(name, title, signal) {
    const canvas = createElement("canvas", { id: `chart-${name}`, role: "img", ariaLabel: title });
    const frame = createElement("div", {}, canvas);
    this.element = createElement("figure", {}, createElement("figcaption", {}, title), frame);
    this.#chart = new Chart(canvas, {
      type: "line",
      options: {
        animation: false,
        maintainAspectRatio: false,
        locale: language,
        elements: { point: { radius: 0 }, line: { borderWidth: 2 } },
        interaction: { mode: "index", intersect: false },
        plugins: { legend: { position: "bottom", labels: { boxWidth: 12 } } },
        scales: {
          x: { ticks: { maxTicksLimit: 4, maxRotation: 0 }, grid: { display: false } },
          y: { beginAtZero: true, suggestedMax: 1, ticks: { precision: 0 } },
        },
      },
    });
    signal.addEventListener("abort", () => this.#chart.destroy());
  }

  /** `values` maps a series' name to its value now. A series that is left out gets zero. */
  addSample(values) {
    const { labels, datasets } = this.#chart.data;
    for (const name of Object.keys(values)) {
      if (datasets.some((dataset) => dataset.name === name)) continue;
      const color = COLORS[datasets.length % COLORS.length];
      const style = { borderColor: color, backgroundColor: color };
      datasets.push({ name, label: getLabel(name), data: labels.map(() => 0), ...style });
    }
    labels.push(new Date().toLocaleTimeString(language));
    for (const dataset of datasets) dataset.data.push(values[dataset.name] ?? 0);
    if (labels.length > SAMPLE_COUNT)
      for (const series of [labels, ...datasets.map(({ data }) => data)]) series.shift();
    this.#chart.update();
  }
}
