/* The thread that publishes shop events. */
#ifndef SK_WORKER_EVENTS_PUBLISHER_H
#define SK_WORKER_EVENTS_PUBLISHER_H

/* `argument` is its sk_thread_t. Returns when the worker stops, or at once if AMQP events are off.
 */
void *sk_publisher_main(void *argument);

#endif
