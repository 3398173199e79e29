/* Currency exponents, and the parsing and formatting of prices. */
#include "core/model/money.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/text.h"

static const char *const codes_by_decimals[] = {
    [0] = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    [1] = "",
    [2] = ("AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN "
           "BWP BYN BZD CAD CDF CHE CHF CHW CNY COP COU CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB "
           "EUR FJD FKP GBP GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS "
           "KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN "
           "MXV MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD "
           "SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS "
           "UAH USD USN UYU UZS VED VES WST XCD XCG YER ZAR ZMW ZWG"),
    [3] = "BHD IQD JOD KWD LYD OMR TND",
    [4] = "CLF UYW",
};

static const int64_t powers_of_ten[] = {1, 10, 100, 1000, 10000};

int
sk_currency_get_decimals(sk_text_t code)
{
    for (size_t decimals = 0; decimals < SK_COUNT(codes_by_decimals); decimals++) {
        for (sk_text_t rest = sk_text_from_string(codes_by_decimals[decimals]); rest.len > 0;) {
            if (sk_text_equals(sk_text_split(&rest, ' '), code)) {
                return (int) decimals;
            }
        }
    }
    return -1;
}

static bool
is_digits(sk_text_t text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] < '0' || text.data[i] > '9') {
            return false;
        }
    }
    return text.len > 0;
}

const char *
sk_money_parse(sk_text_t text, int decimals, int64_t max, int64_t *minor_units)
{
    sk_text_t fraction = text;
    sk_text_t whole = sk_text_split(&fraction, '.');
    bool has_point = whole.len < text.len;
    uint64_t major = 0;
    uint64_t minor = 0;

    if (text.len > 0 && memchr(text.data, ',', text.len) != nullptr) {
        return "has a comma, which could mean thousands or decimals";
    }
    if (!is_digits(whole) || (has_point && !is_digits(fraction))) {
        return "is not digits with an optional decimal point";
    }
    /* Extra zeros are rejected too: 1.000 means a thousand in many locales. */
    if (fraction.len > (size_t) decimals) {
        return "has more decimals than its currency";
    }
    if (has_point) {
        [[maybe_unused]] bool parsed = sk_text_parse_number(fraction, UINT16_MAX, &minor);
        assert(parsed); /* at most four digits */
        minor *= (uint64_t) powers_of_ten[(size_t) decimals - fraction.len];
    }
    uint64_t scale = (uint64_t) powers_of_ten[decimals];
    if (!sk_text_parse_number(whole, (uint64_t) max / scale, &major) ||
        major * scale + minor > (uint64_t) max) {
        return "is too large";
    }
    *minor_units = (int64_t) (major * scale + minor);
    return nullptr;
}

sk_money_text_t
sk_money_format(int64_t minor_units, int decimals)
{
    sk_money_text_t out;
    decimals = decimals < 0 ? 0 : decimals;
    int64_t scale = powers_of_ten[decimals];

    /* With a precision of zero, printf writes no digit for a zero. */
    snprintf(out.text, sizeof(out.text), "%" PRId64 "%s%.*d", minor_units / scale,
             decimals > 0 ? "." : "", decimals, (int) (minor_units % scale));
    return out;
}
