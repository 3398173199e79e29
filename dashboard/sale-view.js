// One sale, live: its figures, items and charts, and the operator's actions.

import { fetchRequestTotals, formatPath, sendRequest } from "./api.js";
import {
  Table,
  createActionButton,
  createBadge,
  createElement,
  createField,
  createFigures,
  createForm,
} from "./elements.js";
import { HistoryChart } from "./history-chart.js";
import { formatAmount, formatNumber, formatTime, text } from "./language.js";

const REFRESH_MS = 1000;
const COUNT_NAMES = ["left", "waiting", "unpaid", "paid"];

const mapCounts = (getValue) => Object.fromEntries(COUNT_NAMES.map((n) => [n, getValue(n)]));

/** Returns a function that gives the requests a second, by result, since its previous call. */
function createRateMeter() {
  let previous = null;
  return async () => {
    const current = { totals: await fetchRequestTotals(), atMs: performance.now() };
    const rates = {};
    for (const [result, total] of previous ? current.totals : []) {
      const count = total - (previous.totals.get(result) ?? 0);
      if (count > 0) rates[result] = (count * 1000) / (current.atMs - previous.atMs);
    }
    previous = current;
    return rates;
  };
}

function createControls(name) {
  const post = (action, body) => sendRequest("POST", formatPath`sales/${name}/${action}`, body);
  const [pause, resume, end] = ["pause", "resume", "end"].map((action) =>
    createActionButton(action, () => post(action)),
  );
  const createLink = (view, className = "") =>
    createElement(
      "a",
      { id: view, className: `button ${className}`, href: formatPath`#/${view}?sale=${name}` },
      text.actions[view],
    );
  const randomness = createElement("input", { name: "randomness", required: true });
  const drawForm = createForm(
    "draw",
    () => post("draw", { randomness: randomness.value.trim() }),
    createField("randomness", randomness),
  );
  drawForm.className = "inline write";

  return {
    drawForm,
    buttons: [
      createElement("span", { className: "write" }, pause, resume, end),
      createLink("edit", "write"),
      createLink("orders"),
      createLink("report"),
    ],
    update({ state, draw }) {
      pause.hidden = ["paused", "ended"].includes(state);
      resume.hidden = state !== "paused";
      end.hidden = state === "ended";
      drawForm.hidden = !draw?.entries_digest || draw.seed !== null;
    },
  };
}

export async function createSaleView({ sale: name }, { signal }) {
  const readSale = () => sendRequest("GET", formatPath`sales/${name}`);
  const firstSale = await readSale();
  const heading = createElement("h1");
  const warning = createElement("p", { id: "warning", role: "status" });
  const figures = createElement("dl", { className: "figures" });
  const controls = createControls(name);
  const measureRates = createRateMeter();
  const [stockChart, requestChart, backlogChart] = ["stock", "requests", "backlog"].map(
    (chart) => new HistoryChart(chart, text.charts[chart], signal),
  );
  const items = new Table({
    item: (item) => createElement("bdi", {}, item.item),
    price: (item) => formatAmount(item.price, firstSale.currency),
    stock: (item) => formatNumber(item.stock),
    ...mapCounts((count) => (item) => formatNumber(item[count] ?? 0)),
  });

  function render(sale) {
    const counts = mapCounts((count) => sale[count] ?? 0);
    heading.replaceChildren(sale.title || sale.sale, " ", createBadge(sale.state));
    warning.textContent = sale.workers === 0 ? text.noWorker : (sale.trouble ?? "");
    figures.replaceChildren(
      ...createFigures({
        ...mapCounts((count) => formatNumber(counts[count])),
        orders_per_second: formatNumber(sale.orders_per_second),
        backlog_batches: formatNumber(sale.backlog_batches),
        ...(sale.draw ? { draw_at: formatTime(sale.draw.at) } : {}),
      }),
    );
    controls.update(sale);
    items.clear();
    items.addRows(sale.items);
    stockChart.addSample(counts);
    backlogChart.addSample({ backlog_age: sale.backlog_age_ms / 1000 });
  }

  async function refresh() {
    try {
      const [sale, rates] = await Promise.all([readSale(), measureRates()]);
      if (signal.aborted) return;
      render(sale);
      requestChart.addSample(rates);
    } catch (error) {
      warning.textContent = `${text.stale} ${error.message}`;
    }
    if (!signal.aborted) setTimeout(refresh, REFRESH_MS);
  }

  render(firstSale);
  refresh();
  return [
    createElement("div", { className: "heading" }, heading, controls.buttons),
    warning,
    controls.drawForm,
    figures,
    createElement(
      "div",
      { className: "charts" },
      [stockChart, requestChart, backlogChart].map(({ element }) => element),
    ),
    items.element,
  ];
}
