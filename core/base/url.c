/* Parses and redacts server URLs. */
#include "core/base/url.h"

#include "core/base/percent.h"
#include "core/base/text.h"

constexpr int DATABASE_MAX = 65535;
constexpr int FIVE_DIGITS_MAX = 99999;

typedef struct {
    const char *prefix;
    sk_url_kind_e kind;
    bool tls;
    uint16_t default_port;
} scheme_t;

static const scheme_t schemes[] = {
    {"redis://", SK_URL_REDIS, false, 6379},
    {"rediss://", SK_URL_REDIS, true, 6379},
    {"redis+sentinel://", SK_URL_SENTINEL, false, 26379},
    {"rediss+sentinel://", SK_URL_SENTINEL, true, 26379},
    {"redis+cluster://", SK_URL_CLUSTER, false, 6379},
    {"rediss+cluster://", SK_URL_CLUSTER, true, 6379},
    {"amqp://", SK_URL_AMQP, false, 5672},
    {"amqps://", SK_URL_AMQP, true, 5671},
};

static const char invalid_field_error[] =
    "a part of the URL is over 255 bytes long, or holds %00 or a % "
    "without two hex digits after it (write % itself as %25)";

static bool
contains_char(sk_text_t text, char c)
{
    return text.len > 0 && memchr(text.data, c, text.len) != nullptr;
}

/* Splits at the last `separator`. False, and nothing changed, if there is none. */
[[nodiscard]] static bool
split_last(sk_text_t text, char separator, sk_text_t *before, sk_text_t *after)
{
    const char *found = text.len > 0 ? memrchr(text.data, separator, text.len) : nullptr;
    if (found == nullptr) {
        return false;
    }
    *before = (sk_text_t){text.data, (size_t) (found - text.data)};
    *after = (sk_text_t){found + 1, text.len - before->len - 1};
    return true;
}

[[nodiscard]] static bool
percent_decode(char out[SK_URL_FIELD_SIZE], sk_text_t text)
{
    sk_buf_t decoded = {.data = out, .capacity = SK_URL_FIELD_SIZE, .borrowed = true};
    bool is_valid = sk_percent_decode(&decoded, text, '+') && !decoded.failed &&
                    decoded.len < SK_URL_FIELD_SIZE &&
                    !contains_char(sk_buf_get_text(&decoded), '\0');

    out[is_valid ? decoded.len : 0] = '\0';
    sk_buf_free(&decoded);
    return is_valid;
}

bool
sk_host_set(sk_host_t *host, sk_text_t name, int64_t port)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:";

    host->port = (uint16_t) port;
    return port > 0 && port <= UINT16_MAX &&
           sk_text_copy_plain(host->name, sizeof(host->name), name) &&
           strspn(host->name, allowed) == name.len;
}

[[nodiscard]] static const char *
parse_host(sk_text_t text, uint16_t default_port, sk_host_t *host)
{
    sk_text_t name = text;
    sk_text_t digits = {};
    uint64_t port = default_port;

    if (sk_text_skip_prefix(&text, "[")) {
        if (!split_last(text, ']', &name, &text) ||
            (text.len > 0 && !sk_text_skip_prefix(&text, ":"))) {
            return "write an IPv6 address as [ADDRESS] or [ADDRESS]:PORT";
        }
        digits = text;
    } else if (split_last(text, ':', &name, &digits) && contains_char(name, ':')) {
        return "put an IPv6 address in square brackets";
    }
    if (digits.len > 0 && (!sk_text_parse_number(digits, UINT16_MAX, &port) || port == 0)) {
        return "a port must be a number from 1 to 65535";
    }
    if (!sk_host_set(host, name, (int64_t) port)) {
        return "a host is missing, or is neither a name nor an IP address";
    }
    return nullptr;
}

[[nodiscard]] static const char *
parse_hosts(sk_text_t list, uint16_t default_port, sk_url_t *url)
{
    for (bool more = true; more;) {
        if (url->host_count == SK_HOSTS_MAX) {
            return "a URL can list at most 16 hosts";
        }
        more = contains_char(list, ',');
        const char *error =
            parse_host(sk_text_split(&list, ','), default_port, &url->hosts[url->host_count++]);
        if (error != nullptr) {
            return error;
        }
    }
    if (url->kind == SK_URL_REDIS && url->host_count > 1) {
        return "several Redis hosts need redis+sentinel:// or redis+cluster://";
    }
    return nullptr;
}

[[nodiscard]] static const char *
parse_options(sk_text_t query, sk_url_t *url)
{
    while (query.len > 0) {
        sk_text_t value = sk_text_split(&query, '&');
        sk_text_t name = sk_text_split(&value, '=');
        char *field = sk_text_equals_string(name, "password_file") ? url->password_file
                      : sk_text_equals_string(name, "sentinel_password_file")
                          ? url->sentinel_password_file
                      : sk_text_equals_string(name, "ca_file") ? url->ca_file
                                                               : nullptr;
        if (field == nullptr) {
            return "unknown option: the options are password_file, sentinel_password_file and "
                   "ca_file";
        }
        if (value.len == 0 || field[0] != '\0') {
            return "give each option once, as NAME=PATH";
        }
        if (!percent_decode(field, value)) {
            return invalid_field_error;
        }
    }
    return nullptr;
}

[[nodiscard]] static const char *
validate_components(const sk_url_t *url)
{
    uint64_t database;
    sk_text_t path = sk_text_from_string(url->path);

    if (url->kind == SK_URL_REDIS && path.len > 0 &&
        !sk_text_parse_number(path, DATABASE_MAX, &database)) {
        return "the path of a Redis URL is a database number, such as /0";
    }
    if (url->kind == SK_URL_CLUSTER && path.len > 0 && !sk_text_equals_string(path, "0")) {
        return "Redis Cluster has only database 0: leave the path out";
    }
    if (url->kind == SK_URL_SENTINEL && path.len == 0) {
        return "a Sentinel URL ends in the primary's name, such as /mymaster";
    }
    if (url->kind != SK_URL_SENTINEL && url->sentinel_password_file[0] != '\0') {
        return "sentinel_password_file needs a redis+sentinel:// URL";
    }
    if (url->password[0] != '\0' && url->password_file[0] != '\0') {
        return "give a password or a password_file, not both";
    }
    if (url->ca_file[0] != '\0' && !url->tls) {
        return "ca_file needs TLS: start the URL with rediss or amqps";
    }
    return nullptr;
}

const char *
sk_url_parse(sk_text_t text, sk_url_t *url)
{
    const scheme_t *scheme = schemes;
    sk_text_t userinfo = {};

    memset(url, 0, sizeof(*url));
    while (!sk_text_skip_prefix(&text, scheme->prefix)) {
        if (++scheme == schemes + SK_COUNT(schemes)) {
            return "a URL starts with redis://, redis+sentinel://, redis+cluster:// or amqp:// "
                   "(rediss or amqps for TLS)";
        }
    }
    url->kind = scheme->kind;
    url->tls = scheme->tls;

    /* If the end of the password is ambiguous, part of it could be logged as a host name. */
    if (split_last(text, '@', &userinfo, &text) &&
        (contains_char(userinfo, '/') || contains_char(userinfo, '?'))) {
        return "write / and ? in a password as %2F and %3F, and @ after the host as %40";
    }
    sk_text_t user = sk_text_split(&userinfo, ':');
    sk_text_t path = sk_text_split(&text, '?');
    sk_text_t hosts = sk_text_split(&path, '/');
    if (!percent_decode(url->user, user) || !percent_decode(url->password, userinfo) ||
        !percent_decode(url->path, path)) {
        return invalid_field_error;
    }

    const char *error = parse_hosts(hosts, scheme->default_port, url);
    error = error != nullptr ? error : parse_options(text, url);
    return error != nullptr ? error : validate_components(url);
}

/* False only if `text` has no '@' and every colon is followed by a possible port number. */
static bool
may_contain_userinfo(sk_text_t text)
{
    uint64_t port;

    for (sk_text_t rest = text; contains_char(rest, ':');) {
        sk_text_split(&rest, ':');
        sk_text_t digits = rest;
        for (const char *end = ",/?"; *end != '\0'; end++) {
            digits = sk_text_split(&digits, *end);
        }
        if (!sk_text_parse_number(digits, FIVE_DIGITS_MAX, &port)) {
            return true;
        }
    }
    return contains_char(text, '@');
}

void
sk_url_add_redacted(sk_buf_t *out, sk_text_t text)
{
    sk_url_t url;
    sk_text_t rest = text;
    sk_text_t userinfo;

    sk_text_t scheme = sk_text_split(&rest, ':');
    bool has_scheme = sk_text_skip_prefix(&rest, "//") && !contains_char(scheme, '@');
    if (has_scheme) {
        sk_buf_add(out, scheme.data, scheme.len);
        sk_buf_add_string(out, "://");
    }
    /* In an invalid URL, a password could be anywhere in the userinfo or an option's value. */
    if (sk_url_parse(text, &url) != nullptr) {
        bool hide_all = !has_scheme || may_contain_userinfo(rest);
        const char *mask = hide_all ? "***" : contains_char(rest, '=') ? "=***" : "";
        sk_text_t visible = hide_all ? sk_text_from_string("") : sk_text_split(&rest, '=');
        sk_buf_add(out, visible.data, visible.len);
        sk_buf_add_string(out, mask);
        return;
    }
    if (split_last(rest, '@', &userinfo, &rest)) {
        /* Some tools treat userinfo without a colon as the password. */
        if (contains_char(userinfo, ':')) {
            sk_text_t user = sk_text_split(&userinfo, ':');
            sk_buf_add(out, user.data, user.len + 1);
        }
        sk_buf_add_string(out, "***@");
    }
    sk_buf_add(out, rest.data, rest.len);
}
