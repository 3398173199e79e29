// "Check this draw": the draw's published values, and the result of verifying its report.

import config from "./config.js";
import { DrawError, verifyDraw } from "./draw.js";
import { createStoredValue, formatMessage, getElement, getMessages, setText } from "./view.js";

const DEFAULT_REPORT_URL = "/draws/{sale}.json";

export class DrawPanel {
  #purchase;
  #sale;
  #savedCommitment;
  #result = null;

  constructor(purchase, sale) {
    this.#purchase = purchase;
    if (!sale.draw) return;
    // By draw time, since a deleted sale's name may be used again.
    this.#savedCommitment = createStoredValue(
      "localStorage",
      `commitment:${sale.sale}:${sale.draw.at}`,
    );
    if (!this.#savedCommitment.read()) this.#savedCommitment.write(sale.draw.commitment);
    getElement("draw").hidden = false;
    getElement("draw-fetch").addEventListener("click", () => this.#verify(this.#fetchReport()));
    getElement("draw-file").addEventListener("change", ({ target: { files } }) => {
      if (files.length > 0) this.#verify(files[0].text());
    });
  }

  render(sale) {
    this.#sale = sale;
    const { draw } = sale;
    if (!draw) return;
    const placeholder = getMessages()[draw.seed ? "notUsed" : "notKnown"];
    for (const name of ["commitment", "entries_digest", "seed", "randomness"])
      setText(getElement(`draw-${name}`), draw[name] || placeholder);
    getElement("draw-actions").hidden = !draw.seed;
    const { kind = "", key, values } = this.#result ?? {};
    getElement("draw-result").dataset.result = kind;
    setText(getElement("draw-result"), key ? formatMessage(key, values) : "");
  }

  async #fetchReport() {
    const template = config.drawReportUrl ?? DEFAULT_REPORT_URL;
    const url = template.replace("{sale}", encodeURIComponent(this.#sale.sale));
    const response = await fetch(url, { cache: "no-cache" }).catch(() => null);
    if (!response?.ok) throw new DrawError("Unpublished");
    return response.text();
  }

  async #verify(reportText) {
    const { draw } = this.#sale;
    const { order } = this.#purchase;
    const onProgress = (checkedCount, entryCount) =>
      (this.#result = { key: "drawProgress", values: { checkedCount, entryCount } });
    try {
      const report = JSON.parse(await reportText);
      if (!crypto.subtle) throw new DrawError("Insecure");
      if ((this.#savedCommitment.read() ?? draw.commitment) !== draw.commitment)
        throw new DrawError("CommitmentChanged");
      const values = await verifyDraw(report, draw, { orderId: order?.id, onProgress });
      // A cancelled order may have been withdrawn before the draw.
      const mustBeListed =
        order &&
        !["cancelled", "rejected"].includes(order.state) &&
        Date.parse(order.created_at) < Date.parse(draw.at);
      if (!values.rank && mustBeListed) throw new DrawError("OrderMissing");
      this.#result = { kind: "valid", key: values.rank ? "drawValidWithRank" : "drawValid", values };
    } catch (error) {
      const code = error instanceof DrawError ? error.code : "Malformed";
      this.#result = { kind: "invalid", key: `draw${code}` };
    }
  }
}
