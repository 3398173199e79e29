#include "core/protocol/webhook.h"

#include <netinet/in.h>
#include <sys/param.h>

constexpr int64_t RETRY_DELAY_MAX_S = 3600;
constexpr int IPV4_OFFSET = 12;

static bool
is_ipv4_link_local(const uint8_t bytes[4])
{
    return bytes[0] == 169 && bytes[1] == 254;
}

static bool
is_ipv6_link_local(const struct in6_addr *address)
{
    /* The prefixes of IPv4-compatible, IPv4-mapped and NAT64 addresses. */
    static const uint8_t prefixes[][IPV4_OFFSET] = {
        {}, {[10] = 0xff, 0xff}, {0x00, 0x64, 0xff, 0x9b}};

    for (size_t i = 0; i < SK_COUNT(prefixes); i++) {
        if (memcmp(address->s6_addr, prefixes[i], IPV4_OFFSET) == 0) {
            return is_ipv4_link_local(&address->s6_addr[IPV4_OFFSET]);
        }
    }
    return IN6_IS_ADDR_LINKLOCAL(address);
}

bool
sk_webhook_is_address_allowed(const struct sockaddr *address)
{
    switch (address->sa_family) {
    case AF_INET:
        return !is_ipv4_link_local(
            (const uint8_t *) &((const struct sockaddr_in *) address)->sin_addr);
    case AF_INET6:
        return !is_ipv6_link_local(&((const struct sockaddr_in6 *) address)->sin6_addr);
    default:
        return false;
    }
}

int64_t
sk_webhook_get_retry_delay_ms(int64_t failure_count, int64_t retry_after_s, uint32_t random)
{
    int64_t step_s = 1;

    for (int64_t i = 1; i < failure_count && step_s < RETRY_DELAY_MAX_S; i++) {
        step_s *= 2;
    }
    int64_t step_ms = MIN(step_s, RETRY_DELAY_MAX_S) * 1000;
    int64_t requested_ms = retry_after_s > 0 ? MIN(retry_after_s, RETRY_DELAY_MAX_S) * 1000 : 0;
    return MAX(step_ms - random % (step_ms / 5), requested_ms);
}
