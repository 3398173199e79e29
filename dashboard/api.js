// Requests to the admin API. The key is kept for the life of the tab.

const KEY_STORAGE_NAME = "seckill:admin-key";

/** A failed request, with the members of its problem document. */
export class ApiError extends Error {
  constructor(status, { code = "http_error", detail = `HTTP ${status}`, field = null } = {}) {
    super(field ? `${field}: ${detail}` : detail);
    Object.assign(this, { name: "ApiError", status, code, detail, field });
  }
}

export const hasKey = () => sessionStorage.getItem(KEY_STORAGE_NAME) !== null;

/** Null forgets the key. */
export function setKey(key) {
  if (key === null) sessionStorage.removeItem(KEY_STORAGE_NAME);
  else sessionStorage.setItem(KEY_STORAGE_NAME, key);
}

/** A template tag that percent-encodes each value. */
export const formatPath = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export async function sendRequest(method, path, body) {
  const response = await fetch(`api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY_STORAGE_NAME)}` },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response.json();
}

/** One page of a list. Parameters that are empty are left out. */
export function fetchPage(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return sendRequest("GET", `${path}?${query}`);
}

/** This nginx's totals of `seckill_requests_total` for the buying routes, by result. */
export async function fetchRequestTotals() {
  const response = await fetch("/metrics", { cache: "no-store" });
  const pattern = /^seckill_requests_total\{route="(?:order|token)",\s*result="(\w+)"\} (\d+)$/gm;
  const totals = new Map();
  for (const [, result, count] of response.ok ? (await response.text()).matchAll(pattern) : [])
    totals.set(result, (totals.get(result) ?? 0) + Number(count));
  return totals;
}
