// An OpenID provider on loopback. It logs in whoever `login_hint` names, for the client "shop".
// usage: node provider.mjs PORT REDIRECT_URI
// POST /rotate replaces its signing key, and keeps the previous one published.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);
let keys = [];
let provider;

function rotateKey() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  keys = [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }, ...keys.slice(0, 1)];
  provider = new Provider(`http://127.0.0.1:${port}`, {
    jwks: { keys },
    clients: [{ client_id: "shop", client_secret: "shop-secret", redirect_uris: [redirectUri] }],
    cookies: { keys: [randomUUID()] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  });
}

async function finishLogin(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = params.login_hint;
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("openid");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

rotateKey();
createServer(async (request, response) => {
  if (request.method === "POST" && request.url === "/rotate") {
    rotateKey();
    response.end();
  } else if (request.url.startsWith("/interaction/")) {
    await finishLogin(request, response);
  } else {
    await provider.callback()(request, response);
  }
}).listen(Number(port), "127.0.0.1");
