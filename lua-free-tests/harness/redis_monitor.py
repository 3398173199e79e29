"""Records the commands that Redis runs."""
import contextlib

END_MARKER = "end of the recording"


@contextlib.contextmanager
def record_redis_commands(env):
    """Yields a list, which has MONITOR's line for each command once the block has ended."""
    commands = []
    with env.redis.monitor() as monitor:
        yield commands
        env.redis.echo(END_MARKER)
        while END_MARKER not in (command := monitor.connection.read_response().decode()):
            commands.append(command)
