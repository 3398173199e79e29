/* Compiles and evaluates the keys of rate limits. */
#include "module/admission/rate_limit_key.h"

#include "core/base/text.h"
#include "module/admission/buyer_auth.h"
#include "module/config/parse.h"

constexpr size_t IPV6_NETWORK_BYTES = 8;

static unsigned
classify_variable(const char *name, size_t len)
{
    /* A name that ends in '_' is a prefix. */
    static const struct {
        const char *name;
        unsigned inputs;
    } known[] = {
        {"binary_remote_addr", SK_KEY_USES_CLIENT},
        {"remote_addr", SK_KEY_USES_CLIENT},
        {"proxy_protocol_addr", SK_KEY_USES_CLIENT},
        {"http_", SK_KEY_USES_CLIENT},
        {"cookie_", SK_KEY_USES_CLIENT},
        {"arg_", SK_KEY_USES_CLIENT},
        {"seckill_buyer", SK_KEY_USES_BUYER},
        {"seckill_sale", 0},
        {"server_name", 0},
        {"host", 0},
        {"uri", 0},
        {"request_method", 0},
    };

    for (size_t i = 0; i < SK_COUNT(known); i++) {
        size_t known_len = strlen(known[i].name);
        if ((len == known_len || known[i].name[known_len - 1] == '_') &&
            strncasecmp(name, known[i].name, known_len) == 0) {
            return known[i].inputs;
        }
    }
    return SK_KEY_USES_OTHER;
}

bool
sk_limit_key_compile(ngx_conf_t *cf, ngx_str_t *text, sk_limit_key_t *key)
{
    for (const char *name = strchr((const char *) text->data, '$'); name != nullptr;
         name = strchr(name, '$')) {
        name += name[1] == '{' ? 2 : 1;
        key->inputs |= classify_variable(name, strspn(name, SK_VARIABLE_CHARACTERS));
    }
    key->value = sk_conf_compile_value(cf, text);
    key->variable = sk_conf_get_variable_index(cf, *text);
    return key->value != nullptr;
}

static sk_text_t
find_substring(sk_text_t text, sk_text_t substring)
{
    return (sk_text_t){memmem(text.data, text.len, substring.data, substring.len), substring.len};
}

/*
 * Returns the part of `value` that is an IPv6 address, or absent text. That is the client's address
 * in binary or as text, or all of a value that a proxy sent in a header.
 */
static sk_text_t
find_ipv6_address(const ngx_connection_t *connection, sk_text_t value, struct in6_addr *address)
{
    if (value.len > sizeof(in_addr_t) && memchr(value.data, ':', value.len) != nullptr &&
        ngx_inet6_addr((u_char *) value.data, value.len, address->s6_addr) == NGX_OK) {
        return value;
    }
    if (connection->sockaddr->sa_family != AF_INET6) {
        return (sk_text_t){};
    }
    *address = ((const struct sockaddr_in6 *) connection->sockaddr)->sin6_addr;
    sk_text_t found = find_substring(value, (sk_text_t){(const char *) address, sizeof(*address)});
    return found.data != nullptr
               ? found
               : find_substring(value, sk_text_from_ngx_str(connection->addr_text));
}

/* Whether `address` stands for an IPv4 client, all of whom would otherwise share one /64. */
static bool
is_ipv4_client(const struct in6_addr *address)
{
    static const u_char nat64_prefix[] = {0x00, 0x64, 0xff, 0x9b};

    return IN6_IS_ADDR_V4MAPPED(address) ||
           memcmp(address->s6_addr, nat64_prefix, sizeof(nat64_prefix)) == 0;
}

/* One subscriber has a whole /64, and can use a new address in it for each request. */
static sk_text_t
replace_ipv6_address_with_network(const ngx_http_request_t *r, sk_text_t value)
{
    struct in6_addr address;
    sk_text_t found = find_ipv6_address(r->connection, value, &address);
    u_char *copy = found.data == nullptr || is_ipv4_client(&address)
                       ? nullptr
                       : ngx_pnalloc(r->pool, value.len + IPV6_NETWORK_BYTES);

    if (copy == nullptr) {
        return value;
    }
    size_t offset = (size_t) (found.data - value.data);
    u_char *end = ngx_cpymem(copy, value.data, offset);
    end = ngx_cpymem(end, address.s6_addr, IPV6_NETWORK_BYTES);
    end = ngx_cpymem(end, found.data + found.len, value.len - offset - found.len);
    return (sk_text_t){(const char *) copy, (size_t) (end - copy)};
}

/* The tab separates it from buyer ids, which have no control characters. */
static ngx_str_t
format_guest_key(const ngx_http_request_t *r)
{
    const ngx_str_t *address = &r->connection->addr_text;
    u_char *value = ngx_pnalloc(r->pool, 1 + address->len);

    return (ngx_str_t){
        value == nullptr ? 0 : (size_t) (ngx_sprintf(value, "\t%V", address) - value), value};
}

sk_text_t
sk_limit_key_evaluate(const sk_limit_key_t *key, sk_request_t *request)
{
    ngx_str_t value = {};

    /* Nearly every key is one variable, which needs no script and no copy. */
    if (key->variable != NGX_CONF_UNSET) {
        value = sk_text_to_ngx_str(sk_request_get_variable(request, key->variable));
    } else if (ngx_http_complex_value(request->r, key->value, &value) != NGX_OK) {
        value.len = 0;
    }
    if ((request->route->flags & SK_ROUTE_PUBLIC_CACHE) &&
        (key->inputs & SK_KEY_USES_BUYER ? sk_buyer_identify(request) != nullptr
                                         : (key->inputs & SK_KEY_USES_OTHER) && value.len == 0)) {
        value = format_guest_key(request->r);
    }
    return value.len > 0
               ? replace_ipv6_address_with_network(request->r, sk_text_from_ngx_str(value))
               : sk_text_from_string("");
}
