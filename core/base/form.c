/* Decodes a form's fields, and sorts them by name. */
#include "core/base/form.h"

#include <stdlib.h>

#include "core/base/percent.h"
#include "core/base/text.h"

/* Appends `encoded` to `storage`, which has room for it, and sets `decoded` to the result. */
[[nodiscard]] static bool
decode_component(sk_buf_t *storage, sk_text_t encoded, sk_text_t *decoded)
{
    size_t start = storage->len;
    bool is_valid = sk_percent_decode(storage, encoded, ' ');

    *decoded = (sk_text_t){storage->data + start, storage->len - start};
    return is_valid;
}

static int
compare_names(const void *left, const void *right)
{
    sk_text_t a = ((const sk_form_field_t *) left)->name;
    sk_text_t b = ((const sk_form_field_t *) right)->name;
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);

    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

const char *
sk_form_parse(sk_text_t body, sk_form_t *form)
{
    form->storage = (sk_buf_t){};
    form->field_count = 0;
    if (!sk_buf_reserve(&form->storage, body.len + 1)) {
        return "the form does not fit in memory";
    }
    while (body.len > 0) {
        sk_text_t value = sk_text_split(&body, '&');
        if (value.len == 0) {
            continue;
        }
        if (form->field_count == SK_FORM_FIELDS_MAX) {
            return "the form has more than 128 fields";
        }
        sk_form_field_t *field = &form->fields[form->field_count++];
        sk_text_t name = sk_text_split(&value, '=');
        if (!decode_component(&form->storage, name, &field->name) ||
            !decode_component(&form->storage, value, &field->value)) {
            return "the form has a % without two hex digits after it";
        }
    }
    qsort(form->fields, form->field_count, sizeof(form->fields[0]), compare_names);
    for (size_t i = 1; i < form->field_count; i++) {
        if (sk_text_equals(form->fields[i - 1].name, form->fields[i].name)) {
            return "the form has the same field twice";
        }
    }
    return nullptr;
}

sk_text_t
sk_form_get_value(const sk_form_t *form, const char *name)
{
    const sk_form_field_t *field =
        bsearch(&(sk_form_field_t){.name = sk_text_from_string(name)}, form->fields,
                form->field_count, sizeof(form->fields[0]), compare_names);

    return field != nullptr ? field->value : (sk_text_t){};
}

void
sk_form_free(sk_form_t *form)
{
    sk_buf_free(&form->storage);
}
