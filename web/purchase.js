// One buyer's progress in one sale, from the click to a paid or closed order. It renders nothing.

import { SeckillError, isLive } from "./seckill.js";
import { createStoredValue } from "./view.js";

const RETRY_TTL_MS = 60000;
const OPEN_STATES = ["waiting", "unpaid"];

export class Purchase {
  /** "checking" for an earlier order, "retrying", or null. */
  activity = "checking";
  order = null;
  /** The error code of the last failed attempt. */
  errorCode = null;
  /** Nobody is signed in, or somebody other than the buyer of `order`. */
  signedOut = false;
  /** An error has ended the retries. */
  retryEnded = false;
  nextRetryMs = null;

  #client;
  #sale;
  #onChange;
  #savedRetry;
  #savedRequest;
  #request;
  #attemptsUsed = 0;
  #unitsUsed = 0;
  #latestPaidId;
  #abortController;

  constructor(client, sale, onChange) {
    this.#client = client;
    this.#sale = sale;
    this.#onChange = onChange;
    this.#savedRetry = createStoredValue("sessionStorage", `retry:${sale.sale}`);
    this.#savedRequest = createStoredValue("localStorage", `request:${sale.sale}`);
    this.#request = this.#savedRequest.read();
  }

  /**
   * What the buyer did to this order that the server does not show yet: "cancel", "checkout" (they
   * followed the payment link), "paid" (the checkout says so) or null.
   */
  get pendingRequest() {
    const isCurrent = this.order && this.#request?.id === this.order.id;
    return isCurrent && OPEN_STATES.includes(this.order.state) ? this.#request.kind : null;
  }

  get attemptsLeft() {
    if (this.errorCode === "attempts_exhausted") return 0;
    return Math.max(0, this.#sale.max_attempts - this.#attemptsUsed);
  }

  /** The units that the sale's `max_units` still allows. */
  get unitsLeft() {
    if (this.errorCode === "limit_reached") return 0;
    return Math.max(0, (this.#sale.max_units ?? Infinity) - this.#unitsUsed);
  }

  /** Whether the order is paid, and the sale allows a further one. */
  get mayOrderMore() {
    return this.order?.state === "paid" && this.#sale.max_units !== null && this.unitsLeft > 0;
  }

  /** Sets `pendingRequest`, across reloads too. */
  recordRequest(kind, id = this.order.id) {
    this.#request = kind && { id, kind };
    this.#savedRequest.write(this.#request);
    this.#onChange();
  }

  /**
   * Restores the state after a reload: shows the buyer's order, or goes on retrying if this tab
   * was doing so a moment ago.
   */
  resume() {
    const paidId = new URLSearchParams(location.search).get("paid");
    if (paidId) this.recordRequest("paid", paidId.toLowerCase());
    const entry = this.#savedRetry.read();
    if (entry?.untilMs > this.#client.now()) this.buy(entry.choice);
    else this.#checkForOrder();
  }

  /** Fetches the order again: another tab, a new login or the operator may have changed it. */
  refresh() {
    // Only the poll that follows a pending order can detect that it was rejected.
    if (!this.activity && this.order?.state !== "pending") this.#fetchOrder();
  }

  /** Applies a newer status of the sale. */
  update(sale) {
    if (sale.max_attempts > this.#sale.max_attempts && this.errorCode === "attempts_exhausted")
      this.errorCode = null;
    const hasDrawMoved = sale.draw?.at !== this.#sale.draw?.at;
    this.#sale = sale;
    // No long poll may be open in these cases.
    const mayBePaidLate = this.order?.state === "expired" && !this.order.refund_due;
    const isWithdrawing = this.order?.state === "waiting" && this.pendingRequest === "cancel";
    if (mayBePaidLate || isWithdrawing || hasDrawMoved) this.refresh();
  }

  buy(choice) {
    if (this.activity === "retrying" || (isLive(this.order) && !this.mayOrderMore)) return;
    // Saved with the choice, so that a retry after a reload is a repeat and not a further order.
    choice = { after: this.#latestPaidId, ...choice };
    const saveRetry = (waitMs) =>
      this.#savedRetry.write({ choice, untilMs: this.#client.now() + waitMs + RETRY_TTL_MS });
    const onWait = (_, waitMs) => {
      saveRetry(waitMs);
      this.#setState({ nextRetryMs: this.#client.now() + waitMs });
    };
    saveRetry(0);
    this.#setState({
      activity: "retrying",
      order: null,
      errorCode: null,
      retryEnded: false,
      nextRetryMs: null,
    });
    return this.#trackOrder((signal) =>
      this.#client
        .buy(this.#sale, { ...choice, signal, onWait })
        .finally(() => this.#savedRetry.write(null)),
    );
  }

  /** A request in flight may have created an order, so stopping ends with a lookup. */
  stopRetrying() {
    this.#checkForOrder();
  }

  async cancel() {
    const { order } = this;
    // Stored only once the server has it, so that a reload offers a lost request again.
    this.#request = { id: order.id, kind: "cancel" };
    this.#onChange();
    try {
      await this.#client.cancel(order);
      this.recordRequest("cancel", order.id);
    } catch (error) {
      // 404 and 409 mean that the order's state has changed, which the poll will report.
      this.recordRequest(null, order.id);
      if (error.status !== 404 && error.status !== 409) this.#handleError(error);
    }
  }

  #checkForOrder() {
    this.#setState({ activity: "checking" });
    this.#fetchOrder();
  }

  #fetchOrder() {
    this.#trackOrder((signal) => this.#client.order(this.#sale.sale, { signal }));
  }

  // Aborts the current operation, calls `findOrder`, and follows the order that it returns.
  async #trackOrder(findOrder) {
    this.#abortController?.abort();
    const { signal } = (this.#abortController = new AbortController());
    try {
      const found = await findOrder(signal);
      if (!found) {
        this.#noteUsage(null);
        const order = isLive(this.order) ? this.order : null;
        return this.#setState({ activity: null, order, signedOut: order !== null });
      }
      for await (const order of this.#client.follow(found, { signal })) {
        this.#noteUsage(order);
        this.#setState({
          activity: null,
          order,
          errorCode: isLive(order) ? null : this.errorCode,
          signedOut: false,
        });
      }
    } catch (error) {
      if (!signal.aborted) this.#handleError(error);
    }
  }

  // `order` is the buyer's latest, or null.
  #noteUsage(order) {
    const isPaid = order?.state === "paid";
    // A paid order gives its attempt back.
    this.#attemptsUsed = (order?.attempts_used ?? 0) - isPaid;
    this.#unitsUsed = order?.units_used ?? 0;
    this.#latestPaidId = (isPaid ? order.id : order?.latest_paid_id) ?? undefined;
  }

  #handleError(error) {
    if (!(error instanceof SeckillError)) reportError(error);
    const signedOut = error.status === 401 || error.code === "no_order";
    // A 403 without a code of the API comes from the shop's own access check.
    const code = error.status === 403 && error.code === "http_error" ? "forbidden" : error.code;
    this.#abortController.abort();
    this.#setState({
      activity: null,
      order: signedOut ? this.order : null,
      signedOut,
      retryEnded: this.activity === "retrying" && this.nextRetryMs !== null,
      errorCode: signedOut ? null : (code ?? "failed"),
    });
  }

  #setState(fields) {
    Object.assign(this, fields);
    this.#onChange();
  }
}
