/* Allocates and frees gate slots. */
#ifndef SK_MODULE_BACKEND_REDIS_GATE_SLOTS_H
#define SK_MODULE_BACKEND_REDIS_GATE_SLOTS_H

#include "module/backend/redis/operation.h"

typedef struct {
    sk_job_t base;
    int64_t requested_at_ms; /* by Redis's clock */
    int64_t expires_at_ms;   /* output */
} sk_gate_slot_job_t;

/* The outcome is SK_OK or SK_GATE_FULL. */
extern const sk_redis_operation_t sk_gate_slots_operation;

/* Frees the slot of a plain sk_job_t's buyer, and sets no outcome. */
extern const sk_redis_operation_t sk_gate_release_operation;

#endif
