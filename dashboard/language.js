// The dashboard's language, and values formatted in it.

import { formatMoney } from "./format.js";
import messages from "./messages.js";

const STORAGE_NAME = "seckill:admin-language";
const languages = Object.keys(messages);

export const language =
  [localStorage.getItem(STORAGE_NAME) ?? "", ...navigator.languages]
    .map((preferred) => languages.find((tag) => tag.slice(0, 2) === preferred.slice(0, 2)))
    .find(Boolean) ?? languages[0];

const nextLanguage = languages[(languages.indexOf(language) + 1) % languages.length];

export const text = messages[language];
export const nextLanguageName = messages[nextLanguage].languageName;

export function switchLanguage() {
  localStorage.setItem(STORAGE_NAME, nextLanguage);
  location.reload();
}

/** The label of one of the API's names. A name that has none is shown as it is. */
export const getLabel = (name) => (Object.hasOwn(text.names, name) ? text.names[name] : name);
export const formatNumber = (number) => number.toLocaleString(language);
export const formatTime = (time) => (time ? new Date(time).toLocaleString(language) : "–");

/** A payment may lack its amount or currency. */
export const formatAmount = (minorUnits, currency) =>
  minorUnits !== null && /^[A-Z]{3}$/.test(currency)
    ? formatMoney(minorUnits, currency, language)
    : String(minorUnits ?? "–");
