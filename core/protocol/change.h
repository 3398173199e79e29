/*
 * The payload of a change log row: Redis updates and shop events, in order. Payloads can be
 * concatenated. A decoded change borrows the input.
 */
#ifndef SK_CORE_PROTOCOL_CHANGE_H
#define SK_CORE_PROTOCOL_CHANGE_H

#include "core/model/payment.h"

/* These numbers are stored. */
typedef enum {
    SK_CHANGE_VERSION, /* starts every payload */
    SK_CHANGE_ORDER,   /* `order` is now as given; there may be an event, with a payment */
    SK_CHANGE_EVENT,   /* an event that leaves its order, if it has one, as it was */
    SK_CHANGE_RELEASE, /* `order` was not stored: release its hold, if it has one */
    SK_CHANGE_SETTLE,  /* `batch` is removed from the journal */
    SK_CHANGE_COUNT,   /* `item` gains `left` and `paid` units */
    SK_CHANGE_STOCK,   /* `item` now has `stock` */
    SK_CHANGE_RECORD,  /* the sale's settings are now `record` */
    SK_CHANGE_WAITING, /* `item` now has `free` units, `waiting` and `lost` orders */
    SK_CHANGE_AMEND    /* `order`, which was already closed, is now as given */
} sk_change_kind_e;

/* These numbers are stored. */
typedef enum {
    SK_EVENT_NONE,
    SK_EVENT_CREATED,
    SK_EVENT_PAID,
    SK_EVENT_EXPIRED,
    SK_EVENT_CANCELLED,
    SK_EVENT_REFUNDED,
    SK_EVENT_REFUND_DUE,
    SK_EVENT_DRAWN,
    SK_EVENT_UNMATCHED,
    SK_EVENT_PARTIALLY_REFUNDED,
    SK_EVENT_REFUND_FAILED,
    SK_EVENT_DISPUTED,
    SK_EVENT_COUNT
} sk_event_e;

typedef struct {
    sk_change_kind_e kind;
    sk_event_e event;
    const sk_order_t *order;     /* may be null */
    const sk_payment_t *payment; /* may be null */
    sk_id_t batch;
    uint32_t item;
    int64_t left;
    int64_t paid;
    uint32_t stock;
    uint32_t free;
    uint32_t waiting;
    uint32_t lost;
    sk_text_t record;
} sk_change_t;

/* Holds the order and the payment that the latest change points to. */
typedef struct {
    sk_reader_t in;
    sk_order_t order;
    sk_payment_t payment;
} sk_change_reader_t;

/* Appends a change, after the version if the payload is empty. */
void sk_change_append(sk_buf_t *payload, const sk_change_t *change);

/* Appends an SK_CHANGE_RECORD with the encoding of `sale`. */
void sk_change_append_record(sk_buf_t *payload, const sk_sale_t *sale);

/* Returns false at the end of input or on an error; sk_wire_is_complete distinguishes them. */
[[nodiscard]] bool sk_change_read_next(sk_change_reader_t *reader, sk_change_t *change);

const char *sk_event_get_name(sk_event_e event);

/* Returns the event called `name`, or SK_EVENT_NONE. */
sk_event_e sk_event_find(sk_text_t name);

#endif
