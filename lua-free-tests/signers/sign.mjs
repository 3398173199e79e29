// Prints what a provider's library makes of the text on standard input, as JSON.
// usage: SECRET=whsec_... node sign.mjs standard|stripe        the body's headers
//        KEY_FILE=... node sign.mjs alipay                     the fields, signed
//        KEY_FILE=... SECRET=APIv3-key node sign.mjs wechat    the resource's {headers, body}
import { createPublicKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";

const payload = readFileSync(0, "utf8");
const secret = process.env.SECRET;
const readPrivateKey = () => readFileSync(process.env.KEY_FILE, "utf8");

const signers = {
  async standard() {
    const { Webhook } = await import("standardwebhooks");
    const id = `msg_${process.pid}`;
    const now = new Date();
    return {
      "webhook-id": id,
      "webhook-timestamp": Math.floor(now.getTime() / 1000),
      "webhook-signature": new Webhook(secret).sign(id, now, payload),
    };
  },
  async stripe() {
    const { default: Stripe } = await import("stripe");
    return { "Stripe-Signature": Stripe.webhooks.generateTestHeaderString({ payload, secret }) };
  },
  // The SDK cannot sign a notification, so it verifies the one that is signed here.
  async alipay() {
    const { AlipaySdk } = await import("alipay-sdk");
    const privateKey = readPrivateKey();
    const fields = JSON.parse(payload);
    const text = Object.keys(fields).toSorted().map((name) => `${name}=${fields[name]}`).join("&");
    const signature = sign("sha256", Buffer.from(text), privateKey).toString("base64");
    const signed = { ...fields, sign_type: "RSA2", sign: signature };
    const alipayPublicKey = createPublicKey(privateKey).export({ type: "spki", format: "pem" });
    const sdk = new AlipaySdk({ appId: fields.app_id, privateKey, keyType: "PKCS8", alipayPublicKey });
    if (!sdk.checkNotifySignV2(signed)) throw new Error("alipay-sdk rejects the signature");
    return signed;
  },
  async wechat() {
    const { Aes, Formatter, Rsa } = (await import("wechatpay-axios-plugin")).default;
    const resource = { algorithm: "AEAD_AES_256_GCM", nonce: Formatter.nonce(12), associated_data: "" };
    resource.ciphertext = Aes.AesGcm.encrypt(payload, secret, resource.nonce, resource.associated_data);
    const body = JSON.stringify({ event_type: "TRANSACTION.SUCCESS", summary: "支付成功", resource });
    const timestamp = Formatter.timestamp();
    const nonce = Formatter.nonce();
    const headers = {
      "Wechatpay-Timestamp": timestamp,
      "Wechatpay-Nonce": nonce,
      "Wechatpay-Signature": Rsa.sign(Formatter.response(timestamp, nonce, body), readPrivateKey()),
      "Wechatpay-Signature-Type": "WECHATPAY2-SHA256-RSA2048",
    };
    return { headers, body };
  },
};

console.log(JSON.stringify(await signers[process.argv[2]]()));
