// The form that creates or edits a sale. Its fields come from the API's list of settings.

import { formatPath, sendRequest } from "./api.js";
import { createActionButton, createElement, createField, createForm } from "./elements.js";
import { formatDecimal } from "./format.js";
import { getLabel, language, text } from "./language.js";

const ITEM_SETTING_KEYS = ["price", "stock", "items"];
const ITEM_KEYS = ["item", "stock", "price"];

// An input's defaultValue is what the sale has now, so that only edited values are sent.
const createInput = (name, value, properties) =>
  createElement("input", { name, defaultValue: value ?? "", autocomplete: "off", ...properties });
const isEdited = (input) => input.value.trim() !== input.defaultValue;

function createSettingField(setting, isNew) {
  const input = createInput(setting.key, setting.value, {
    placeholder: setting.default ?? "",
    required: setting.required,
    readOnly: !isNew && !setting.mutable,
  });
  const help = language === "en" ? setting.help : (text.settingHelp[setting.key] ?? setting.help);
  const choices = setting.choices && createElement("datalist", { id: `choices-${setting.key}` });
  for (const value of setting.choices ?? []) choices.append(new Option(getLabel(value), value));
  if (choices) input.setAttribute("list", choices.id);
  return createField(setting.key, input, choices, createElement("small", {}, help));
}

function createItemRow(item) {
  const fields = ITEM_KEYS.map((key) =>
    createField(
      key,
      createInput(`item-${key}`, item?.[key], { required: true, readOnly: key === "item" && item }),
    ),
  );
  const row = createElement("div", { className: "item-row" }, fields);
  if (!item) row.append(createActionButton("remove", () => row.remove()));
  return row;
}

function readItems(itemList) {
  return [...itemList.children].flatMap((row) => {
    const [name, ...inputs] = row.querySelectorAll("input");
    const changes = inputs.filter(isEdited).map((input) => [input.name.slice(5), input.value]);
    return changes.length ? [{ item: name.value, ...Object.fromEntries(changes) }] : [];
  });
}

// A field that is emptied goes back to its default.
function readSettings(settingList) {
  const inputs = [...settingList.querySelectorAll("input")].filter(isEdited);
  return Object.fromEntries(
    inputs.map((input) => [input.name, input.value.trim() || input.placeholder]),
  );
}

export async function createSaleForm({ sale: name }) {
  const sale = name && (await sendRequest("GET", formatPath`sales/${name}`));
  const { data: settings } = await sendRequest(
    "GET",
    sale ? formatPath`settings?sale=${name}` : "settings",
  );
  const settingList = createElement(
    "div",
    { className: "fields" },
    createField("sale", createInput("sale", name, { required: true, readOnly: Boolean(sale) })),
    settings
      .filter(({ key }) => !ITEM_SETTING_KEYS.includes(key))
      .map((setting) => createSettingField(setting, !sale)),
  );
  const rows = sale
    ? sale.items.map((item) =>
        createItemRow({ ...item, price: formatDecimal(item.price, sale.currency) }),
      )
    : [createItemRow(null)];
  const itemList = createElement("div", { id: "items" }, rows);

  async function save(form) {
    const items = readItems(itemList);
    const body = { ...readSettings(settingList), ...(items.length ? { items } : {}) };
    for (const input of form.querySelectorAll("input")) input.ariaInvalid = null;
    try {
      const saved = sale
        ? await sendRequest("PATCH", formatPath`sales/${name}`, body)
        : await sendRequest("POST", "sales", body);
      location.hash = formatPath`#/sale?sale=${saved.sale}`;
    } catch (error) {
      const input = error.field && form.elements.namedItem(error.field);
      if (input) Object.assign(input, { ariaInvalid: "true" }).focus();
      throw error;
    }
  }

  return [
    createElement("h1", {}, sale ? `${text.actions.edit} · ${name}` : text.actions.create),
    createForm(
      "save",
      save,
      settingList,
      createElement("h2", {}, getLabel("items")),
      itemList,
      createActionButton("addItem", () => itemList.append(createItemRow(null))),
    ),
  ];
}
