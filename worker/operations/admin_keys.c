#include "worker/operations/admin_keys.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "core/base/text.h"
#include "generated/sql.h"

/* The prefix lets secret scanners recognize a leaked key. */
#define KEY_PREFIX "seckill_admin_"
constexpr int KEY_RANDOM_BYTES = 32;

/* A key has 256 random bits, so it needs neither a salt nor a slow hash. */
static sk_value_t
bind_digest(sk_text_t secret, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    SHA256((const unsigned char *) secret.data, secret.len, digest);
    return sk_bind_bytes((sk_text_t){(const char *) digest, SHA256_DIGEST_LENGTH});
}

static bool
check_name(sk_operation_t *operation, const char *name)
{
    return sk_sale_name_is_valid(sk_text_from_string(name)) ||
           sk_error_set(&operation->error, SK_ERROR_INVALID_INPUT, "name",
                        "the key name \"%s\" must be up to %d letters, digits, dots, dashes and "
                        "underscores",
                        sk_sanitize_string(name).text, SK_NAME_MAX);
}

bool
sk_create_admin_key(sk_operation_t *operation, const char *name, const char *scope,
                    sk_buf_t *secret)
{
    unsigned char random[KEY_RANDOM_BYTES];
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool can_write = strcmp(scope, "write") == 0;
    bool is_inserted = false;

    if (!check_name(operation, name)) {
        return false;
    }
    if (!can_write && strcmp(scope, "read") != 0) {
        return sk_error_set(&operation->error, SK_ERROR_INVALID_INPUT, "scope",
                            "\"%s\" is neither read nor write", sk_sanitize_string(scope).text);
    }
    if (RAND_bytes(random, sizeof(random)) != 1) {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE, "OpenSSL has no random bytes");
    }
    sk_buf_add_string(secret, KEY_PREFIX);
    sk_text_add_hex(secret, random, sizeof(random));
    if (secret->failed) {
        return sk_operation_fail(operation, SK_ERROR_OUT_OF_MEMORY, "out of memory");
    }
    if (!sk_db_write(&operation->connections->db, sk_sql_admin_insert_key,
                     SK_VALUES(sk_bind_string(name), bind_digest(sk_buf_get_text(secret), digest),
                               sk_bind_bool(can_write)),
                     &is_inserted)) {
        return sk_operation_fail_unavailable(operation);
    }
    return is_inserted ||
           sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "a key named \"%s\" exists, or did; choose another name", name);
}

bool
sk_revoke_admin_key(sk_operation_t *operation, const char *name)
{
    bool exists = false;

    if (!check_name(operation, name)) {
        return false;
    }
    if (!sk_db_write(&operation->connections->db, sk_sql_admin_revoke_key,
                     SK_VALUES(sk_bind_string(name)), &exists)) {
        return sk_operation_fail_unavailable(operation);
    }
    return exists ||
           sk_operation_fail(operation, SK_ERROR_NOT_FOUND, "no key is named \"%s\"", name);
}

static bool
select_keys(sk_operation_t *operation, sk_value_t digest, sk_admin_key_f *on_key, void *context)
{
    PGresult *result =
        sk_db_query(&operation->connections->db, sk_sql_admin_select_keys, SK_VALUES(digest));

    if (result == nullptr) {
        return sk_operation_fail_unavailable(operation);
    }
    for (int row = 0; row < PQntuples(result); row++) {
        sk_admin_key_t key = {
            .can_write = sk_db_get_number(result, row, "can_write") != 0,
            .created_at_ms = sk_db_get_number(result, row, "created_at"),
            .revoked_at_ms = sk_db_get_number(result, row, "revoked_at"),
        };
        sk_db_copy_string(result, row, "name", key.name, sizeof(key.name));
        on_key(context, &key);
    }
    PQclear(result);
    return true;
}

bool
sk_list_admin_keys(sk_operation_t *operation, sk_admin_key_f *on_key, void *context)
{
    return select_keys(operation, sk_bind_bytes((sk_text_t){}), on_key, context);
}

static void
copy_key(void *destination, const sk_admin_key_t *key)
{
    *(sk_admin_key_t *) destination = *key;
}

bool
sk_find_admin_key(sk_operation_t *operation, sk_text_t secret, sk_admin_key_t *key)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];

    *key = (sk_admin_key_t){};
    return select_keys(operation, bind_digest(secret, digest), copy_key, key) &&
           (key->name[0] != '\0' ||
            sk_operation_fail(operation, SK_ERROR_NOT_FOUND, "the key is unknown or revoked"));
}

const char *
sk_admin_key_get_scope(const sk_admin_key_t *key)
{
    return key->can_write ? "write" : "read";
}

void
sk_admin_key_write_json(sk_json_t *json, const sk_admin_key_t *key)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "name", key->name);
    sk_json_write_string(json, "scope", sk_admin_key_get_scope(key));
    sk_json_write_time(json, "created_at", key->created_at_ms);
    sk_json_write_time(json, "revoked_at", key->revoked_at_ms);
    sk_json_end_object(json);
}
