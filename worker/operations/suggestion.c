#include "worker/operations/suggestion.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>

constexpr int INPUT_MIN_LEN = 2;
constexpr int INPUT_MAX_LEN = 32;
constexpr int EDIT_DISTANCE_MAX = 2;

/* Returns the Levenshtein distance. */
static size_t
compute_edit_distance(sk_text_t input, sk_text_t candidate)
{
    size_t row[INPUT_MAX_LEN + 1];

    assert(input.len <= INPUT_MAX_LEN);
    for (size_t i = 0; i <= input.len; i++) {
        row[i] = i;
    }
    for (size_t j = 0; j < candidate.len; j++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= input.len; i++) {
            size_t substitution_cost = diagonal + (input.data[i - 1] != candidate.data[j]);
            diagonal = row[i];
            row[i] = MIN(substitution_cost, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[input.len];
}

void
sk_suggestion_add_candidate(sk_suggestion_t *suggestion, const char *prefix, const char *candidate)
{
    sk_text_t input = suggestion->input;

    if (input.len < INPUT_MIN_LEN || input.len > INPUT_MAX_LEN) {
        return;
    }
    bool is_abbreviation = strncmp(candidate, input.data, input.len) == 0;
    size_t distance =
        is_abbreviation ? 1 : compute_edit_distance(input, sk_text_from_string(candidate));
    if (distance <= EDIT_DISTANCE_MAX &&
        (suggestion->hint[0] == '\0' || distance < suggestion->edit_distance)) {
        suggestion->edit_distance = distance;
        snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean %s%s?", prefix,
                 candidate);
    }
}
