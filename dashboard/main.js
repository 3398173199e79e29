// The dashboard's entry point: signing in, navigation, and the view that the URL's fragment names.

import { hasKey, sendRequest, setKey } from "./api.js";
import {
  createActionButton,
  createElement,
  createField,
  createForm,
  showError,
} from "./elements.js";
import { language, nextLanguageName, switchLanguage, text } from "./language.js";
import { createChangesView, createOrdersView, createRefundsView, createSalesView } from "./lists.js";
import { createSaleForm } from "./sale-form.js";
import { createReportView } from "./sale-report.js";
import { createSaleView } from "./sale-view.js";

// Each takes the fragment's query parameters and {signal, reload}, and resolves to its elements.
const VIEWS = {
  sales: createSalesView,
  sale: createSaleView,
  edit: createSaleForm,
  report: createReportView,
  orders: createOrdersView,
  refunds: createRefundsView,
  changes: createChangesView,
};
const NAVIGATION = ["sales", "orders", "refunds", "changes"];
let viewController;

function createSignInView() {
  const input = createElement("input", { name: "key", type: "password", required: true });
  const signIn = () => {
    setKey(input.value.trim());
    return showView();
  };
  return [
    createElement("h1", {}, text.actions.signIn),
    createForm(
      "signIn",
      signIn,
      createField("key", input, createElement("small", {}, text.keyHelp)),
    ),
  ];
}

function renderNavigation(key, viewName) {
  const createLink = (name) =>
    createElement(
      "a",
      { href: `#/${name}`, ariaCurrent: name === viewName ? "page" : null },
      text.views[name],
    );
  const signOut = () => {
    setKey(null);
    return showView();
  };
  document.body.dataset.scope = key?.scope ?? "";
  document
    .getElementById("navigation")
    .replaceChildren(
      ...(key ? NAVIGATION.map(createLink) : []),
      createElement("span", { id: "key-name" }, key?.name ?? ""),
      ...(key ? [createActionButton("signOut", signOut)] : []),
      createElement("button", { id: "language", onclick: switchLanguage }, nextLanguageName),
    );
}

async function showView() {
  viewController?.abort();
  const { signal } = (viewController = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(VIEWS, path) ? path : "sales";
  const parameters = Object.fromEntries(new URLSearchParams(query));
  let key = null;
  let elements = [];
  let failure = null;

  try {
    key = hasKey() ? await sendRequest("GET", "key") : null;
    if (key) elements = await VIEWS[name](parameters, { signal, reload: showView });
  } catch (error) {
    failure = error;
  }
  if (signal.aborted) return;
  showError(failure);
  renderNavigation(key, name);
  document.getElementById("view").replaceChildren(...(key ? elements : createSignInView()));
}

document.documentElement.lang = language;
window.addEventListener("hashchange", showView);
showView();
