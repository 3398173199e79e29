// Who is signed in, and the way to the shop's login.

import config from "./config.js";
import { getElement, setText } from "./view.js";

export function goToLogin() {
  location.assign(
    config.loginUrl.replace("{next}", encodeURIComponent(location.pathname + location.search)),
  );
}

/** Shows the buyer now, and again on each return to the tab, since another may have signed in. */
export function initializeAccount(client) {
  const refresh = async () => {
    if (document.hidden) return;
    const buyer = await client.buyer().catch(() => null);
    const name = buyer && ((await config.buyerName?.(buyer)) ?? buyer);
    getElement("account").hidden = !name;
    setText(getElement("account-name"), name ?? "");
  };
  document.addEventListener("visibilitychange", refresh);
  refresh();
}
