/* Assertions and random numbers for unit tests. One thread. */
#include "lua-free-tests/unit/check.h"

#include <stdlib.h>

constexpr int DEFAULT_SEED = 1;

void
check_buffer_equal(sk_buf_t *buf, sk_text_t expected, const char *file, int line)
{
    sk_buf_t encoded = {};

    if (buf->failed || !sk_text_equals(sk_buf_get_text(buf), expected)) {
        sk_text_add_percent_encoded(&encoded, sk_buf_get_text(buf));
        sk_buf_add_string(&encoded, "\n   not ");
        sk_text_add_percent_encoded(&encoded, expected);
        print_error("wrote %.*s\n", (int) encoded.len, encoded.data);
        _fail(file, line);
    }
    sk_buf_free(buf);
}

void
check_error(const char *error, const char *substring, const char *input, const char *file, int line)
{
    if (substring == nullptr ? error != nullptr
                             : error == nullptr || strstr(error, substring) == nullptr) {
        print_error("%s\n gave: %s\n not: %s\n", input, error ? error : "success",
                    substring ? substring : "success");
        _fail(file, line);
    }
}

uint64_t
get_random_bits(void)
{
    static bool seeded;

    if (!seeded) {
        uint64_t seed = DEFAULT_SEED;
        const char *override = getenv("SECKILL_SEED");
        assert_true(override == nullptr ||
                    sk_text_parse_number(sk_text_from_string(override), UINT32_MAX, &seed));
        print_message("SECKILL_SEED=%u\n", (unsigned) seed);
        srand48((long) seed);
        seeded = true;
    }
    uint64_t high = (uint32_t) mrand48();
    return high << 32 | (uint32_t) mrand48();
}

uint64_t
get_random_below(uint64_t bound)
{
    return get_random_bits() % bound;
}

void
fill_random(void *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        ((unsigned char *) bytes)[i] = (unsigned char) get_random_bits();
    }
}
