/* The entry point of the `seckill` program. */
#include <locale.h>
#include <signal.h>

#include "worker/cli/dispatch.h"
#include "worker/daemon.h"

int
main(int argc, char **argv)
{
    sk_args_t args;

    /* wcswidth needs a UTF-8 locale to align table columns. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, SIG_IGN);

    sk_exit_e exit_code = sk_args_parse(&args, argc, argv)
                              ? sk_dispatch_command(&args, sk_worker_run)
                              : SK_EXIT_USAGE;
    sk_exit_e flush_exit_code = sk_flush_output();
    return (int) (exit_code != SK_EXIT_OK ? exit_code : flush_exit_code);
}
