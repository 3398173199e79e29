// What a sale sold and earned.

import { formatPath, sendRequest } from "./api.js";
import { Table, createElement, createFigures } from "./elements.js";
import { formatClock } from "./format.js";
import { formatAmount, formatNumber, language, text } from "./language.js";

const formatSellThrough = ({ paid, stock }) =>
  stock ? (paid / stock).toLocaleString(language, { style: "percent" }) : "–";

export async function createReportView({ sale: name }) {
  const report = await sendRequest("GET", formatPath`sales/${name}/report`);
  const formatMoney = (member) => [member, formatAmount(report[member], report.currency)];
  const money = ["revenue", "refunds", "refunds_due", "net_revenue"].map(formatMoney);
  const orderCounts = Object.entries(report.orders).map(([state, count]) => [
    state,
    formatNumber(count),
  ]);
  const items = new Table({
    item: (item) => createElement("bdi", {}, item.item),
    stock: (item) => formatNumber(item.stock),
    paid: (item) => formatNumber(item.paid),
    sell_through: formatSellThrough,
  });
  items.addRows(report.items);

  return [
    createElement("h1", {}, `${text.actions.report} · ${name}`),
    createElement(
      "dl",
      { className: "figures" },
      createFigures({
        ...Object.fromEntries(money),
        sell_through: formatSellThrough(report),
        time_to_sell_out:
          report.time_to_sell_out_ms === null ? "–" : formatClock(report.time_to_sell_out_ms),
      }),
    ),
    items.element,
    createElement("h2", {}, text.views.orders),
    createElement("dl", { className: "figures" }, createFigures(Object.fromEntries(orderCounts))),
  ];
}
