// Builders for the elements that the views share. Strings become text nodes, never markup.

import { fetchPage } from "./api.js";
import { getLabel, text } from "./language.js";

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

/** Shows `error` above the view, or clears that place for null. */
export function showError(error) {
  document.getElementById("error").textContent = error?.message ?? "";
}

/** Runs `action` with `button` disabled, and shows its error. */
export async function runAction(button, action) {
  button.disabled = true;
  showError(null);
  try {
    await action();
  } catch (error) {
    showError(error);
  } finally {
    button.disabled = false;
  }
}

/** A button labelled `text.actions[name]`. If that name has a question, it must be confirmed. */
export function createActionButton(name, action) {
  const button = createElement("button", { type: "button", name }, text.actions[name]);
  button.addEventListener("click", () => {
    if (!text.questions[name] || confirm(text.questions[name])) runAction(button, action);
  });
  return button;
}

export function createForm(submitName, onSubmit, ...children) {
  const button = createElement("button", { className: "primary" }, text.actions[submitName]);
  const form = createElement("form", { name: submitName }, ...children, button);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runAction(button, () => onSubmit(form));
  });
  return form;
}

export const createField = (name, input, ...details) =>
  createElement("label", {}, createElement("span", {}, getLabel(name)), input, ...details);

export const createBadge = (state) =>
  createElement("span", { className: `badge ${state}` }, getLabel(state));

/** `figures` maps a name to its formatted value. */
export const createFigures = (figures) =>
  Object.entries(figures).map(([name, value]) =>
    createElement(
      "div",
      { id: `figure-${name}` },
      createElement("dt", {}, getLabel(name)),
      createElement("dd", {}, value),
    ),
  );

/** `columns` maps a column's name to a function from a row to the cell's content. */
export class Table {
  #columns;
  #body = createElement("tbody");

  constructor(columns) {
    this.#columns = columns;
    const headings = Object.keys(columns).map((name) => createElement("th", {}, getLabel(name)));
    const head = createElement("thead", {}, createElement("tr", {}, headings));
    this.element = createElement(
      "div",
      { className: "table" },
      createElement("table", {}, head, this.#body),
    );
  }

  clear() {
    this.#body.replaceChildren();
  }

  addRows(rows) {
    for (const row of rows) {
      const cells = Object.entries(this.#columns).map(([className, getContent]) =>
        createElement("td", { className }, getContent(row)),
      );
      this.#body.append(createElement("tr", {}, cells));
    }
  }
}

/** A table of one of the API's lists, with a button for the next page. */
export async function createPagedTable(path, parameters, columns) {
  const table = new Table(columns);
  const emptyNote = createElement("p", { className: "empty" }, text.empty);
  let cursor = null;
  const loadPage = async () => {
    const page = await fetchPage(path, { ...parameters, cursor });
    emptyNote.hidden = cursor !== null || page.data.length > 0;
    cursor = page.next_cursor;
    moreButton.hidden = cursor === null;
    table.addRows(page.data);
  };
  const moreButton = createActionButton("more", loadPage);
  await loadPage();
  return createElement("section", {}, table.element, emptyNote, moreButton);
}
