/* Writes CSV cells. */
#include "core/base/csv.h"

#include <strings.h>

#include "core/base/text.h"

/* A spreadsheet shows a longer number with an exponent, and saves it that way. */
constexpr int EXACT_DIGITS_MAX = 11;
#define WORD_LEN_MAX (sizeof("september") - 1)
#define DIGITS "0123456789"
#define NUMBER_PUNCTUATION ".,+-/:%() "

static size_t
count_characters(sk_text_t text, const char *characters)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        count += text.data[i] != '\0' && strchr(characters, text.data[i]) != nullptr;
    }
    return count;
}

static bool
looks_like_formula(sk_text_t text)
{
    /* The last four are full-width forms, which East Asian spreadsheets also evaluate. */
    static const char *const prefixes[] = {"=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠"};

    while (sk_text_skip_prefix(&text, " ")) {
    }
    for (size_t i = 0; i < SK_COUNT(prefixes); i++) {
        if (sk_text_skip_prefix(&text, prefixes[i])) {
            return true;
        }
    }
    return false;
}

/* True for 007, 1e5, 3/4 or a 19-digit user id; false for 42 or 42.5. */
static bool
is_reformatted_number(sk_text_t text)
{
    size_t digit_count = count_characters(text, DIGITS);
    if (digit_count == 0 ||
        digit_count + count_characters(text, NUMBER_PUNCTUATION "eE") < text.len) {
        return false;
    }
    sk_text_t fraction = text;
    sk_text_t whole = sk_text_split(&fraction, '.');
    bool is_whole_preserved = whole.len == 1 || (whole.len > 1 && whole.data[0] != '0');
    bool is_fraction_preserved =
        fraction.len > 0 ? fraction.data[fraction.len - 1] != '0' : whole.len == text.len;
    bool starts_as_word = text.data[0] == 'e' || text.data[0] == 'E';

    return !starts_as_word &&
           (digit_count > EXACT_DIGITS_MAX || digit_count < whole.len + fraction.len ||
            !is_whole_preserved || !is_fraction_preserved);
}

static bool
is_in_word_list(sk_text_t word, const char *list)
{
    for (sk_text_t rest = sk_text_from_string(list); rest.len > 0;) {
        sk_text_t next = sk_text_split(&rest, ' ');
        if (next.len == word.len && strncasecmp(next.data, word.data, word.len) == 0) {
            return true;
        }
    }
    return false;
}

/* True for Mar-1, 5 pm or $5; false for EU 42 or user-17. */
static bool
is_number_with_word(sk_text_t text)
{
    sk_text_t word = text;

    while (word.len > 0 &&
           count_characters((sk_text_t){word.data, 1}, DIGITS NUMBER_PUNCTUATION) > 0) {
        word = (sk_text_t){word.data + 1, word.len - 1};
    }
    while (word.len > 0 && count_characters((sk_text_t){word.data + word.len - 1, 1},
                                            DIGITS NUMBER_PUNCTUATION) > 0) {
        word.len--;
    }
    return word.len <= WORD_LEN_MAX && count_characters(text, DIGITS) > 0 &&
           is_in_word_list(word,
                           "jan january feb february mar march apr april may jun june jul july "
                           "aug august sep sept september oct october nov november dec december "
                           "am pm $ € £ ¥ ￥");
}

void
sk_csv_add_cell(sk_buf_t *out, sk_text_t text)
{
    /* Some locales split cells at a semicolon, which would start an unescaped cell. */
    bool quoted = count_characters(text, ",;\"\t\r\n") > 0;

    sk_buf_add(out, "\"", quoted);
    if (looks_like_formula(text) || is_reformatted_number(text) || is_number_with_word(text) ||
        is_in_word_list(text, "true false") || (text.len > 0 && text.data[0] == '\'')) {
        sk_buf_add(out, "'", 1);
    }
    for (size_t i = 0; quoted && i < text.len; i++) {
        sk_buf_add(out, "\"", text.data[i] == '"');
        sk_buf_add(out, text.data + i, 1);
    }
    sk_buf_add(out, quoted ? "\"" : text.data, quoted ? 1 : text.len);
}
