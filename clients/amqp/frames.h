/* Encodes a published message as AMQP 0-9-1 frames. */
#ifndef SK_CLIENTS_AMQP_FRAMES_H
#define SK_CLIENTS_AMQP_FRAMES_H

#include "clients/amqp/client.h"

/*
 * Appends the method, header and body frames of `publication`, each of at most `frame_size_max`
 * bytes. `sequence_number` is its number on the channel. A failure sets `out->failed`.
 */
void sk_amqp_encode_message(const sk_publication_t *publication, uint64_t sequence_number,
                            size_t frame_size_max, sk_buf_t *out);

#endif
