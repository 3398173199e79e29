/*
 * Fuzzes the parsers of Alipay and WeChat Pay, their key files, and the body that sets a pay_url.
 * The first byte selects the parser. Inputs are signed, to reach the code behind the signature
 * check. One thread.
 */
#include "lua-free-tests/fuzz/fuzz.h"

#include <openssl/pem.h>

#include "core/base/form.h"
#include "core/model/pay_url.h"
#include "core/providers/provider.h"
#include "core/providers/rsa_keyring.h"

#define API_KEY "0123456789abcdef0123456789abcdef"
#define NONCE "0123456789ab"

static EVP_PKEY *private_key;
static const sk_provider_t *alipay, *wechat;
static void *alipay_state, *wechat_state;

static void
add_base64(sk_buf_t *out, const void *bytes, size_t len)
{
    sk_buf_reserve(out, 2 * len + 4);
    out->len += (size_t) EVP_EncodeBlock((unsigned char *) out->data + out->len, bytes, (int) len);
}

/* Replaces `text` with its signature in base64. */
static void
sign_text(sk_buf_t *text)
{
    unsigned char signature[256];
    size_t signature_len = sizeof(signature);
    EVP_MD_CTX *context = EVP_MD_CTX_new();

    EVP_DigestSignInit(context, nullptr, EVP_sha256(), nullptr, private_key);
    EVP_DigestSign(context, signature, &signature_len, (unsigned char *) text->data, text->len);
    EVP_MD_CTX_free(context);
    sk_buf_clear(text);
    add_base64(text, signature, signature_len);
}

/* `values` are those of the provider's first parameters. */
static void *
create_state(const sk_provider_t *provider, const char *const *values, size_t value_count)
{
    void *state = calloc(1, provider->state_size);

    for (size_t i = 0; i < value_count; i++) {
        const char *error = provider->configure(
            state, i, (sk_provider_value_t){.text = sk_text_from_string(values[i])});
        assert(error == nullptr);
    }
    return state;
}

void
fuzz_set_up(void)
{
    static const char *const seeds[] = {
        "aapp_id=1&seller_id=20881&out_trade_no=" SAMPLE_ID "&trade_no=7&total_amount=4.00"
        "&trade_status=TRADE_SUCCESS&subject=%CF%DE+a%26b%3Dc&body=",
        "aapp_id=1&seller_id=20881&trade_no=7&refund_fee=1.5&trade_status=TRADE_CLOSED",
        "e{\"event_type\":\"TRANSACTION.SUCCESS\",\"resource\":{\"algorithm\":\"AEAD_AES_256_GCM\","
        "\"nonce\":\"" NONCE "\",\"ciphertext\":\"" API_KEY "\",\"associated_data\":\"x\"}}",
        "t{\"mchid\":\"1\",\"appid\":\"wx\",\"out_trade_no\":\"" SAMPLE_ID "\",\"transaction_id\":"
        "\"7\",\"trade_state\":\"SUCCESS\",\"amount\":{\"total\":400,\"currency\":\"CNY\"}}",
        ("r{\"mchid\":\"1\",\"transaction_id\":\"7\",\"refund_id\":\"8\","
         "\"refund_status\":\"SUCCESS\",\"amount\":{\"refund\":1}}"),
        "u{\"pay_url\":\"weixin://wxpay/bizpayurl?pr=1\"}",
    };
    char key_seed[1024] = "k";
    char *pem = key_seed + 1;
    BIO *output = BIO_new(BIO_s_mem());

    private_key = EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t) 2048);
    PEM_write_bio_PUBKEY(output, private_key);
    BIO_read(output, pem, sizeof(key_seed) - 2);
    BIO_free(output);
    alipay = sk_provider_find(sk_text_from_string("alipay"));
    wechat = sk_provider_find(sk_text_from_string("wechat"));
    alipay_state = create_state(alipay, (const char *[]){pem, "1", "20881"}, 3);
    wechat_state = create_state(wechat, (const char *[]){pem, API_KEY, "1", "wx"}, 4);
    fuzz_add_seed(sk_text_from_string(key_seed));
    for (size_t i = 0; i < SK_COUNT(seeds); i++) {
        fuzz_add_seed(sk_text_from_string(seeds[i]));
    }
}

static sk_text_t
get_header(const void *signature, const char *name)
{
    return strcmp(name, "wechatpay-signature") == 0   ? sk_buf_get_text(signature)
           : strcmp(name, "wechatpay-timestamp") == 0 ? sk_text_from_string(SAMPLE_NOW_S)
                                                      : (sk_text_t){};
}

/* Asserts that the worker can read what is accepted, and that the log line is plain text. */
static sk_outcome_e
deliver_body(const sk_provider_t *provider, sk_text_t body, const sk_buf_t *signature)
{
    sk_provider_request_t request = {body, SAMPLE_NOW_MS, get_header, signature};
    sk_notification_t notification;
    const char *detail;
    sk_outcome_e outcome =
        sk_provider_read_notification(provider, provider == alipay ? alipay_state : wechat_state,
                                      &request, &notification, &detail);

    assert(detail == nullptr ? outcome == SK_ACCEPTED || outcome == SK_IGNORED
                             : sk_text_is_plain(sk_text_from_string(detail)));
    if (outcome == SK_ACCEPTED) {
        fuzz_expect_readable_notification(&notification);
    }
    return outcome;
}

static void
run_alipay_form(sk_text_t input)
{
    sk_form_t form;
    sk_buf_t signature = {};
    sk_buf_t body = {};

    assert(deliver_body(alipay, input, nullptr) != SK_ACCEPTED);
    if (sk_form_parse(input, &form) == nullptr) {
        for (size_t i = 0; i < form.field_count; i++) {
            sk_buf_add_string(&signature, i > 0 ? "&" : "");
            sk_buf_add(&signature, form.fields[i].name.data, form.fields[i].name.len);
            sk_buf_add_string(&signature, "=");
            sk_buf_add(&signature, form.fields[i].value.data, form.fields[i].value.len);
        }
        sign_text(&signature);
        sk_buf_add(&body, input.data, input.len);
        sk_buf_add_string(&body, "&sign=");
        sk_text_add_percent_encoded(&body, sk_buf_get_text(&signature));
        deliver_body(alipay, sk_buf_get_text(&body), nullptr);
    }
    sk_form_free(&form);
    sk_buf_free(&signature);
    sk_buf_free(&body);
}

static sk_outcome_e
run_wechat_envelope(sk_text_t body)
{
    sk_buf_t signature = {};

    sk_buf_add_string(&signature, SAMPLE_NOW_S "\n\n");
    sk_buf_add(&signature, body.data, body.len);
    sk_buf_add_string(&signature, "\n");
    sign_text(&signature);
    sk_outcome_e outcome = deliver_body(wechat, body, &signature);
    sk_buf_free(&signature);
    return outcome;
}

static void
run_wechat_resource(const char *event_type, sk_text_t resource)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    unsigned char *ciphertext = malloc(resource.len + 16);
    sk_buf_t body = {};
    int len;

    EVP_EncryptInit(cipher, EVP_aes_256_gcm(), (const unsigned char *) API_KEY,
                    (const unsigned char *) NONCE);
    EVP_EncryptUpdate(cipher, ciphertext, &len, (const unsigned char *) resource.data,
                      (int) resource.len);
    EVP_EncryptFinal(cipher, ciphertext + resource.len, &len);
    EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, 16, ciphertext + resource.len);
    sk_buf_printf(&body,
                  "{\"event_type\":\"%s\",\"resource\":{\"algorithm\":\"AEAD_AES_256_GCM\","
                  "\"nonce\":\"" NONCE "\",\"ciphertext\":\"",
                  event_type);
    add_base64(&body, ciphertext, resource.len + 16);
    sk_buf_add_string(&body, "\"}}");
    assert(run_wechat_envelope(sk_buf_get_text(&body)) != SK_UNAVAILABLE);
    sk_buf_free(&body);
    free(ciphertext);
    EVP_CIPHER_CTX_free(cipher);
}

static void
run_key_file(sk_text_t input)
{
    sk_rsa_keyring_t keyring = {};
    const char *error = sk_rsa_keyring_add(&keyring, input);

    assert(keyring.count == (error == nullptr));
    sk_rsa_keyring_free(&keyring);
}

static void
run_pay_url_body(sk_text_t input)
{
    char url[SK_PAY_URL_MAX + 1];
    char error[SK_PARSE_ERROR_SIZE];

    if (sk_pay_url_parse_body(input, url, error) == nullptr) {
        assert(strchr("hHwWaA", url[0]) != nullptr && strstr(url, "://") != nullptr);
        assert(sk_text_is_plain(sk_text_from_string(url)));
    }
}

void
fuzz_run_input(sk_text_t input)
{
    if (sk_text_skip_prefix(&input, "a")) {
        run_alipay_form(input);
    } else if (sk_text_skip_prefix(&input, "e")) {
        run_wechat_envelope(input);
    } else if (sk_text_skip_prefix(&input, "t")) {
        run_wechat_resource("TRANSACTION.SUCCESS", input);
    } else if (sk_text_skip_prefix(&input, "r")) {
        run_wechat_resource("REFUND.SUCCESS", input);
    } else if (sk_text_skip_prefix(&input, "k")) {
        run_key_file(input);
    } else if (sk_text_skip_prefix(&input, "u")) {
        run_pay_url_body(input);
    }
}
