// The buyer's order: its receipt, its position, the payment countdown, link and QR code, and
// cancelling.

import { formatClock } from "./format.js";
import { isLive } from "./seckill.js";
import {
  getElement,
  formatMessage,
  formatNumber,
  formatPrice,
  getMessages,
  getTitle,
  setText,
} from "./view.js";

const URGENT_THRESHOLD_MS = 10000;

export class OrderPanel {
  #client;
  #purchase;
  #confirmingId = null;
  #qrPayUrl = null;

  constructor(client, purchase) {
    this.#client = client;
    this.#purchase = purchase;
    // Recorded when the page is left, since a link that opens a payment app keeps the QR code useful.
    getElement("pay").addEventListener("click", () => {
      const { id } = purchase.order;
      window.addEventListener("pagehide", () => purchase.recordRequest("checkout", id), {
        once: true,
      });
    });
    getElement("not-paid").addEventListener("click", () => purchase.recordRequest(null));
    getElement("cancel").addEventListener("click", () => this.#setConfirming(true));
    getElement("cancel-no").addEventListener("click", () => this.#setConfirming(false));
    getElement("cancel-yes").addEventListener("click", () => {
      this.#setConfirming(false);
      purchase.cancel();
    });
  }

  render(phase, sale, nowMs) {
    const { order, signedOut, pendingRequest } = this.#purchase;
    // The shop needs the order's id to answer a question about a refund.
    getElement("order").hidden = !isLive(order) && !["refund_due", "refunded"].includes(phase);
    if (getElement("order").hidden) return;

    setText(
      getElement("order-item"),
      order.lines
        .map(({ item, quantity }) => `${sale.items.length > 1 ? item : getTitle(sale)} × ${quantity}`)
        .join("\n"),
    );
    setText(getElement("order-total"), formatPrice(order.amount, order.currency));
    setText(getElement("order-id"), order.id);
    getElement("order-refund").hidden = !order.refunded;
    setText(getElement("order-refunded"), formatPrice(order.refunded ?? 0, order.currency));
    getElement("payment").hidden = phase !== "unpaid";
    getElement("waiting").hidden = phase !== "waiting";
    getElement("not-paid").hidden = phase !== "checking_payment";
    getElement("cancelling").hidden =
      signedOut || Boolean(pendingRequest) || (phase !== "unpaid" && order.state !== "waiting");
    if (phase === "unpaid") this.#renderPayment(order, nowMs);
    if (phase === "waiting") this.#renderPosition(order, sale);
    this.#renderCancel();
  }

  #renderPayment(order, nowMs) {
    const remainingMs = Date.parse(order.pay_by) - nowMs;
    const price = formatPrice(order.amount, order.currency);
    setText(getElement("pay-clock"), formatClock(remainingMs));
    getElement("pay-clock").classList.toggle("urgent", remainingMs <= URGENT_THRESHOLD_MS);
    setText(getElement("pay"), formatMessage("pay", { price }));
    getElement("pay").hidden = !order.pay_url;
    getElement("pay-at-shop").hidden = Boolean(order.pay_url);
    if (order.pay_url) getElement("pay").href = order.pay_url;
    getElement("qr-image").alt = getMessages().qrCode;
    if (!order.pay_url || this.#qrPayUrl !== order.pay_url) this.#loadQrCode(order);
  }

  #renderPosition(order, sale) {
    const items = sale.items.filter(({ item }) => order.lines.some((line) => line.item === item));
    const unpaid = items.reduce((sum, item) => sum + item.unpaid, 0);
    setText(getElement("position"), formatNumber(order.position));
    setText(getElement("may-return"), formatMessage("mayReturn", { unpaid }));
  }

  #renderCancel() {
    const { order, attemptsLeft } = this.#purchase;
    const action = getMessages()[order.state === "waiting" ? "withdraw" : "cancel"];
    const question = order.state === "unpaid" && attemptsLeft === 0 ? "lastQuestion" : "question";
    getElement("cancel").hidden = this.#confirmingId === order.id;
    getElement("cancel-confirm").hidden = !getElement("cancel").hidden;
    setText(getElement("cancel"), action.label);
    setText(getElement("cancel-question"), action[question]);
    setText(getElement("cancel-yes"), action.confirm);
  }

  #setConfirming(isConfirming) {
    this.#confirmingId = isConfirming ? this.#purchase.order.id : null;
    this.#renderCancel();
    getElement(isConfirming ? "cancel-no" : "cancel").focus();
  }

  async #loadQrCode(order) {
    this.#qrPayUrl = order.pay_url;
    getElement("qr").hidden = true;
    if (!order.pay_url) return;
    // The link still works without its QR code.
    const qrCode = await this.#client.qrCode(order).catch(() => null);
    if (!qrCode || this.#qrPayUrl !== order.pay_url) return;
    URL.revokeObjectURL(getElement("qr-image").src);
    getElement("qr-image").src = URL.createObjectURL(qrCode);
    getElement("qr").hidden = false;
  }
}
