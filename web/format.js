// Money and durations as text.

// ISO 4217's exceptions to two decimals. Intl's own table follows common usage instead, and differs
// for IQD, IDR and others.
const CURRENCIES_BY_DECIMALS = {
  0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
  3: "BHD IQD JOD KWD LYD OMR TND",
  4: "CLF UYW",
};

function getDecimals(currency) {
  const exception = Object.entries(CURRENCIES_BY_DECIMALS).find(([, codes]) =>
    codes.split(" ").includes(currency),
  );
  return exception ? Number(exception[0]) : 2;
}

/** An amount as an operator types it: 9900 in USD is "99.00". */
export function formatDecimal(minorUnits, currency) {
  const decimals = getDecimals(currency);
  return (minorUnits / 10 ** decimals).toFixed(decimals);
}

export function formatMoney(minorUnits, currency, locale) {
  const decimals = getDecimals(currency);
  const options = {
    style: "currency",
    currency,
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  };
  return new Intl.NumberFormat(locale, options).format(`${minorUnits}e-${decimals}`);
}

/** Rounds up, so that a countdown shows zero only at the deadline. */
export function splitDuration(durationMs) {
  const totalSeconds = Math.max(0, Math.ceil(durationMs / 1000));
  return {
    days: Math.floor(totalSeconds / 86400),
    hours: Math.floor(totalSeconds / 3600) % 24,
    minutes: Math.floor(totalSeconds / 60) % 60,
    seconds: totalSeconds % 60,
  };
}

export const padToTwoDigits = (number) => String(number).padStart(2, "0");

/** 14:05, or 26:14:05 from an hour up. */
export function formatClock(durationMs) {
  const { days, hours, minutes, seconds } = splitDuration(durationMs);
  const totalHours = days * 24 + hours;
  return [...(totalHours ? [totalHours] : []), minutes, seconds].map(padToTwoDigits).join(":");
}
