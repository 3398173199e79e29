// What the page's screens share: language, storage, text and the parts that show a sale.
// Text from the server or the URL reaches the document through textContent only.

import config from "./config.js";
import { formatMoney, splitDuration, padToTwoDigits } from "./format.js";
import messages from "./messages.js";

const TICK_MS = 200;
const ART_HUES = [14, 38, 152, 198, 226, 268, 338];

/**
 * One JSON value in localStorage or sessionStorage. A browser may forbid both; read() then returns
 * null and write() does nothing.
 */
export function createStoredValue(storageName, name) {
  const key = `seckill:${name}`;
  const accessStorage = (operation) => {
    try {
      return operation(window[storageName]);
    } catch {
      return null;
    }
  };
  return {
    read: () => accessStorage((storage) => JSON.parse(storage.getItem(key))),
    write: (value) => accessStorage((storage) => storage.setItem(key, JSON.stringify(value))),
  };
}

const languages = Object.keys(messages);
const savedLanguage = createStoredValue("localStorage", "language");
// Kept for the tab, because a login or a checkout returns to a URL without `lang`.
const tabLanguage = createStoredValue("sessionStorage", "language");
const requestedLanguage = new URLSearchParams(location.search).get("lang") ?? tabLanguage.read();
tabLanguage.write(requestedLanguage);
const getPrimarySubtag = (tag) => String(tag).toLowerCase().split("-")[0];

let language =
  [savedLanguage.read(), requestedLanguage, ...navigator.languages]
    .map((preferred) =>
      languages.find((tag) => getPrimarySubtag(tag) === getPrimarySubtag(preferred)),
    )
    .find(Boolean) ?? languages[0];

const getNextLanguage = () => languages[(languages.indexOf(language) + 1) % languages.length];

export const getMessages = () => messages[language];
export const formatNumber = (number) => number.toLocaleString(language);
export const formatMessage = (key, values) =>
  getMessages()[key].replace(/\{(\w+)\}/g, (_, name) => formatNumber(values[name]));
export const formatPrice = (minorUnits, currency) => formatMoney(minorUnits, currency, language);
export const getElement = (id) => document.getElementById(id);
export const cloneTemplate = (id) => getElement(id).content.firstElementChild.cloneNode(true);
export const getTitle = (sale) => sale.title || sale.sale;

/** Skips unchanged text, or a screen reader would announce a live region again at every tick. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function translateElements(root) {
  for (const element of root.querySelectorAll("[data-text]"))
    setText(element, getMessages()[element.dataset.text]);
  for (const element of root.querySelectorAll("[data-label]"))
    element.ariaLabel = getMessages()[element.dataset.label];
}

/** Sets up the header, and calls `render` after each change of language. */
export function initializeHeader(render) {
  const button = getElement("language");
  const applyLanguage = () => {
    document.documentElement.lang = language;
    button.lang = getNextLanguage();
    button.textContent = messages[getNextLanguage()].languageName;
    translateElements(document);
  };
  button.addEventListener("click", () => {
    language = getNextLanguage();
    savedLanguage.write(language);
    applyLanguage();
    render();
  });
  if (requestedLanguage)
    for (const link of document.querySelectorAll(".top a"))
      link.search += `&lang=${encodeURIComponent(requestedLanguage)}`;
  getElement("shop-name").textContent = document.title = config.shopName;
  applyLanguage();
}

export function renderPeriodically(render) {
  render();
  setInterval(render, TICK_MS);
}

/** Shows one of the page-wide messages, or none. */
export function showBanner(key) {
  const banner = getElement("banner");
  if (key) banner.dataset.text = key;
  else delete banner.dataset.text;
  setText(banner, key ? getMessages()[key] : "");
}

/**
 * The sale's state at `nowMs`, so that the button opens on the second and not at the next refresh.
 */
export function getStateAt(sale, nowMs) {
  if (sale.ends_at && nowMs >= Date.parse(sale.ends_at)) return "ended";
  return sale.state === "upcoming" && nowMs >= Date.parse(sale.starts_at) ? "open" : sale.state;
}

export const isBeforeDraw = (sale, nowMs) => nowMs < Date.parse(sale.draw?.at);

/** Whether an order can wait for its units, so that it can be placed while none is free. */
export const hasWaitingList = (sale) => sale.allocation !== "instant";

export function drawPicture(frame, sale) {
  const checksum = [...sale.sale].reduce((sum, character) => sum + character.codePointAt(0), 0);
  frame.style.setProperty("--hue", ART_HUES[checksum % ART_HUES.length]);
  const hasImage = Object.hasOwn(config.images, sale.sale);
  frame.append(
    hasImage
      ? Object.assign(new Image(), { alt: "", src: config.images[sale.sale] })
      : cloneTemplate("art"),
  );
}

function renderCountdown(countdown, sale, state, nowMs) {
  const [caption, deadline] =
    state === "upcoming"
      ? ["startsIn", sale.starts_at]
      : isBeforeDraw(sale, nowMs)
        ? ["drawIn", sale.draw.at]
        : ["endsIn", sale.ends_at];
  countdown.hidden = !deadline || state === "ended" || state === "sold_out";
  if (countdown.hidden) return;
  setText(countdown.querySelector(".caption"), getMessages()[caption]);
  for (const [unit, count] of Object.entries(splitDuration(Date.parse(deadline) - nowMs))) {
    const cell = countdown.querySelector(`[data-unit=${unit}]`);
    cell.hidden = unit === "days" && count === 0;
    setText(cell.firstElementChild, padToTwoDigits(count));
    setText(cell.lastElementChild, getMessages().unit[unit]);
  }
}

/**
 * Fills the state, title, price, stock and countdown below `root`. With an `item`, the price is
 * that item's.
 */
export function renderSummary(root, sale, nowMs, item) {
  const getPart = (name) => root.querySelector(`.${name}`);
  const state = getStateAt(sale, nowMs);
  const prices = (item ? [item] : sale.items).map(({ price }) => price);
  const price = formatPrice(Math.min(...prices), sale.currency);

  root.dataset.state = state;
  setText(getPart("badge"), getMessages().state[state]);
  setText(getPart("title"), getTitle(sale));
  setText(
    getPart("price"),
    new Set(prices).size > 1 ? formatMessage("fromPrice", { price }) : price,
  );
  setText(getPart("allocation"), getMessages().allocation[sale.allocation]);
  setText(getPart("left"), formatMessage("left", sale));
  getPart("meter").style.setProperty("--left", sale.stock ? sale.left / sale.stock : 0);
  renderCountdown(getPart("countdown"), sale, state, nowMs);
}
