// A complete shop that speaks only HTTP: an OpenID login, a draw, a checkout and shipping.
// Its checkout stands in for a payment provider, so it takes no money. See docs/integration.md.
//
// usage: node http-shop.mjs setup SALE    creates a draw and the webhook; prints EVENT_SECRET
//        node http-shop.mjs serve         listens on the port of SHOP_URL, on loopback
import { createHash, createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const TOLERANCE_S = 300;
const BODY_SIZE_MAX = 65536;

function getSetting(name) {
  if (!process.env[name]) throw new Error(`the environment variable ${name} is not set`);
  return process.env[name];
}

async function fetchJson(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(`${url}: ${response.status} ${await response.text()}`);
  return response.json();
}

function callAdminApi(method, path, body) {
  const headers = { Authorization: `Bearer ${getSetting("SECKILL_ADMIN_KEY")}` };
  const url = `${getSetting("SECKILL_ADMIN_URL").replace(/\/$/, "")}/${path}`;
  return fetchJson(url, { method, headers, body: JSON.stringify(body) });
}

// Standard Webhooks, which signs both the payment notifications and the shop events.
function signMessage(secret, id, timestamp, body) {
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

function isSignatureValid(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": given } = headers;
  const hash = (value = "") => createHash("sha256").update(value).digest();
  const expected = signMessage(getSetting("EVENT_SECRET"), id, timestamp, body);
  return Math.abs(Date.now() / 1000 - timestamp) < TOLERANCE_S &&
    timingSafeEqual(hash(given), hash(expected));
}

const shopUrl = getSetting("SHOP_URL");
const fetchProviderMetadata = () =>
  fetchJson(`${getSetting("OIDC_ISSUER")}/.well-known/openid-configuration`);
const formatCookie = (name, value) => `${name}=${value}; Path=/; HttpOnly; SameSite=Lax` +
  (shopUrl.startsWith("https:") ? "; Secure" : "");

// Each handler returns a status, headers and a body.
const routes = {
  async "GET /login"(query) {
    const state = randomUUID();
    const location = new URL((await fetchProviderMetadata()).authorization_endpoint);
    location.search = new URLSearchParams({
      client_id: getSetting("OIDC_CLIENT_ID"), response_type: "code", scope: "openid", state,
      redirect_uri: `${shopUrl}/callback`, login_hint: query.get("login_hint") ?? "",
    });
    return [303, { Location: location.href, "Set-Cookie": formatCookie("login_state", state) }];
  },

  // nginx verifies the ID token with the provider's keys, so the shop only stores it in a cookie.
  async "GET /callback"(query, request) {
    if (!request.headers.cookie?.split("; ").includes(`login_state=${query.get("state")}`)) {
      return [400, {}, "The login did not start in this browser."];
    }
    const client = `${getSetting("OIDC_CLIENT_ID")}:${getSetting("OIDC_CLIENT_SECRET")}`;
    const tokens = await fetchJson((await fetchProviderMetadata()).token_endpoint, {
      method: "POST",
      headers: { Authorization: `Basic ${btoa(client)}` },
      body: new URLSearchParams({
        grant_type: "authorization_code", code: query.get("code"), redirect_uri: `${shopUrl}/callback`,
      }),
    });
    return [200, { "Set-Cookie": formatCookie("seckill_buyer", tokens.id_token) }, "Logged in."];
  },

  "GET /pay": () => [200, { "Content-Type": "text/html" }, "<form method=post><button>Pay</button></form>"],

  // The buyer can edit the URL, so the amount comes from seckill.
  async "POST /pay"(query) {
    const order = await callAdminApi("GET", `orders/${encodeURIComponent(query.get("order"))}`);
    if (order.state !== "unpaid") return [409, {}, `The order is ${order.state}.`];
    const id = `pay_${order.id}`;
    const timestamp = Math.floor(Date.now() / 1000);
    const data = { order: order.id, payment: id, amount: order.amount, currency: order.currency };
    const body = JSON.stringify({ type: "payment.succeeded", data });
    const signature = signMessage(getSetting("SECKILL_WEBHOOK_SECRET"), id, timestamp, body);
    const headers = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signature };
    await fetchJson(getSetting("PAYMENTS_URL"), { method: "POST", headers, body });
    return [200, {}, "Thank you."];
  },

  // A shipment is a file named after its order, so a repeated event ships nothing more.
  async "POST /events"(_, request) {
    if (!(request.headers["content-length"] <= BODY_SIZE_MAX)) return [413];
    const body = await text(request);
    if (!isSignatureValid(request.headers, body)) return [401];
    const { type, data } = JSON.parse(body);
    if (type === "order.paid") {
      const { id, item, quantity } = data.order;
      await writeFile(join(getSetting("SHIPMENTS_DIRECTORY"), `${id}.json`),
        JSON.stringify({ buyer: data.buyer, item, quantity }), { flush: true });
    }
    return [204];
  },
};

async function handleRequest(request, response) {
  try {
    const url = new URL(request.url, shopUrl);
    const handler = routes[`${request.method} ${url.pathname}`] ?? (() => [404]);
    const [status, headers, body] = await handler(url.searchParams, request);
    response.writeHead(status, { "Content-Type": "text/plain", ...headers }).end(body);
  } catch (error) {
    console.error(error);
    response.writeHead(500).end();
  }
}

const [command, sale] = process.argv.slice(2);
if (command === "setup" && sale) {
  await callAdminApi("POST", "sales", {
    sale, starts: "now", allocation: "draw", draw_at: "+1h", stock: 2, price: "129.00",
    currency: "USD", pay_url: `${shopUrl}/pay?order={id}`,
  });
  const webhook = { url: `${shopUrl}/events`, events: ["order.paid"] };
  console.log((await callAdminApi("POST", "webhooks", webhook)).secret);
} else if (command === "serve") {
  createServer(handleRequest).listen(Number(new URL(shopUrl).port), "127.0.0.1");
} else {
  console.error("usage: node http-shop.mjs setup SALE | serve");
  process.exitCode = 2;
}
