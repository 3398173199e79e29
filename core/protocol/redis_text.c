/* Redis hash slots, redirects and INFO. */
#include "core/protocol/redis_text.h"

#include <openssl/sha.h>

constexpr int MAJOR_VERSION_MIN = 7;
constexpr int CRC16_POLYNOMIAL = 0x1021;

/* Returns the text between the first { and the next }, or `key` if that is missing or empty. */
static sk_text_t
get_hash_tag(sk_text_t key)
{
    sk_text_t rest = key;

    sk_text_split(&rest, '{');
    size_t after_brace = rest.len;
    sk_text_t tag = sk_text_split(&rest, '}');
    return tag.len > 0 && tag.len < after_brace ? tag : key;
}

uint16_t
sk_redis_compute_slot(sk_text_t key)
{
    sk_text_t part = get_hash_tag(key);
    uint32_t crc = 0;

    for (size_t i = 0; i < part.len; i++) {
        crc ^= (uint32_t) (unsigned char) part.data[i] << 8;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc << 1 ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0);
        }
    }
    return (uint16_t) (crc % SK_SLOT_COUNT);
}

bool
sk_redis_parse_moved(sk_text_t error, const sk_host_t *sender, uint16_t *slot, sk_host_t *owner)
{
    uint64_t number;
    uint64_t port;

    if (!sk_text_skip_prefix(&error, "MOVED ") ||
        !sk_text_parse_number(sk_text_split(&error, ' '), SK_SLOT_COUNT - 1, &number)) {
        return false;
    }
    /* The last colon, because an IPv6 address comes without brackets. */
    const char *colon = memrchr(error.data, ':', error.len);
    if (colon == nullptr) {
        return false;
    }
    sk_text_t name = {error.data, (size_t) (colon - error.data)};
    *slot = (uint16_t) number;
    return sk_text_parse_number((sk_text_t){colon + 1, error.len - name.len - 1}, UINT16_MAX,
                                &port) &&
           sk_host_set(owner, name.len > 0 ? name : sk_text_from_string(sender->name),
                       (int64_t) port);
}

sk_text_t
sk_redis_find_info_field(sk_text_t info, const char *name)
{
    while (info.len > 0) {
        sk_text_t line = sk_text_split(&info, '\n');
        if (sk_text_equals_string(sk_text_split(&line, ':'), name)) {
            return sk_text_trim(line);
        }
    }
    return (sk_text_t){};
}

[[nodiscard]] static const char *
format_info_error(char *error, sk_text_t info, const char *field, const char *advice)
{
    return sk_format_parse_error(error, "INFO %s is %s: %s", field,
                                 sk_text_quote(sk_redis_find_info_field(info, field)).text, advice);
}

[[nodiscard]] static const char *
compute_instance_id(sk_text_t info, uint64_t *instance, char *error)
{
    static const char *const fields[] = {"run_id", "master_replid", "evicted_keys"};
    char storage[256];
    sk_buf_t identity = SK_BUF_ON(storage);
    unsigned char digest[SHA256_DIGEST_LENGTH];

    for (size_t i = 0; i < SK_COUNT(fields); i++) {
        sk_text_t value = sk_redis_find_info_field(info, fields[i]);
        if (value.len == 0 || value.len >= sizeof(storage) / SK_COUNT(fields)) {
            return format_info_error(error, info, fields[i],
                                     "data loss cannot be detected without it; connect to Redis or "
                                     "Valkey directly, not through a proxy");
        }
        sk_buf_add(&identity, value.data, value.len);
        sk_buf_add_string(&identity, "\n");
    }
    SHA256((const unsigned char *) identity.data, identity.len, digest);

    /* 63 bits, so that it also fits a signed column. */
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof(number); i++) {
        number = number << 8 | digest[i];
    }
    *instance = number >> 1 | 1;
    return nullptr;
}

const char *
sk_redis_validate_info(sk_text_t info, uint64_t *instance, char error[SK_PARSE_ERROR_SIZE])
{
    sk_text_t version = sk_redis_find_info_field(info, "redis_version");
    uint64_t major;

    if (!sk_text_parse_number(sk_text_split(&version, '.'), UINT32_MAX, &major) ||
        major < MAJOR_VERSION_MIN) {
        return format_info_error(error, info, "redis_version", "use Redis 7.0 or later, or Valkey");
    }
    if (sk_text_equals_string(sk_redis_find_info_field(info, "redis_mode"), "sentinel") ||
        sk_text_equals_string(sk_redis_find_info_field(info, "server_mode"), "sentinel")) {
        return "the server is a Sentinel: write the URL as redis+sentinel://HOST:PORT/NAME";
    }
    if (!sk_text_equals_string(sk_redis_find_info_field(info, "role"), "master")) {
        return format_info_error(error, info, "role",
                                 "the server is a replica; unless a failover is in progress, point "
                                 "the URL at the primary");
    }
    if (!sk_text_equals_string(sk_redis_find_info_field(info, "loading"), "0")) {
        return format_info_error(error, info, "loading", "the server is still loading its data");
    }
    if (!sk_text_equals_string(sk_redis_find_info_field(info, "maxmemory_policy"), "noeviction")) {
        return format_info_error(
            error, info, "maxmemory_policy",
            "the server may evict keys and lose orders; set maxmemory-policy noeviction");
    }
    return compute_instance_id(info, instance, error);
}
