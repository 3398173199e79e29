/* Valid values for unit tests to start from and fuzzers to be seeded with. One thread. */
#ifndef SK_TESTS_SAMPLES_H
#define SK_TESTS_SAMPLES_H

#include <openssl/evp.h>

#include "core/protocol/change.h"
#include "core/auth/jwt.h"
#include "core/protocol/message.h"
constexpr int64_t SAMPLE_NOW_MS = 1'700'000'000'000;
#define SAMPLE_NOW_S "1700000000"
#define SAMPLE_ID "0000f2yfwnm00wk1dsj6yv9dc9wq8sbk"
#define SAMPLE_SECRET "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
#define SAMPLE_SECRET_DECODED "0123456789abcdef0123456789abcdef"

/* SAMPLE_NOW_MS, SAMPLE_ID and the sample order in encoding version 1, as stored bytes. */
#define SAMPLE_NOW_BYTES "\x80\xd0\x95\xff\xbc\x31"
#define SAMPLE_ID_BYTES "\0\0\x07\x8b\xcf\xe5\x68\0random-bytes"
#define SAMPLE_ORDER_V1 SAMPLE_ID_BYTES "\0\x01\x02\x01\x90\x03" SAMPLE_NOW_BYTES "\0\005alice"

extern const char sample_info[];

/* Sale 7, which is open at SAMPLE_NOW_MS, with the items "S" and "M". */
sk_sale_t create_sample_sale(void);
sk_order_t create_sample_order(void);
sk_notification_t create_sample_notification(void);
sk_payment_t create_sample_payment(void);

/* These append one part, or one change, of every kind. */
void add_sample_message(sk_buf_t *out);
void add_sample_changes(sk_buf_t *out);

/* The signers use OpenSSL directly, and none of the code that they are there to test. */

/* Signs with `private_key`, or if that is null with `secret`. */
void sign_sample_jwt(sk_buf_t *out, sk_text_t header, sk_text_t claims, EVP_PKEY *private_key,
                     sk_text_t secret);
void write_public_pem(sk_buf_t *out, EVP_PKEY *key);

#endif
