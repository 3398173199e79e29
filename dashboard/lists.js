// The views that are tables: sales, orders, refunds due and the record of changes.

import { formatPath, sendRequest } from "./api.js";
import {
  createActionButton,
  createBadge,
  createElement,
  createField,
  createForm,
  createPagedTable,
} from "./elements.js";
import { formatAmount, formatNumber, formatTime, getLabel, text } from "./language.js";

const ORDER_STATES = "waiting unpaid paid expired cancelled refunded lost rejected".split(" ");
const CANCELLABLE_STATES = ["waiting", "unpaid", "paid"];

const createHeading = (name, ...actions) =>
  createElement("div", { className: "heading" }, createElement("h1", {}, text.views[name]), actions);
const createSaleLink = ({ sale }) =>
  sale && createElement("a", { href: formatPath`#/sale?sale=${sale}` }, sale);
const createCode = (value) => createElement("code", {}, value ?? "");
const createWriteActions = (...buttons) => createElement("span", { className: "write" }, buttons);

export async function createSalesView() {
  const createLink = createElement(
    "a",
    { id: "create", className: "button primary write", href: "#/edit" },
    text.actions.create,
  );
  const table = await createPagedTable(
    "sales",
    {},
    {
      sale: createSaleLink,
      title: (sale) => sale.title ?? "",
      state: (sale) => createBadge(sale.state),
      allocation: (sale) => getLabel(sale.allocation),
      starts: (sale) => formatTime(sale.starts_at),
      stock: (sale) => formatNumber(sale.stock),
      left: (sale) => formatNumber(sale.left),
      unpaid: (sale) => formatNumber(sale.unpaid),
      paid: (sale) => formatNumber(sale.paid),
    },
  );
  return [createHeading("sales", createLink), table];
}

function createOrderSearch({ buyer = "", sale = "", state = "" }) {
  const states = ["", ...ORDER_STATES].map((value) =>
    createElement("option", { value, selected: value === state }, getLabel(value)),
  );
  const search = (form) => (location.hash = `#/orders?${new URLSearchParams(new FormData(form))}`);
  const form = createForm(
    "search",
    search,
    createField("buyer", createElement("input", { name: "buyer", value: buyer })),
    createField("sale", createElement("input", { name: "sale", value: sale })),
    createField("state", createElement("select", { name: "state" }, states)),
  );
  form.className = "inline";
  return form;
}

export async function createOrdersView({ buyer, sale, state }, { reload }) {
  const createButton = (name, order) =>
    createActionButton(name, () =>
      sendRequest("POST", formatPath`orders/${order.id}/${name}`).then(reload),
    );
  const table = await createPagedTable(
    "orders",
    { buyer, sale, state },
    {
      order: (order) => createCode(order.id),
      sale: createSaleLink,
      buyer: (order) => createElement("bdi", {}, order.buyer),
      items: (order) =>
        (order.lines ?? [order]).map(({ item, quantity }) => `${item} × ${quantity}`).join(", "),
      amount: (order) => formatAmount(order.amount, order.currency),
      state: (order) => createBadge(order.state),
      created_at: (order) => formatTime(order.created_at),
      actions: (order) =>
        createWriteActions(
          order.state === "unpaid" && createButton("pay", order),
          CANCELLABLE_STATES.includes(order.state) && createButton("cancel", order),
        ),
    },
  );
  return [createHeading("orders"), createOrderSearch({ buyer, sale, state }), table];
}

export async function createRefundsView({ sale }, { reload }) {
  const dismiss = ({ provider, payment }) =>
    sendRequest("POST", formatPath`payments/${provider}/${payment}/dismiss`).then(reload);
  const createTable = (status) =>
    createPagedTable(
      "payments",
      { status, sale },
      {
        received_at: (payment) => formatTime(payment.received_at),
        provider: (payment) => payment.provider,
        payment: (payment) => createCode(payment.payment),
        amount: (payment) => formatAmount(payment.amount, payment.currency),
        reason: (payment) => getLabel(payment.reason),
        sale: createSaleLink,
        buyer: (payment) => createElement("bdi", {}, payment.buyer ?? ""),
        actions: (payment) =>
          createWriteActions(createActionButton("dismiss", () => dismiss(payment))),
      },
    );
  return [
    createHeading("refunds"),
    createElement("p", { className: "help" }, text.refundsHelp),
    await createTable("refund_due"),
    createElement("h2", {}, getLabel("unmatched")),
    createElement("p", { className: "help" }, text.unmatchedHelp),
    await createTable("unmatched"),
  ];
}

export async function createChangesView() {
  const table = await createPagedTable(
    "changes",
    {},
    {
      made_at: (change) => formatTime(change.made_at),
      key: (change) => change.key,
      request: (change) => createCode(`${change.method} ${change.path} ${change.body ?? ""}`),
      status: (change) => String(change.status ?? "–"),
    },
  );
  return [createHeading("changes"), table];
}
