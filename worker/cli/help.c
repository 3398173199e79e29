#include "worker/cli/help.h"

#include <stdio.h>

constexpr int TERM_COLUMN_WIDTH = 26;

static const char *const exit_code_meanings[SK_EXIT_CODE_COUNT] = {
    [SK_EXIT_OK] = "done",
    [SK_EXIT_CHECK_FAILED] = "a check found a fault",
    [SK_EXIT_USAGE] = "a bad command, flag, value or file; nothing changed",
    [SK_EXIT_NOT_FOUND] = "no such sale, order or message",
    [SK_EXIT_CONFLICT] = "not possible in the present state",
    [SK_EXIT_UNAVAILABLE] = "a server is unreachable or not set up",
    [SK_EXIT_PENDING] = "not finished; a worker will carry on",
    [SK_EXIT_SYSTEM] = "the output could not be written, or memory ran out",
};

/* Prints a line up to the end of its description. `argument` may be null. */
static void
print_definition(const char *prefix, const char *name, const char *argument,
                 const char *description)
{
    int width = printf("  %s%s %s", prefix, name, argument != nullptr ? argument : "");

    printf("%*s%s", width < TERM_COLUMN_WIDTH ? TERM_COLUMN_WIDTH - width : 1, "", description);
}

static void
print_setting_flags(const sk_command_t *command)
{
    for (size_t i = 0; i < sk_setting_count; i++) {
        const sk_setting_t *setting = &sk_sale_settings[i];
        if (!sk_command_accepts_setting(command, setting)) {
            continue;
        }
        const char *default_text =
            setting->default_value != nullptr ? setting->default_value : setting->default_help;
        print_definition("--", setting->flag, setting->value_name, setting->help);
        if (default_text != nullptr) {
            printf(" (default: %s)", default_text);
        }
        putchar('\n');
    }
}

static void
print_option_flags(uint64_t options)
{
    for (size_t i = 0; i < SK_OPTION_COUNT; i++) {
        const sk_option_t *option = &sk_options[i];
        if (options >> i & 1) {
            print_definition("--", option->flag, option->value_name, option->help);
            if (option->variable != nullptr) {
                printf(" (or %s)", option->variable);
            }
            putchar('\n');
        }
    }
}

static void
print_common_flags(void)
{
    puts("\nFlags of every command:");
    print_option_flags(SK_COMMON_OPTIONS);
}

void
sk_print_command_list(const char *name)
{
    puts("usage: seckill COMMAND [FLAGS]\n\nCommands:");
    for (size_t i = 0; i < sk_command_count; i++) {
        const sk_command_t *command = &sk_commands[i];
        if (name == nullptr || strcmp(name, command->name) == 0) {
            print_definition("", sk_command_format_name(command).text, command->operand,
                             command->summary);
            putchar('\n');
        }
    }
    print_common_flags();
    puts("\nExamples:\n"
         "  seckill sale create lamp --starts now --price 99.00 --currency USD --stock 500\n"
         "  seckill sale show lamp --watch\n"
         "  seckill sale create --help\n"
         "\nExit codes:");
    for (size_t code = 0; code < SK_EXIT_CODE_COUNT; code++) {
        printf("  %zu  %s\n", code, exit_code_meanings[code]);
    }
}

void
sk_print_command_help(const sk_command_t *command)
{
    bool has_operand = command->operand != nullptr;

    printf("usage: seckill %s%s%s [FLAGS]\n\n%s.\n%s", sk_command_format_name(command).text,
           has_operand ? " " : "", has_operand ? command->operand : "", command->summary,
           command->details);
    if (command->options != 0) {
        puts("\nFlags:");
        print_setting_flags(command);
        print_option_flags(command->options);
    }
    print_common_flags();
    printf("\nExamples:\n%s", command->examples);
}
