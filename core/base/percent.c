/* Decodes percent-encoded text. */
#include "core/base/percent.h"

#include <openssl/crypto.h>

bool
sk_percent_decode(sk_buf_t *out, sk_text_t text, char plus)
{
    for (size_t offset = 0; offset < text.len; offset++) {
        char c = (char) (text.data[offset] == '+' ? plus : text.data[offset]);
        if (c == '%') {
            if (text.len - offset < 3) {
                return false;
            }
            int high = OPENSSL_hexchar2int((unsigned char) text.data[++offset]);
            int low = OPENSSL_hexchar2int((unsigned char) text.data[++offset]);
            if (high < 0 || low < 0) {
                return false;
            }
            c = (char) (high * 16 + low);
        }
        sk_buf_add(out, &c, 1);
    }
    return true;
}
