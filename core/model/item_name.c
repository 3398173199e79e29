/* Folds item names with utf8proc. */
#include "core/model/item_name.h"

#include <utf8proc.h>

/* Three bytes decompose into 18 code points at most, so a name of 64 bytes always fits. */
constexpr int CODE_POINTS_MAX = 512;

typedef struct {
    size_t count;
    utf8proc_int32_t code_points[CODE_POINTS_MAX];
} folded_name_t;

/* Removes the spaces at both ends of the first `count` code points, and merges adjacent ones. */
static void
collapse_spaces(folded_name_t *name, size_t count)
{
    utf8proc_int32_t *code_points = name->code_points;

    name->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (code_points[i] != ' ' || (name->count > 0 && code_points[name->count - 1] != ' ')) {
            code_points[name->count++] = code_points[i];
        }
    }
    if (name->count > 0 && code_points[name->count - 1] == ' ') {
        name->count--;
    }
}

[[nodiscard]] static bool
fold_name(sk_text_t text, folded_name_t *name)
{
    utf8proc_ssize_t count = utf8proc_decompose(
        (const utf8proc_uint8_t *) text.data, (utf8proc_ssize_t) text.len, name->code_points,
        CODE_POINTS_MAX,
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_LUMP);

    if (count <= 0 || count > CODE_POINTS_MAX) {
        return false;
    }
    collapse_spaces(name, (size_t) count);
    return true;
}

bool
sk_item_names_are_equivalent(sk_text_t a, sk_text_t b)
{
    folded_name_t folded_a;
    folded_name_t folded_b;

    return fold_name(a, &folded_a) && fold_name(b, &folded_b) && folded_a.count == folded_b.count &&
           memcmp(folded_a.code_points, folded_b.code_points,
                  folded_a.count * sizeof(folded_a.code_points[0])) == 0;
}
