/* Valid values for unit tests and fuzzers. The caller owns every buffer; one thread. */
#include "lua-free-tests/unit/samples.h"

#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include "core/base/text.h"

constexpr int P256_BYTES = 32;

const char sample_info[] = "# Server\r\nredis_version:7.0.15\r\nredis_mode:standalone\r\n"
                           "run_id:0123456789012345678901234567890123456789\r\n\r\n"
                           "maxmemory_policy:noeviction\r\nasync_loading:1\r\nloading:0\r\n"
                           "evicted_keys:0\r\nrole:master\r\nmaster_replid2:0\r\n"
                           "master_replid:abcdefabcdefabcdefabcdefabcdefabcdefabcd\r\n";

sk_sale_t
create_sample_sale(void)
{
    return (sk_sale_t){.number = 7,
                       .epoch = 3,
                       .instance = 300,
                       .name = "drop",
                       .title = "Café",
                       .currency = "USD",
                       .pay_url = "/p/{id}",
                       .starts_at_ms = SAMPLE_NOW_MS,
                       .max_quantity = 3,
                       .max_lines = 2,
                       .max_attempts = 2,
                       .gate = 5,
                       .token_ttl_ms = 1000,
                       .item_count = 2,
                       .items = {{"S", 100, .stock = 4}, {"M", 200, .stock = 6}}};
}

sk_order_t
create_sample_order(void)
{
    sk_order_t order = {.attempt = 1, .created_at_ms = SAMPLE_NOW_MS, .buyer = "alice"};

    order.id = sk_id_create(7, SAMPLE_NOW_MS, (const unsigned char *) "random-bytes");
    sk_order_add_line(&order, (sk_order_line_t){.item = 1, .quantity = 2, .amount = 400});
    return order;
}

sk_notification_t
create_sample_notification(void)
{
    return (sk_notification_t){.provider = "stripe",
                               .payment = "pi_1",
                               .has_order = true,
                               .order = create_sample_order().id,
                               .amount = 400,
                               .currency = "USD",
                               .received_at_ms = SAMPLE_NOW_MS};
}

sk_payment_t
create_sample_payment(void)
{
    return (sk_payment_t){.provider = "stripe",
                          .id = "pi_1",
                          .has_order = true,
                          .order = create_sample_order().id,
                          .amount = 400,
                          .subtotal = 400,
                          .currency = "usd",
                          .refunded = SK_AMOUNT_UNKNOWN};
}

void
add_sample_message(sk_buf_t *out)
{
    sk_batch_entry_t entry = {create_sample_order(), .result = SK_RESERVATION_WON};
    sk_part_t parts[] = {
        {.kind = SK_PART_ORDERS, .batch = {.epoch = 3, .count = 1, .entries = &entry}},
        {.kind = SK_PART_PAYMENT, .notification = create_sample_notification()},
        {.kind = SK_PART_CANCEL, .cancel = {.order = entry.order.id, .by_operator = true}},
        {.kind = SK_PART_EXPIRE, .expire = {7, 300}},
        {.kind = SK_PART_BARRIER, .barrier = {7, 4}},
        {.kind = SK_PART_PAY_URL, .pay_url = {entry.order.id, "weixin://wxpay/bizpayurl?pr=a"}},
        {.kind = SK_PART_RESTOCK, .restock = entry.order.id},
    };

    sk_message_begin(out, SAMPLE_NOW_MS);
    for (size_t i = 0; i < SK_COUNT(parts); i++) {
        sk_message_append_part(out, &parts[i]);
    }
}

void
add_sample_changes(sk_buf_t *out)
{
    sk_order_t order = create_sample_order();
    sk_payment_t payment = create_sample_payment();
    sk_change_t changes[] = {
        {.kind = SK_CHANGE_ORDER, .event = SK_EVENT_PAID, .order = &order, .payment = &payment},
        {.kind = SK_CHANGE_EVENT, .event = SK_EVENT_REFUND_DUE, .payment = &payment},
        {.kind = SK_CHANGE_RELEASE, .order = &order},
        {.kind = SK_CHANGE_SETTLE, .batch = order.id},
        {.kind = SK_CHANGE_COUNT, .item = 1, .left = -2, .paid = 2},
        {.kind = SK_CHANGE_STOCK, .item = 1, .stock = 9},
        {.kind = SK_CHANGE_RECORD, .record = {"record", 6}},
    };

    for (size_t i = 0; i < SK_COUNT(changes); i++) {
        sk_change_append(out, &changes[i]);
    }
}

static size_t
hmac(sk_text_t secret, sk_text_t text, unsigned char *out)
{
    HMAC(EVP_sha256(), secret.data, (int) secret.len, (const unsigned char *) text.data, text.len,
         out, nullptr);
    return SK_MAC_SIZE;
}

static size_t
sign_with_key(EVP_PKEY *key, sk_text_t text, unsigned char *out, size_t len)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();

    EVP_DigestSignInit(context, nullptr, EVP_sha256(), nullptr, key);
    EVP_DigestSign(context, out, &len, (const unsigned char *) text.data, text.len);
    EVP_MD_CTX_free(context);
    if (EVP_PKEY_is_a(key, "RSA")) {
        return len;
    }
    ECDSA_SIG *pair = d2i_ECDSA_SIG(nullptr, &(const unsigned char *){out}, (long) len);
    BN_bn2binpad(ECDSA_SIG_get0_r(pair), out, P256_BYTES);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair), out + P256_BYTES, P256_BYTES);
    ECDSA_SIG_free(pair);
    return 2 * P256_BYTES;
}

void
sign_sample_jwt(sk_buf_t *out, sk_text_t header, sk_text_t claims, EVP_PKEY *private_key,
                sk_text_t secret)
{
    unsigned char signature[512];

    sk_buf_clear(out);
    sk_text_add_base64url(out, header.data, header.len);
    sk_buf_add_string(out, ".");
    sk_text_add_base64url(out, claims.data, claims.len);
    size_t len = private_key == nullptr ? hmac(secret, sk_buf_get_text(out), signature)
                                        : sign_with_key(private_key, sk_buf_get_text(out),
                                                        signature, sizeof(signature));
    sk_buf_add_string(out, ".");
    sk_text_add_base64url(out, signature, len);
}

void
write_public_pem(sk_buf_t *out, EVP_PKEY *key)
{
    BIO *memory = BIO_new(BIO_s_mem());
    char *pem;

    PEM_write_bio_PUBKEY(memory, key);
    size_t len = (size_t) BIO_get_mem_data(memory, &pem);
    sk_buf_clear(out);
    sk_buf_add(out, pem, len);
    BIO_free(memory);
}
