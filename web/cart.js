// The cart of a sale whose orders may have several lines. It is kept across a login or a reload.

import {
  cloneTemplate,
  createStoredValue,
  formatMessage,
  formatPrice,
  getElement,
  setText,
} from "./view.js";

export class Cart {
  #savedQuantities;
  #quantities;

  /** `onChange` is called after the buyer has removed a line. */
  constructor(sale, onChange) {
    this.#savedQuantities = createStoredValue("sessionStorage", `cart:${sale.sale}`);
    this.#quantities = new Map(this.#savedQuantities.read());
    getElement("cart-lines").addEventListener("click", ({ target }) => {
      if (!target.matches("button")) return;
      this.setQuantity(target.value, 0);
      getElement("add").focus();
      onChange();
    });
  }

  /** Its `{item, quantity, price}` lines, without items that `sale` no longer has. */
  getLines(sale) {
    if (sale.max_lines === 1) return [];
    return sale.items
      .filter(({ item }) => this.#quantities.has(item))
      .map(({ item, price }) => ({ item, price, quantity: this.#quantities.get(item) }));
  }

  setQuantity(item, quantity) {
    if (quantity > 0) this.#quantities.set(item, quantity);
    else this.#quantities.delete(item);
    this.#savedQuantities.write([...this.#quantities]);
  }

  clear() {
    for (const item of [...this.#quantities.keys()]) this.setQuantity(item, 0);
  }

  render(sale) {
    const lines = this.getLines(sale);
    const list = getElement("cart-lines");
    getElement("cart").hidden = lines.length === 0;
    while (list.children.length > lines.length) list.lastElementChild.remove();
    while (list.children.length < lines.length) list.append(cloneTemplate("cart-line"));
    lines.forEach(({ item, quantity, price }, index) => {
      const [name, amount, button] = list.children[index].children;
      setText(name, `${item} × ${quantity}`);
      setText(amount, formatPrice(price * quantity, sale.currency));
      button.value = item;
      button.ariaLabel = formatMessage("removeItem", { item });
    });
  }
}
