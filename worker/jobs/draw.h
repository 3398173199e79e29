/*
 * Computes a draw from its stored entries. The result depends only on values that are fixed once
 * the draw has closed, so any worker can compute it again. It takes no lock.
 */
#ifndef SK_WORKER_JOBS_DRAW_H
#define SK_WORKER_JOBS_DRAW_H

#include "core/base/list.h"
#include "core/model/order.h"
#include "worker/runtime/db.h"

typedef struct {
    char id[SK_ID_TEXT_LEN];              /* without a NUL */
    unsigned char digest[SK_DIGEST_SIZE]; /* the entry, and later its HMAC */
    uint32_t first_line;
    uint16_t line_count;
    bool is_ranked; /* its order already had its drawn rank when it was read */
} sk_draw_entry_t;

typedef struct {
    uint16_t item;
    uint16_t quantity;
} sk_draw_line_t;

/* Sorted in place of the entries, which are several times larger. */
typedef struct {
    uint64_t key;
    uint32_t entry_index;
    uint32_t rank;
} sk_draw_key_t;

/* Zero-initialize. It owns its memory until sk_draw_result_free. */
typedef struct {
    unsigned char entries_digest[SK_DIGEST_SIZE];
    SK_LIST(sk_draw_entry_t) entries;
    SK_LIST(sk_draw_line_t) lines;
    SK_LIST(sk_draw_key_t) keys; /* with `randomness`: in the order in which to write the ranks */
} sk_draw_result_t;

/* Reads the entries of `sale` and computes their digest, and their ranks if `randomness` is given.
 */
[[nodiscard]] bool sk_draw_compute(sk_db_t *db, uint32_t sale, sk_text_t seed, sk_text_t randomness,
                                   sk_draw_result_t *result);
void sk_draw_result_free(sk_draw_result_t *result);

#endif
