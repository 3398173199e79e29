// The list of sales. Cards are updated in place and keep their order, so a refresh moves neither
// focus nor a click's target.

import { getElement, drawPicture, cloneTemplate, renderSummary } from "./view.js";

const STATE_ORDER = ["open", "all_held", "upcoming", "paused", "sold_out", "ended"];

const compareByUrgency = (a, b) =>
  STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state) ||
  Date.parse(a.starts_at) - Date.parse(b.starts_at);

export class ListScreen {
  #client;
  #cards = new Map();
  #sales;
  #visibleCards = new Set();
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries)
      this.#visibleCards[isIntersecting ? "add" : "delete"](target);
  });

  constructor(client, sales) {
    this.#client = client;
    this.update(sales);
    getElement("list").hidden = false;
  }

  update(sales) {
    this.#sales = new Map(sales.sort(compareByUrgency).map((sale) => [sale.sale, sale]));
    for (const [name, card] of this.#cards) {
      if (this.#sales.has(name)) continue;
      this.#observer.unobserve(card);
      this.#visibleCards.delete(card);
      this.#cards.delete(name);
      card.remove();
    }
    for (const sale of sales) if (!this.#cards.has(sale.sale)) this.#addCard(sale);
    getElement("no-sales").hidden = sales.length > 0;
  }

  // There may be thousands of sales, so a tick redraws only those on the screen.
  render() {
    for (const card of this.#visibleCards)
      renderSummary(card, this.#sales.get(card.dataset.sale), this.#client.now());
  }

  #addCard(sale) {
    const card = cloneTemplate("card");
    const url = new URL(location);
    url.searchParams.delete("all");
    url.searchParams.set("sale", sale.sale);
    card.dataset.sale = sale.sale;
    card.querySelector("a").href = url;
    card.querySelector(".about").append(cloneTemplate("availability"));
    drawPicture(card.querySelector(".picture"), sale);
    renderSummary(card, sale, this.#client.now());
    this.#cards.set(sale.sale, card);
    this.#observer.observe(card);
    getElement("cards").append(card);
  }
}
