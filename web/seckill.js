// A browser client for seckill's HTTP API. It has no dependencies and touches no DOM, so a shop can
// copy it alone.

const LIVE_STATES = ["pending", "waiting", "unpaid", "paid"];
const OPEN_STATES = ["pending", "waiting", "unpaid"];
const FOLLOWED_MEMBERS = ["id", "state", "position", "pay_by", "pay_url"];
const RETRYABLE_CODES = ["gate_full", "not_started", "paused"];
const STALE_TOKEN_CODES = ["token_expired", "bad_token"];
const MAX_TOKEN_RENEWALS = 2;
const LONG_POLL_S = 25;
// A new position does not end a long poll, so a waiting order uses a shorter one.
const WAITING_LONG_POLL_S = 10;
const LONG_POLL_POSITION_MAX = 200;
const POLL_DELAY_PER_POSITION_MS = 5;
const MAX_POLL_DELAY_MS = 30000;
const REQUEST_TIMEOUT_MS = (LONG_POLL_S + 10) * 1000;
const MIN_POLL_INTERVAL_MS = 1000;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 15000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const CLOCK_SAMPLE_COUNT = 8;

/**
 * A failed request. `code` is the API's own, or "network" (status 0) or "http_error" when the
 * response did not come from seckill.
 */
export class SeckillError extends Error {
  constructor(status, code, { detail, retryAfterMs = null } = {}) {
    super(detail ? `${code}: ${detail}` : code);
    Object.assign(this, { name: "SeckillError", status, code, retryAfterMs });
  }

  /**
   * Whether the failure is independent of the sale's state, so the request may be retried.
   */
  get transient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Whether the order holds stock, or waits for it. */
export function isLive(order) {
  return LIVE_STATES.includes(order?.state);
}

/**
 * How long to wait before polling `order` again: zero unless it is far from the front or the draw
 * is still to come. The delay is random, so that all pages do not poll at once after a draw.
 */
export function getPollDelayMs(order, sale, nowMs) {
  if (order?.state !== "waiting") return 0;
  const position = order.position ?? sale.items.reduce((sum, { waiting }) => sum + waiting, 0);
  const spreadMs =
    position > LONG_POLL_POSITION_MAX
      ? Math.min(position * POLL_DELAY_PER_POSITION_MS, MAX_POLL_DELAY_MS)
      : 0;
  const untilDrawMs = order.position === null ? Date.parse(sale.draw.at) - nowMs : 0;
  if (untilDrawMs > MAX_POLL_DELAY_MS) return MAX_POLL_DELAY_MS * (0.5 + Math.random() / 2);
  return untilDrawMs > 0
    ? untilDrawMs + spreadMs * Math.random()
    : spreadMs * (0.5 + Math.random() / 2);
}

export function sleep(delayMs, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(
      () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      },
      Math.min(delayMs, MAX_TIMER_MS),
    );
    signal?.addEventListener("abort", abort, { once: true });
  });
}

async function parseErrorResponse(response) {
  const problem = await response.json().catch(() => null);
  const header = response.headers.get("Retry-After") ?? "";
  const waitMs = /^\d+$/.test(header)
    ? header * 1000
    : Date.parse(header) - Date.parse(response.headers.get("Date"));
  const retryAfterMs = waitMs > 0 ? waitMs : null;
  return new SeckillError(response.status, problem?.code ?? "http_error", {
    detail: problem?.detail,
    retryAfterMs,
  });
}

// Runs `attempt` until it succeeds or fails in a way that `shouldRetry` rejects.
async function retryWithBackoff(
  attempt,
  { signal, onWait },
  shouldRetry = (error) => error.transient,
) {
  for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof SeckillError) || !shouldRetry(error)) throw error;
      // Retry-After has whole seconds; jitter keeps clients from retrying simultaneously.
      const waitMs = (error.retryAfterMs ?? backoffMs) + Math.random() * FIRST_BACKOFF_MS;
      onWait?.(error, waitMs);
      await sleep(waitMs, signal);
    }
  }
}

const formatSalePath = (name) => `sales/${encodeURIComponent(name)}`;
const getNextPageQuery = (response) =>
  response.headers.get("Link")?.match(/<[^>?]*(\?[^>]*)>;\s*rel="next"/)?.[1];
const getPrice = ({ items }, name) => items.find(({ item }) => item === (name ?? item))?.price;

// Undefined if an item is unknown, so that the server's error names the item.
function sumAmount(sale, lines) {
  const amount = lines.reduce(
    (sum, { item, quantity = 1, price = getPrice(sale, item) }) => sum + price * quantity,
    0,
  );
  return Number.isNaN(amount) ? undefined : amount;
}

/**
 * Every method takes `{signal, onWait}` last. It retries 429, 5xx and network failures, calling
 * `onWait(error, waitMs)` before each pause, until `signal` aborts it. Other errors throw a
 * SeckillError.
 */
export class Seckill {
  #base;
  #bearer;
  #tokens;
  #clockOffsetsMs = [];
  #latestSale = null;

  /**
   * `bearer` is a JWT, or a function that returns or resolves to one; without it the browser's
   * cookies are used. `tokens` keeps the gate's tokens by sale, with a Map's get and set.
   */
  constructor({ base = "/seckill/", bearer, tokens = new Map() } = {}) {
    this.#base = base.endsWith("/") ? base : `${base}/`;
    this.#bearer = bearer;
    this.#tokens = tokens;
  }

  /**
   * The server's time in ms since 1970. Caches and network latency only delay a sample, so the
   * largest offset is the most accurate.
   */
  now() {
    return this.#clockOffsetsMs.length
      ? performance.now() + Math.max(...this.#clockOffsetsMs)
      : Date.now();
  }

  /** Every live sale, from as many pages as the list has. */
  async sales(options = {}) {
    const sales = [];
    for (let query = ""; query !== undefined; ) {
      const path = `sales${query}`;
      const onResponse = (response) => (query = getNextPageQuery(response));
      const fetchPage = () =>
        this.#fetchJson("GET", path, { ...options, anonymous: true, onResponse });
      sales.push(...(await retryWithBackoff(fetchPage, options)));
    }
    return sales;
  }

  async sale(name, options = {}) {
    return (this.#latestSale = await retryWithBackoff(
      () => this.#fetchJson("GET", formatSalePath(name), { ...options, anonymous: true }),
      options,
    ));
  }

  /** The id of the buyer who is signed in. */
  async buyer(options = {}) {
    return (await retryWithBackoff(() => this.#fetchJson("GET", "buyer", options), options)).buyer;
  }

  /** The buyer's latest order in that sale, or null. */
  order(name, options = {}) {
    return retryWithBackoff(() => this.#fetchLatestOrder(name, "", options), options);
  }

  /**
   * Passes the gate and orders from `sale`, a result of sale() or sales(), retrying without a
   * time limit, unless the item no longer costs `price`. `lines`, an array of `{item, quantity,
   * price}`, orders several items. `after` is the id of the paid order that a further one follows.
   * Resolves to the new order, or to the one that the buyer already had. Pass that to follow().
   */
  buy(sale, { item, quantity, price, lines, after, ...options } = {}) {
    const pickUnits = ({ item, quantity }) => ({ item, quantity });
    const content = {
      ...(lines ? { lines: lines.map(pickUnits) } : { item, quantity }),
      amount: sumAmount(sale, lines ?? [{ item, quantity, price }]),
      after,
    };
    let renewalCount = 0;
    let mayHaveOrder = true;

    const attempt = async () => {
      let token;
      try {
        if (sale.gated) token = await this.#getGateToken(sale.sale, options);
      } catch (error) {
        // The gate does not look the buyer up, so it also refuses one who has an order.
        if (error.status !== 409 || !mayHaveOrder) throw error;
        const order = await this.#fetchLatestOrder(sale.sale, "", options);
        if (isLive(order) && order.id !== after) return order;
        mayHaveOrder = false;
        throw error;
      }
      mayHaveOrder = true;
      const body = { token, ...content };
      return this.#fetchJson("POST", `${formatSalePath(sale.sale)}/order`, { ...options, body });
    };

    return retryWithBackoff(attempt, options, (error) => {
      // During early access, "not_started" means that this buyer has none.
      const isEarlyAccess =
        this.now() >= Date.parse(sale.early_starts_at) && this.now() < Date.parse(sale.starts_at);
      if (error.code === "not_started" && isEarlyAccess) return false;
      if (!STALE_TOKEN_CODES.includes(error.code))
        return error.transient || RETRYABLE_CODES.includes(error.code);
      this.#tokens.set(sale.sale, null);
      return renewalCount++ < MAX_TOKEN_RENEWALS;
    });
  }

  /**
   * Yields `order`, then each change to it, until it is paid or closed. A pending order that lost
   * ends `rejected`. Throws "no_order" if an unpaid one is not the signed-in buyer's any more.
   */
  async *follow(order, options = {}) {
    yield order;
    while (OPEN_STATES.includes(order.state)) {
      const requestedAtMs = performance.now();
      const query = await this.#preparePoll(order, options);
      let latest = await retryWithBackoff(
        () => this.#fetchLatestOrder(order.sale, query, options),
        options,
      );
      // An order that lost is never stored: the server then shows no order, or an earlier closed one.
      if (order.state === "pending" && latest?.id !== order.id && !isLive(latest)) {
        latest = { ...order, state: "rejected" };
      }
      if (!latest) throw new SeckillError(404, "no_order");
      if (FOLLOWED_MEMBERS.every((key) => latest[key] === order[key])) {
        await sleep(requestedAtMs + MIN_POLL_INTERVAL_MS - performance.now(), options.signal);
      } else {
        yield (order = latest);
      }
    }
  }

  /**
   * Requests cancellation of an unpaid order, or withdrawal of a waiting one. A payment may still
   * be applied first; follow() reports the result.
   */
  cancel(order, options = {}) {
    const path = `${formatSalePath(order.sale)}/order?id=${encodeURIComponent(order.id)}`;
    return retryWithBackoff(() => this.#fetchJson("DELETE", path, options), options);
  }

  /**
   * The order's `pay_url` as an SVG Blob. It is fetched here because an <img> cannot send a bearer
   * token.
   */
  qrCode(order, options = {}) {
    const path = `${formatSalePath(order.sale)}/order/qr.svg`;
    return retryWithBackoff(
      () => this.#sendRequest("GET", path, options, (response) => response.blob()),
      options,
    );
  }

  // Waits until the next poll of `order` is due, and returns that poll's query string.
  async #preparePoll(order, options) {
    if (order.state !== "waiting") return `?while=${order.state}&wait=${LONG_POLL_S}`;
    let sale = this.#latestSale;
    if (sale?.sale !== order.sale || this.now() - Date.parse(sale.now) > MAX_POLL_DELAY_MS)
      sale = await this.sale(order.sale, options);
    const delayMs = getPollDelayMs(order, sale, this.now());
    await sleep(delayMs, options.signal);
    if (delayMs > 0) return "";
    // A draw gives an order its position without a change of state.
    return `?while=waiting&wait=${order.position === null ? 1 : WAITING_LONG_POLL_S}`;
  }

  // Cached until it expires, because a full gate refuses even buyers who hold a slot.
  async #getGateToken(name, options) {
    let gateToken = this.#tokens.get(name);
    if (!gateToken || Date.parse(gateToken.expires_at) <= this.now()) {
      gateToken = await this.#fetchJson("POST", `${formatSalePath(name)}/token`, options);
      this.#tokens.set(name, gateToken);
    }
    return gateToken.token;
  }

  async #fetchLatestOrder(name, query, options) {
    try {
      return await this.#fetchJson("GET", `${formatSalePath(name)}/order${query}`, options);
    } catch (error) {
      if (error.code === "no_order") return null;
      throw error;
    }
  }

  async #fetchJson(method, path, options) {
    const result = await this.#sendRequest(method, path, options, (response) => {
      options.onResponse?.(response);
      return response.json();
    });
    const serverMs = Date.parse((Array.isArray(result) ? result[0] : result)?.now);
    if (serverMs)
      this.#clockOffsetsMs = [serverMs - performance.now(), ...this.#clockOffsetsMs].slice(
        0,
        CLOCK_SAMPLE_COUNT,
      );
    return result;
  }

  async #sendRequest(method, path, { body, signal, anonymous }, read) {
    const headers = body ? { "Content-Type": "application/json" } : {};
    const bearer =
      !anonymous && (typeof this.#bearer === "function" ? await this.#bearer() : this.#bearer);
    if (bearer) headers.Authorization = `Bearer ${bearer}`;

    signal?.throwIfAborted();
    const request = new AbortController();
    const abort = () => request.abort();
    const timer = setTimeout(abort, REQUEST_TIMEOUT_MS);
    signal?.addEventListener("abort", abort);
    try {
      const response = await fetch(this.#base + path, {
        method,
        headers,
        // Without "include", a page on another origin would not send the login cookie.
        credentials: anonymous || this.#bearer ? "same-origin" : "include",
        body: JSON.stringify(body),
        signal: request.signal,
      });
      if (!response.ok) throw await parseErrorResponse(response);
      return await read(response);
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof SeckillError
        ? error
        : new SeckillError(0, "network", { detail: error.message });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}
