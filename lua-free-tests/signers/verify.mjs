// Verifies webhooks with the Standard Webhooks library, and prints their events as a JSON array.
// usage: SECRET=whsec_... node verify.mjs        standard input: a JSON array of {headers, body}
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.SECRET);
const requests = JSON.parse(readFileSync(0, "utf8"));

console.log(JSON.stringify(requests.map(({ headers, body }) => webhook.verify(body, headers))));
