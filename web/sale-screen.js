// One sale: its summary, and the phase of the buyer's purchase, which selects the panels to show.

import { goToLogin } from "./account.js";
import { ChoiceForm } from "./choice-form.js";
import config from "./config.js";
import { DrawPanel } from "./draw-panel.js";
import { formatClock } from "./format.js";
import { OrderPanel } from "./order-panel.js";
import { Purchase } from "./purchase.js";
import { getPollDelayMs, isLive } from "./seckill.js";
import {
  cloneTemplate,
  drawPicture,
  formatMessage,
  getElement,
  getMessages,
  getStateAt,
  getTitle,
  hasWaitingList,
  isBeforeDraw,
  renderSummary,
  setText,
} from "./view.js";

const SALE_ERROR_CODES = ["all_held", "sold_out", "paused", "ended"];
const STOPPED_STATES = ["paused", "sold_out", "ended"];
const RETRYABLE_ORDER_STATES = ["expired", "cancelled", "rejected"];
const REQUEST_PHASES = {
  cancel: "cancelling",
  checkout: "checking_payment",
  paid: "confirming_payment",
};

export class SaleScreen {
  #client;
  #sale;
  #purchase;
  #form;
  #orderPanel;
  #drawPanel;

  constructor(client, sale) {
    this.#client = client;
    this.#sale = sale;
    this.#purchase = new Purchase(client, sale, () => this.render());
    this.#form = new ChoiceForm(this.#purchase, sale, () => {
      this.#clearError("not_enough_stock", "price_changed");
      this.render();
    });
    this.#orderPanel = new OrderPanel(client, this.#purchase);
    this.#drawPanel = new DrawPanel(this.#purchase, sale);

    drawPicture(getElement("sale").querySelector(".picture"), sale);
    getElement("summary").append(cloneTemplate("availability"));
    this.#addListeners();
    this.#purchase.resume();
    getElement("sale").hidden = false;
  }

  /** The least time until the sale's status should be read again. */
  getPollDelayMs() {
    const { order, pendingRequest } = this.#purchase;
    if (order?.state !== "waiting" || pendingRequest) return 0;
    // As if the draw were due: only the number of buyers slows the status down.
    return getPollDelayMs(order, this.#sale, Infinity);
  }

  update(sale) {
    const leftBefore = this.#form.selectedItem?.left;
    this.#sale = sale;
    this.#purchase.update(sale);
    this.#form.update(sale);
    if (this.#form.selectedItem?.left > leftBefore) this.#clearError("not_enough_stock");
    // An error about the whole sale is newer than the last status, and older than this one.
    this.#clearError(...SALE_ERROR_CODES);
    this.render();
  }

  render() {
    const focused = document.activeElement;
    const nowMs = this.#client.now();
    if (getStateAt(this.#sale, nowMs) !== "upcoming") this.#clearError("not_started");
    const { activity, order, errorCode, signedOut, nextRetryMs } = this.#purchase;
    const sale = SALE_ERROR_CODES.includes(errorCode)
      ? { ...this.#sale, state: errorCode }
      : this.#sale;
    const state = getStateAt(sale, nowMs);
    const phase = this.#getPhase(state, nowMs);

    renderSummary(getElement("sale"), sale, nowMs, this.#form.selectedItem);
    getElement("sale").dataset.phase = phase;
    this.#renderNotice(phase);
    getElement("login-expired").hidden = !signedOut || !isLive(order);
    getElement("retry").hidden = activity !== "retrying";
    setText(
      getElement("next-try"),
      nextRetryMs > nowMs
        ? formatMessage("nextTry", { clock: formatClock(nextRetryMs - nowMs) })
        : "",
    );
    const isBlocked =
      isLive(order) && (!this.#purchase.mayOrderMore || STOPPED_STATES.includes(state));
    getElement("choice").hidden = activity === "retrying" || isBlocked || phase === "refund_due";
    this.#form.render(state, nowMs);
    this.#orderPanel.render(phase, sale, nowMs);
    this.#drawPanel.render(sale);

    // Focus that was on something now hidden would otherwise fall back to the top of the page.
    if (focused.closest("[hidden]")) getElement("notice").focus();
  }

  #renderNotice(phase) {
    const { order, retryEnded } = this.#purchase;
    const messages = getMessages();
    const hasWon =
      phase === "unpaid" && Date.parse(order.created_at) < Date.parse(this.#sale.draw?.at);
    const [heading, text] = messages.notice[hasWon ? "won" : phase] ?? ["", ""];
    let detail = retryEnded && !order ? messages.retryEnded : "";
    if (order && ![order.state, "refund_due"].includes(phase))
      detail = messages.previousOrder[order.state] ?? "";

    document.title = [heading, getTitle(this.#sale), config.shopName].filter(Boolean).join(" · ");
    setText(getElement("notice-heading"), heading);
    setText(getElement("notice-text"), text);
    setText(getElement("notice-detail"), detail);
  }

  #clearError(...errorCodes) {
    if (errorCodes.includes(this.#purchase.errorCode)) this.#purchase.errorCode = null;
  }

  #getPhase(state, nowMs) {
    const { activity, order, errorCode, attemptsLeft } = this.#purchase;
    if (activity === "retrying") return activity;
    if (order && !isLive(order) && order.refund_due) return "refund_due";
    if (order && !RETRYABLE_ORDER_STATES.includes(order.state))
      return this.#getOrderPhase(state, nowMs);
    // What stops a new order matters more than what became of an old one.
    if (!activity && STOPPED_STATES.includes(state)) return state;
    if (attemptsLeft === 0) return "attempts_exhausted";
    if (errorCode && !SALE_ERROR_CODES.includes(errorCode))
      return errorCode in getMessages().notice ? errorCode : "failed";
    if (state !== "all_held") return order?.state ?? activity ?? state;
    return activity ?? (hasWaitingList(this.#sale) ? (order?.state ?? "open") : state);
  }

  #getOrderPhase(state, nowMs) {
    const { order, pendingRequest } = this.#purchase;
    const isOverdue = order.state === "unpaid" && nowMs >= Date.parse(order.pay_by);
    if (pendingRequest && !(isOverdue && pendingRequest === "checkout"))
      return REQUEST_PHASES[pendingRequest];
    if (isOverdue) return state === "paused" ? "overdue_paused" : "overdue";
    if (order.state === "waiting" && order.position === null)
      return isBeforeDraw(this.#sale, nowMs) ? "entered" : "drawing";
    return order.state;
  }

  #addListeners() {
    // The second half of a double click on Buy must not land on the button that replaces it.
    getElement("stop-retrying").addEventListener(
      "click",
      (event) => event.detail > 1 || this.#purchase.stopRetrying(),
    );
    getElement("sign-in").addEventListener("click", goToLogin);
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden) this.#purchase.refresh();
    });
    window.addEventListener("pageshow", (event) => event.persisted && this.#purchase.refresh());
  }
}
