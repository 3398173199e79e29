/* The admin API's keys. PostgreSQL stores only their SHA-256 digests. */
#ifndef SK_WORKER_OPERATIONS_ADMIN_KEYS_H
#define SK_WORKER_OPERATIONS_ADMIN_KEYS_H

#include "core/base/json_write.h"
#include "core/model/sale.h"
#include "worker/operations/operation.h"

typedef struct {
    char name[SK_NAME_MAX + 1];
    bool can_write;
    int64_t created_at_ms;
    int64_t revoked_at_ms; /* zero while it is valid */
} sk_admin_key_t;

/* Creates a key with the `scope` "read" or "write", and appends its text to `secret`. */
[[nodiscard]] bool sk_create_admin_key(sk_operation_t *operation, const char *name,
                                       const char *scope, sk_buf_t *secret);

/* Takes effect with the next request. Revoking a key again changes nothing. */
[[nodiscard]] bool sk_revoke_admin_key(sk_operation_t *operation, const char *name);

typedef void sk_admin_key_f(void *context, const sk_admin_key_t *key);

/* Calls `on_key` for each key, revoked ones included, oldest first. */
[[nodiscard]] bool sk_list_admin_keys(sk_operation_t *operation, sk_admin_key_f *on_key,
                                      void *context);

/* Finds the valid key whose text is `secret`. Fails with SK_ERROR_NOT_FOUND if there is none. */
[[nodiscard]] bool sk_find_admin_key(sk_operation_t *operation, sk_text_t secret,
                                     sk_admin_key_t *key);

const char *sk_admin_key_get_scope(const sk_admin_key_t *key);
void sk_admin_key_write_json(sk_json_t *json, const sk_admin_key_t *key);

#endif
