/* One page of a list: {"data": [...], "next_cursor": TEXT or null}. */
#ifndef SK_WORKER_ADMIN_PAGE_H
#define SK_WORKER_ADMIN_PAGE_H

#include "worker/admin/request.h"

constexpr int SK_PAGE_KEY_SIZE = 512;

typedef struct {
    sk_admin_request_t *request;
    char after[SK_PAGE_KEY_SIZE]; /* the key in the request's cursor; empty without one */
    int64_t query_limit;          /* one more than the page holds, to detect the last page */
    int64_t row_count;
    char last_key[SK_PAGE_KEY_SIZE];
} sk_admin_page_t;

/* Reads the query parameters `limit` and `cursor`, and begins the response. */
[[nodiscard]] bool sk_admin_page_begin(sk_admin_page_t *page, sk_admin_request_t *request);

/* For a list whose key is a number. Leaves `number` unchanged if the request has no cursor. */
[[nodiscard]] bool sk_admin_page_get_number(sk_admin_page_t *page, uint64_t max, int64_t *number);

/* Fails with SK_ERROR_INVALID_INPUT, for a cursor whose key does not fit this list. */
bool sk_admin_page_reject_cursor(sk_admin_page_t *page);

/*
 * Counts a row whose key is the formatted text. Returns whether the caller must write the row,
 * which is false for the row after a full page.
 */
[[nodiscard, gnu::format(printf, 2, 3)]]
bool sk_admin_page_add_row(sk_admin_page_t *page, const char *key_format, ...);

/* Ends the response. Returns true. */
bool sk_admin_page_end(sk_admin_page_t *page);

#endif
