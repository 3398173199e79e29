/*
 * Messages on a sale's queue. A message is a version, a send time, and one or more parts, which are
 * applied in order. Decoding borrows the input, and allocates only a part's batch.
 */
#ifndef SK_CORE_PROTOCOL_MESSAGE_H
#define SK_CORE_PROTOCOL_MESSAGE_H

#include "core/model/batch.h"
#include "core/model/notification.h"

/* A sender starts a new message once one has grown past this. */
constexpr size_t SK_MESSAGE_FULL_BYTES = (size_t) 128 * 1024;

/* These numbers are stored. */
typedef enum {
    SK_PART_ORDERS = 1,
    SK_PART_PAYMENT,
    SK_PART_CANCEL,
    SK_PART_EXPIRE,
    SK_PART_BARRIER,
    SK_PART_PAY_URL,
    SK_PART_RESTOCK,
    SK_PART_CLOCK
} sk_part_kind_e;

typedef struct {
    sk_id_t order;
    bool by_operator; /* only the operator may cancel a paid order */
    bool restock;
} sk_cancel_t;

typedef struct {
    uint32_t sale;
    int64_t expiry; /* the row that lists the orders whose grace has ended */
} sk_expire_t;

typedef struct {
    uint32_t sale;
    uint32_t epoch; /* the new one: older epochs' orders are refused from here on */
} sk_barrier_t;

/* Closes a ranked sale's draw, or ends the sale, if that is due by `now_ms`. Never sent early. */
typedef struct {
    uint32_t sale;
    int64_t now_ms;
} sk_clock_t;

typedef struct {
    sk_id_t order;
    char url[SK_PAY_URL_MAX + 1]; /* plain text */
} sk_pay_url_t;

typedef struct {
    sk_part_kind_e kind;
    union {
        sk_batch_t batch; /* every entry has a reservation result */
        sk_notification_t notification;
        sk_cancel_t cancel;
        sk_expire_t expire;
        sk_barrier_t barrier;
        sk_pay_url_t pay_url;
        sk_id_t restock; /* the order whose written-off units return to sale */
        sk_clock_t clock;
    };
} sk_part_t;

void sk_message_begin(sk_buf_t *out, int64_t sent_at_ms);
void sk_message_append_part(sk_buf_t *out, const sk_part_t *part);

/* Reads the message header. An unknown version fails the returned reader. */
sk_reader_t sk_message_open(sk_text_t message, int64_t *sent_at_ms);

/*
 * Returns false at the end of input or on an error; sk_wire_is_complete distinguishes them. After
 * true, the caller must call sk_part_free.
 */
[[nodiscard]] bool sk_message_read_part(sk_reader_t *in, sk_part_t *part);
void sk_part_free(sk_part_t *part);

/* The number of the sale that the part changes; zero for a notification that names no order. */
uint32_t sk_part_get_sale(const sk_part_t *part);

#endif
