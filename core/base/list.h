/*
 * A growable array of one element type. It owns its memory until sk_list_free. Growth invalidates
 * pointers to its elements.
 */
#ifndef SK_CORE_BASE_LIST_H
#define SK_CORE_BASE_LIST_H

#include <stdlib.h>

#include "core/base/buffer.h"

/* A zeroed list is empty. An allocation failure sets the sticky `memory.failed`. */
#define SK_LIST(type)                                                                              \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
        sk_buf_t memory;                                                                           \
    }

static inline void *
sk_list_append(sk_buf_t *memory, size_t *count, const void *element, size_t size)
{
    memory->len = *count * size;
    sk_buf_add(memory, element, size);
    *count = memory->len / size;
    return memory->data;
}

/* Appends a copy of `*pointer`. */
#define sk_list_add(list, pointer)                                                                 \
    ((list)->at = sk_list_append(&(list)->memory, &(list)->count, true ? (pointer) : (list)->at,   \
                                 sizeof(*(list)->at)))

/* Reserves `capacity` elements in an empty list, so that adding them moves none. */
#define sk_list_reserve(list, capacity)                                                            \
    (sk_buf_reserve(&(list)->memory, (capacity) * sizeof(*(list)->at)),                            \
     (list)->at = (void *) (list)->memory.data, !(list)->memory.failed)

#define sk_list_free(list) (sk_buf_free(&(list)->memory), (list)->at = nullptr, (list)->count = 0)

#define sk_list_sort(list, compare)                                                                \
    ((list)->count > 1 ? qsort((list)->at, (list)->count, sizeof(*(list)->at), compare) : (void) 0)

/* Binary search in a sorted list. Returns null if `key` is not found. */
#define sk_list_find(list, key, compare)                                                           \
    ((list)->count > 0 ? bsearch(key, (list)->at, (list)->count, sizeof(*(list)->at), compare)     \
                       : nullptr)

/* Compares elements whose first member is a sale number. */
static inline int
sk_compare_sales(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *) a;
    uint32_t right = *(const uint32_t *) b;
    return (left > right) - (left < right);
}

/* Compares elements whose first member is a character array. */
static inline int
sk_compare_strings(const void *a, const void *b)
{
    return strcmp(a, b);
}

#endif
