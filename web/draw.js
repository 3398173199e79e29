// Verifies the report of `seckill sale draw-report` with Web Crypto. It touches no DOM.

const PUBLISHED_MEMBERS = ["commitment", "entries_digest", "seed", "randomness"];
const CHUNK_SIZE = 2000;

/** A report that fails verification. `code` names the check. */
export class DrawError extends Error {
  constructor(code) {
    super(code);
    Object.assign(this, { name: "DrawError", code });
  }
}

const isDigest = (text) => typeof text === "string" && /^[0-9a-f]{64}$/.test(text);
const encodeText = (text) => new TextEncoder().encode(text);
const decodeHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
const encodeHex = (buffer) =>
  Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
const computeDigest = async (bytes) => encodeHex(await crypto.subtle.digest("SHA-256", bytes));

function check(condition, code) {
  if (!condition) throw new DrawError(code);
}

async function checkRanks(entries, { seed, entries_digest, randomness }, onProgress) {
  const keyBytes = decodeHex(await computeDigest(decodeHex(seed + entries_digest + randomness)));
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", keyBytes, algorithm, false, ["sign"]);
  const computeScore = async (entry) =>
    encodeHex(await crypto.subtle.sign("HMAC", key, decodeHex(entry)));

  let previousScore = "";
  for (let offset = 0; offset < entries.length; offset += CHUNK_SIZE) {
    onProgress?.(offset, entries.length);
    const chunk = entries.slice(offset, offset + CHUNK_SIZE);
    for (const score of await Promise.all(chunk.map(computeScore))) {
      // Strictly ascending, so that an entry listed twice fails too.
      check(score > previousScore, "WrongRanks");
      previousScore = score;
    }
  }
}

/**
 * Checks `report` against `draw`, the member of the sale's status, and computes every rank again.
 * Resolves to `{entryCount, rank}`, where `rank` is that of `orderId` from 1, or null. Throws a
 * DrawError otherwise.
 */
export async function verifyDraw(report, draw, { orderId, onProgress } = {}) {
  check(Array.isArray(report?.entries), "Malformed");
  const entries = report.entries.map((row) => row?.entry);
  check(entries.every(isDigest), "Malformed");
  check(
    PUBLISHED_MEMBERS.every((name) => (report[name] ?? "") === (draw[name] ?? "")),
    "OtherDraw",
  );
  check((await computeDigest(decodeHex(draw.seed))) === draw.commitment, "WrongSeed");
  const sortedText = entries
    .toSorted()
    .map((entry) => `${entry}\n`)
    .join("");
  check((await computeDigest(encodeText(sortedText))) === draw.entries_digest, "WrongEntries");
  await checkRanks(entries, { ...draw, randomness: draw.randomness ?? "" }, onProgress);

  const index = orderId ? entries.indexOf(await computeDigest(encodeText(orderId))) : -1;
  return { entryCount: entries.length, rank: index < 0 ? null : index + 1 };
}
