// The page's entry point: selects the list or one sale from the URL, and polls for updates.

import { initializeAccount } from "./account.js";
import config from "./config.js";
import { ListScreen } from "./list-screen.js";
import { SaleScreen } from "./sale-screen.js";
import { Seckill, sleep } from "./seckill.js";
import { renderPeriodically, showBanner, initializeHeader, createStoredValue } from "./view.js";

const SALE_REFRESH_MS = 2000;
const LIST_REFRESH_MS = 5000;
const MISSING_REFRESH_MS = 15000;

const tokens = {
  get: (name) => createStoredValue("sessionStorage", `token:${name}`).read(),
  set: (name, gateToken) => createStoredValue("sessionStorage", `token:${name}`).write(gateToken),
};
const client = new Seckill({ base: config.api, bearer: config.bearer, tokens });
let screen;

const retryOptions = {
  onWait(error) {
    if (error.status !== 429) showBanner("reconnecting");
    else showBanner(screen ? null : "busy");
  },
};

async function waitForNextPoll(periodMs) {
  await sleep(periodMs * (0.75 + Math.random() / 2));
  if (document.hidden)
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true }),
    );
}

// A link may be shared before its sale is created.
async function readSale(name) {
  for (;;) {
    try {
      return await client.sale(name, retryOptions);
    } catch (error) {
      if (error.code !== "no_such_sale") throw error;
      showBanner("missing");
      await waitForNextPoll(MISSING_REFRESH_MS);
    }
  }
}

async function pollForUpdates(read, getPeriodMs) {
  for (;;) {
    await waitForNextPoll(getPeriodMs());
    screen.update(await read());
    showBanner(null);
  }
}

function showScreen(newScreen) {
  screen = newScreen;
  showBanner(null);
  renderPeriodically(() => screen.render());
}

function showSale(sale) {
  showScreen(new SaleScreen(client, sale));
  return pollForUpdates(
    () => readSale(sale.sale),
    () => Math.max(SALE_REFRESH_MS, screen.getPollDelayMs()),
  );
}

async function main() {
  const url = new URL(location);
  const name = url.searchParams.get("sale");
  if (name) return showSale(await readSale(name));

  const sales = await client.sales(retryOptions);
  if (sales.length === 1 && !url.searchParams.has("all")) {
    url.searchParams.set("sale", sales[0].sale);
    history.replaceState(null, "", url);
    return showSale(sales[0]);
  }
  showScreen(new ListScreen(client, sales));
  return pollForUpdates(
    () => client.sales(retryOptions),
    () => LIST_REFRESH_MS,
  );
}

initializeHeader(() => screen?.render());
initializeAccount(client);
main().catch((error) => {
  showBanner("broken");
  throw error;
});
