// The order form: the item, the quantity, the cart and the button.

import { goToLogin } from "./account.js";
import { Cart } from "./cart.js";
import { isLive } from "./seckill.js";
import {
  cloneTemplate,
  createStoredValue,
  formatMessage,
  formatPrice,
  getElement,
  getMessages,
  hasWaitingList,
  isBeforeDraw,
  setText,
} from "./view.js";

const CLOSED_STATES = ["sold_out", "ended"];
const FINAL_ERROR_CODES = ["not_eligible", "forbidden"];
const LOW_STOCK_UNITS = 10;

export class ChoiceForm {
  #purchase;
  #sale;
  #onChange;
  #savedChoice;
  #choice;
  #cart;
  #layout;
  #submittedWithoutItem = false;

  /** `onChange` is called after the buyer has changed the choice. */
  constructor(purchase, sale, onChange) {
    this.#purchase = purchase;
    this.#onChange = onChange;
    this.#savedChoice = createStoredValue("sessionStorage", `choice:${sale.sale}`);
    this.#choice = { quantity: 1, ...this.#savedChoice.read() };
    this.#cart = new Cart(sale, onChange);
    this.#addListeners();
    this.update(sale);
  }

  get selectedItem() {
    const { items } = this.#sale;
    return items.length === 1 ? items[0] : items.find(({ item }) => item === this.#choice.item);
  }

  update(sale) {
    this.#sale = sale;
    const layout = JSON.stringify(sale.items.map(({ item, group }) => [item, group]));
    if (layout !== this.#layout) this.#createItemElements();
    this.#layout = layout;
  }

  render(state, nowMs) {
    this.#renderItems();
    this.#renderQuantity();
    this.#renderCart();
    this.#renderButton(state, nowMs);
  }

  // Items of one group stand together, under its name.
  #createItemElements() {
    const groups = Map.groupBy(this.#sale.items.entries(), ([, { group }]) => group);
    const list = getElement("item-list");
    list.replaceChildren();
    for (const [group, entries] of groups) {
      if (groups.size > 1 || group !== null)
        list.append(Object.assign(cloneTemplate("item-group"), { textContent: group ?? "" }));
      for (const [index] of entries) {
        const element = cloneTemplate("item");
        element.dataset.index = index;
        list.append(element);
      }
    }
  }

  // What the button orders: the cart, or else the selected item.
  #getLines() {
    const lines = this.#cart.getLines(this.#sale);
    if (lines.length > 0 || !this.selectedItem) return lines;
    const { item, price } = this.selectedItem;
    return [{ item, price, quantity: this.#getQuantity() }];
  }

  // The cart's lines of other items than the selected one.
  #getOtherLines() {
    return this.#cart.getLines(this.#sale).filter(({ item }) => item !== this.selectedItem?.item);
  }

  // The units that the order's and the buyer's limits leave for the selected item.
  #countAllowedUnits() {
    const limit = Math.min(this.#sale.max_quantity, this.#purchase.unitsLeft);
    return this.#getOtherLines().reduce((left, { quantity }) => left - quantity, limit);
  }

  #renderCart() {
    // The cart has become an order.
    if (isLive(this.#purchase.order) && !this.#purchase.mayOrderMore) this.#cart.clear();
    const item = this.selectedItem;
    const isFull =
      this.#countAllowedUnits() <= 0 || this.#getOtherLines().length >= this.#sale.max_lines;
    getElement("add").hidden = this.#sale.max_lines === 1 || this.#sale.items.length === 1;
    getElement("add").ariaDisabled = isFull || Boolean(item && !this.#countAvailableUnits(item));
    setText(getElement("add"), getMessages()[isFull ? "cartFull" : "addToCart"]);
    this.#cart.render(this.#sale);
  }

  // The units of `item` that a new order could get, at once or by waiting.
  #countAvailableUnits(item) {
    return hasWaitingList(this.#sale) ? item.left + item.unpaid : item.left;
  }

  #getMaxQuantity() {
    const item = this.selectedItem;
    const available = item ? this.#countAvailableUnits(item) : Infinity;
    return Math.max(1, Math.min(this.#countAllowedUnits(), available, item?.limit ?? Infinity));
  }

  #getQuantity() {
    return Math.max(1, Math.min(Math.trunc(this.#choice.quantity) || 1, this.#getMaxQuantity()));
  }

  #formatItemNote(item) {
    if (item.left + item.unpaid === 0) return getMessages().itemGone;
    if (item.waiting > 0) return formatMessage("itemWaiting", item);
    if (item.left === 0) return getMessages().itemHeld;
    return item.left <= LOW_STOCK_UNITS ? formatMessage("itemLeft", item) : "";
  }

  #renderItems() {
    const { items } = this.#sale;
    getElement("items").hidden = items.length === 1;
    for (const element of getElement("item-list").querySelectorAll(".item")) {
      const item = items[element.dataset.index];
      const [radio, name, note] = element.children;
      radio.value = item.item;
      radio.checked = item.item === this.#choice.item;
      element.classList.toggle("gone", this.#countAvailableUnits(item) === 0);
      setText(name, item.item);
      setText(note, this.#formatItemNote(item));
    }
    setText(
      getElement("item-error"),
      this.#submittedWithoutItem && !this.selectedItem ? getMessages().chooseItem : "",
    );
  }

  #renderQuantity() {
    const input = getElement("quantity");
    getElement("stepper").hidden = this.#sale.max_quantity === 1;
    const max = this.#sale.max_units ?? this.#sale.max_quantity;
    setText(getElement("limit"), formatMessage("limit", { max }));
    input.max = this.#getMaxQuantity();
    // The field may be empty only between deleting one number and typing the next.
    const isBeingReplaced = input === document.activeElement && input.value === "";
    if (!isBeingReplaced && input.valueAsNumber !== this.#getQuantity())
      input.value = this.#getQuantity();
    getElement("fewer").ariaDisabled = this.#getQuantity() === 1;
    getElement("more").ariaDisabled = this.#getQuantity() === this.#getMaxQuantity();
  }

  // Returns why no order can be placed now, or null.
  #getObstacle(state, nowMs) {
    const { errorCode, attemptsLeft } = this.#purchase;
    const messages = getMessages();
    const unavailableItem = this.#findItems(this.#getLines()).find(
      (item) => this.#countAvailableUnits(item) === 0,
    );
    const isEarlyAccess =
      state === "upcoming" &&
      nowMs >= Date.parse(this.#sale.early_starts_at) &&
      errorCode !== "not_started";

    if (state !== "open" && !isEarlyAccess && !(state === "all_held" && hasWaitingList(this.#sale)))
      return messages.state[state];
    if (attemptsLeft === 0) return messages.notice.attempts_exhausted[0];
    if (FINAL_ERROR_CODES.includes(errorCode)) return messages.notice[errorCode][0];
    if (this.#purchase.unitsLeft === 0) return messages.notice.limit_reached[0];
    return unavailableItem ? this.#formatItemNote(unavailableItem) : null;
  }

  #findItems(lines) {
    return lines.map((line) => this.#sale.items.find(({ item }) => item === line.item));
  }

  #formatAction(state, nowMs) {
    const sale = this.#sale;
    const lines = this.#getLines();
    const amount =
      lines.length > 0
        ? lines.reduce((sum, { price, quantity }) => sum + price * quantity, 0)
        : Math.min(...sale.items.map(({ price }) => price)) * this.#getQuantity();
    const price = formatPrice(amount, sale.currency);

    if (isBeforeDraw(sale, nowMs)) return formatMessage("enterDraw", { price });
    if (state === "upcoming") return formatMessage("buyEarly", { price });
    const isShort =
      sale.left === 0 || this.#findItems(lines).some(({ left }, i) => left < lines[i].quantity);
    if (hasWaitingList(sale) && isShort) return formatMessage("joinLine", { price });
    return formatMessage(this.#purchase.mayOrderMore ? "orderMore" : "buy", { price });
  }

  // aria-disabled rather than disabled, so that a keyboard can wait on the button for the start.
  #renderButton(state, nowMs) {
    const { signedOut, attemptsLeft } = this.#purchase;
    const obstacle = signedOut ? null : this.#getObstacle(state, nowMs);
    const signIn = getMessages()[CLOSED_STATES.includes(state) ? "signInToSee" : "signIn"];

    setText(getElement("buy"), signedOut ? signIn : (obstacle ?? this.#formatAction(state, nowMs)));
    getElement("buy").ariaDisabled = obstacle !== null;
    getElement("last-attempt").hidden = signedOut || obstacle !== null || attemptsLeft !== 1;
  }

  #addListeners() {
    getElement("choice").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submitOrder();
    });
    getElement("items").addEventListener("input", (event) =>
      this.#updateChoice({ item: event.target.value }),
    );
    getElement("quantity").addEventListener("input", (event) =>
      this.#updateChoice({ quantity: event.target.valueAsNumber }),
    );
    getElement("add").addEventListener("click", () => {
      if (getElement("add").ariaDisabled === "true") return;
      if (!this.selectedItem) return this.#promptForItem();
      this.#cart.setQuantity(this.selectedItem.item, this.#getQuantity());
      this.#updateChoice({ quantity: 1 });
    });
    getElement("fewer").addEventListener("click", () =>
      this.#updateChoice({ quantity: this.#getQuantity() - 1 }),
    );
    getElement("more").addEventListener("click", () =>
      this.#updateChoice({ quantity: this.#getQuantity() + 1 }),
    );
  }

  #updateChoice(change) {
    Object.assign(this.#choice, change);
    this.#savedChoice.write(this.#choice);
    this.#onChange();
  }

  #promptForItem() {
    this.#submittedWithoutItem = true;
    getElement("item-list").querySelector("input").focus();
    this.#onChange();
  }

  async #submitOrder() {
    if (getElement("buy").ariaDisabled === "true") return;
    if (this.#purchase.signedOut) return goToLogin();
    const lines = this.#getLines();
    if (lines.length === 0) return this.#promptForItem();
    if (getElement("quantity").value === "") {
      getElement("quantity").value = this.#getQuantity();
      return;
    }
    await this.#purchase.buy({ lines });
    // Only a click redirects to the login page, so a login that does not work cannot loop.
    if (this.#purchase.signedOut && !this.#purchase.order) goToLogin();
  }
}
