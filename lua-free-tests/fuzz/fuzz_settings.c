/* Fuzzes what an operator writes: URLs, prices, times and durations. One thread. */
#include "core/model/money.h"
#include "core/base/time_format.h"
#include "core/base/url.h"
#include "lua-free-tests/fuzz/fuzz.h"

void
fuzz_set_up(void)
{
    static const char *const seeds[] = {
        "redis://user:p%40ss@host:6380/2",
        "rediss+sentinel://a:1,[::1]:2/name?sentinel_password_file=/a&ca_file=/b",
        "redis+cluster://user@a,b?password_file=/c",
        "amqps://guest:guest@a,b:5671/%2F",
        "1234.50",
        "2027-01-02T03:04:05.678+08:00",
        "1d2h3m4s5ms",
    };

    for (size_t i = 0; i < SK_COUNT(seeds); i++) {
        fuzz_add_seed(sk_text_from_string(seeds[i]));
    }
}

/* A redacted URL still names the same servers, with no password but the stars. */
static void
read_url(sk_text_t input)
{
    sk_url_t url;
    sk_url_t reparsed_url;
    sk_buf_t redacted = {};

    sk_url_add_redacted(&redacted, input);
    if (sk_url_parse(input, &url) == nullptr) {
        assert(url.host_count >= 1 && url.host_count <= SK_HOSTS_MAX);
        const char *error = sk_url_parse(sk_buf_get_text(&redacted), &reparsed_url);
        assert(error == nullptr || url.password_file[0] != '\0');
        assert(reparsed_url.password[0] == '\0' || strcmp(reparsed_url.password, "***") == 0);
        assert(memcmp(reparsed_url.hosts, url.hosts, sizeof(url.hosts)) == 0);
    } else if (memchr(input.data, '@', input.len) != nullptr) {
        assert(memcmp(redacted.data + redacted.len - 3, "***", 3) == 0);
    }
    sk_buf_free(&redacted);
}

/* Each value that is accepted reads back the same from the way it is printed. */
void
fuzz_run_input(sk_text_t input)
{
    int64_t value;
    int64_t reparsed;
    char time[SK_TIME_SIZE];

    read_url(input);
    for (int decimals = 0; decimals <= 4; decimals++) {
        if (sk_money_parse(input, decimals, SK_PRICE_MAX, &value) == nullptr) {
            sk_money_text_t price = sk_money_format(value, decimals);
            assert(sk_money_parse(sk_text_from_string(price.text), decimals, SK_PRICE_MAX,
                                  &reparsed) == nullptr);
            assert(reparsed == value);
        }
    }
    if (sk_duration_parse(input, &value)) {
        sk_duration_text_t duration = sk_duration_format(value);
        assert(sk_duration_parse(sk_text_from_string(duration.text), &reparsed) &&
               reparsed == value);
    }
    if (sk_time_parse(input, &value) == nullptr) {
        sk_text_format_time(time, value);
        assert(sk_time_parse(sk_text_from_string(time), &reparsed) == nullptr && reparsed == value);
    }
}
