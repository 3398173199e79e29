/* The thread that sends heartbeats and writes the report behind the metrics. */
#ifndef SK_WORKER_JOBS_STATS_H
#define SK_WORKER_JOBS_STATS_H

/* `argument` is its sk_thread_t. Returns when the worker stops. */
void *sk_stats_main(void *argument);

#endif
