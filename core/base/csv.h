/* Writes text as a CSV cell that a spreadsheet neither evaluates nor reformats. */
#ifndef SK_CORE_BASE_CSV_H
#define SK_CORE_BASE_CSV_H

#include "core/base/buffer.h"

/* Without it, Excel reads the file in the computer's legacy code page. */
#define SK_CSV_BYTE_ORDER_MARK "\xef\xbb\xbf"

/*
 * Appends `text`, quoted as in RFC 4180. An apostrophe is prepended if a spreadsheet would evaluate
 * the text as a formula or reformat it as a number or date, or if it starts with an apostrophe.
 * Removing one leading apostrophe therefore always restores `text`.
 */
void sk_csv_add_cell(sk_buf_t *out, sk_text_t text);

#endif
