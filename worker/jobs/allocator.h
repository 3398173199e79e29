/* The allocator thread: the work on ranked sales that is due at a time, or too large for a message.
 */
#ifndef SK_WORKER_JOBS_ALLOCATOR_H
#define SK_WORKER_JOBS_ALLOCATOR_H

/* `argument` is the thread's sk_thread_t. */
void *sk_allocator_main(void *argument);

#endif
