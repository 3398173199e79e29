/* Fuzzes what a buyer sends: an order's body, the gate's token and an order id. One thread. */
#include <strings.h>

#include "core/model/purchase.h"
#include "core/auth/gate_token.h"
#include "lua-free-tests/fuzz/fuzz.h"

static sk_sale_t sale;
static sk_keyring_t keyring;

void
fuzz_set_up(void)
{
    sk_buf_t token = {};
    sk_buf_t body = {};

    sale = create_sample_sale();
    assert(sk_keyring_add(&keyring, sk_text_from_string(SAMPLE_SECRET)) == nullptr);
    sk_gate_token_issue(&keyring, &sale, "alice", SAMPLE_NOW_MS + 1, &token);
    sk_buf_printf(&body, "{\"token\":\"%.*s\",\"item\":\"M\",\"quantity\":2}", (int) token.len,
                  token.data);
    fuzz_add_seed_buffer(&token);
    fuzz_add_seed_buffer(&body);
    fuzz_add_seed(sk_text_from_string(
        "{\"item\":\"\\u0053\",\"quantity\":null,\"token\":\"\\ud83d\\ude00é\"}"));
    fuzz_add_seed(sk_text_from_string("{\"item\":[[1.5e3,true,[]]]}"));
    fuzz_add_seed(
        sk_text_from_string("{\"lines\":[{\"item\":\"M\",\"quantity\":2},{\"item\":\"S\"}],"
                            "\"after\":\"" SAMPLE_ID "\"}"));
    fuzz_add_seed(sk_text_from_string(SAMPLE_ID));
}

/* No token was ever issued to mallory, and alice has just the one. */
static void
check_token(sk_text_t token)
{
    assert(sk_gate_token_verify(&keyring, &sale, "mallory", token, SAMPLE_NOW_MS) == SK_BAD_TOKEN);
    assert(sk_gate_token_verify(&keyring, &sale, "alice", token, SAMPLE_NOW_MS + 1) != SK_OK);
}

void
fuzz_run_input(sk_text_t input)
{
    sk_purchase_t purchase;
    sk_id_t id;
    char id_text[SK_ID_TEXT_LEN + 1];

    const char *error = sk_purchase_parse(input, &sale, &purchase);
    if (error != nullptr) {
        assert(sk_text_is_plain(sk_text_from_string(error)));
    } else {
        assert(purchase.line_count >= 1 && purchase.line_count <= sale.max_lines);
        assert(purchase.line_count == 1 || purchase.lines[0].item != purchase.lines[1].item);
        for (uint32_t i = 0; i < purchase.line_count; i++) {
            assert(purchase.lines[i].item < sale.item_count && purchase.lines[i].quantity >= 1);
        }
        assert(purchase.quantity >= 1 && purchase.quantity <= sale.max_quantity);
        assert(sk_text_is_utf8((sk_text_t){purchase.token, purchase.token_len}));
        check_token((sk_text_t){purchase.token, purchase.token_len});
    }
    check_token(input);
    if (sk_id_parse(input, &id)) {
        sk_id_format(&id, id_text);
        assert(strncasecmp(id_text, input.data, SK_ID_TEXT_LEN) == 0);
    }
}
