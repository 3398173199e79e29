#include "worker/cli/dispatch.h"

#include <stdio.h>

#include "worker/cli/help.h"
#include "worker/operations/suggestion.h"

/* `argument` may be null. */
static bool
matches_argument(const char *argument, const char *expected)
{
    return argument != nullptr && strcmp(argument, expected) == 0;
}

static const sk_command_t *
find_command(const char *name, const char *subcommand)
{
    for (size_t i = 0; i < sk_command_count; i++) {
        const sk_command_t *command = &sk_commands[i];
        if (matches_argument(name, command->name) &&
            (command->subcommand == nullptr || matches_argument(subcommand, command->subcommand))) {
            return command;
        }
    }
    return nullptr;
}

/* Lists the subcommands if `name` has any, and suggests a correction. `subcommand` may be null. */
static sk_exit_e
explain_unknown_command(const char *name, const char *subcommand, bool is_help_request)
{
    sk_suggestion_t name_suggestion = {.input = sk_text_from_string(name)};
    sk_suggestion_t subcommand_suggestion = {
        .input = sk_text_from_string(subcommand != nullptr ? subcommand : "")};
    char storage[128];
    sk_buf_t subcommands = SK_BUF_ON(storage);
    sk_exit_e exit_code = SK_EXIT_USAGE;

    for (size_t i = 0; i < sk_command_count; i++) {
        const sk_command_t *command = &sk_commands[i];
        sk_suggestion_add_candidate(&name_suggestion, "", command->name);
        if (matches_argument(name, command->name)) {
            sk_suggestion_add_candidate(&subcommand_suggestion, "", command->subcommand);
            sk_buf_printf(&subcommands, "%s%s", subcommands.len > 0 ? ", " : "",
                          command->subcommand);
        }
    }
    if (subcommands.len == 0) {
        sk_print_diagnostic(
            "unknown command \"%s\"%s", sk_sanitize_string(name).text,
            sk_suggestion_get_hint(&name_suggestion, "; `seckill --help` lists them"));
    } else if (is_help_request) {
        sk_print_command_list(name);
        exit_code = SK_EXIT_OK;
    } else {
        sk_print_diagnostic("\"%s\" must be followed by one of %s%s", name, subcommands.data,
                            subcommand_suggestion.hint);
    }
    sk_buf_free(&subcommands);
    return exit_code;
}

/* Returns the first flag in `args` that `command` does not accept, or null. */
static const char *
find_unaccepted_flag(const sk_command_t *command, const sk_args_t *args)
{
    for (size_t i = 0; i < sk_setting_count; i++) {
        if (args->settings[i] != nullptr &&
            !sk_command_accepts_setting(command, &sk_sale_settings[i])) {
            return sk_sale_settings[i].flag;
        }
    }
    for (size_t i = 0; i < SK_OPTION_COUNT; i++) {
        if (((args->typed_options & ~(command->options | SK_COMMON_OPTIONS)) >> i & 1) != 0) {
            return sk_options[i].flag;
        }
    }
    return nullptr;
}

static size_t
count_operands(const sk_command_t *command)
{
    return command->operand == nullptr ? 0 : strchr(command->operand, ' ') == nullptr ? 1 : 2;
}

static sk_exit_e
run_command(const sk_command_t *command, const sk_args_t *args, sk_daemon_f *run_daemon)
{
    sk_command_name_t name = sk_command_format_name(command);
    const char *unaccepted_flag = find_unaccepted_flag(command, args);
    size_t operand_index = command->subcommand != nullptr ? 2 : 1;
    size_t max_count = operand_index + count_operands(command);
    bool requires_operand = command->operand != nullptr && command->operand[0] != '[';
    sk_cli_t cli;

    if (unaccepted_flag != nullptr) {
        return sk_report_failure(SK_EXIT_USAGE, "%s does not take --%s; see `seckill %s --help`",
                                 name.text, unaccepted_flag, name.text);
    }
    if (requires_operand && args->positional_count < max_count) {
        return sk_report_failure(SK_EXIT_USAGE, "%s is missing; see `seckill %s --help`",
                                 command->operand, name.text);
    }
    if (args->positional_count > max_count) {
        return sk_report_failure(SK_EXIT_USAGE,
                                 "unexpected \"%s\"; put quotes around a value with spaces",
                                 sk_sanitize_string(args->positionals[max_count]).text);
    }
    sk_cli_init(&cli, args, args->positionals[operand_index], run_daemon);
    sk_exit_e exit_code = sk_args_get_duration(args, SK_OPT_WAIT, &cli.operation.wait_ms)
                              ? command->run(&cli)
                              : SK_EXIT_USAGE;
    sk_cli_close(&cli);
    return exit_code;
}

sk_exit_e
sk_dispatch_command(const sk_args_t *args, sk_daemon_f *run_daemon)
{
    bool is_help_command = matches_argument(args->positionals[0], "help");
    bool is_help_request = is_help_command || args->options[SK_OPT_HELP] != nullptr;
    const char *name = args->positionals[is_help_command];
    const char *subcommand = args->positionals[is_help_command + 1];
    const sk_command_t *command = find_command(name, subcommand);

    if (args->options[SK_OPT_VERSION] != nullptr) {
        puts("seckill " SK_VERSION);
        return SK_EXIT_OK;
    }
    if (name == nullptr) {
        sk_print_command_list(nullptr);
        return is_help_request ? SK_EXIT_OK : SK_EXIT_USAGE;
    }
    if (command == nullptr) {
        return explain_unknown_command(name, subcommand, is_help_request);
    }
    if (is_help_request) {
        sk_print_command_help(command);
        return SK_EXIT_OK;
    }
    return run_command(command, args, run_daemon);
}
