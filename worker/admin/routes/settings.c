#include "worker/admin/routes/settings.h"

#include "worker/operations/sale_details.h"

/* `config` is null, or the sale whose value is written as it would be input. */
static void
write_setting(sk_json_t *json, const sk_setting_t *setting, const sk_sale_config_t *config)
{
    sk_buf_t value = {};

    if (config != nullptr && setting->column != nullptr && !sk_setting_is_empty(setting, config)) {
        sk_setting_format_value(setting, config, &value);
    }
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "key", setting->key);
    sk_json_write_string(json, "help", setting->help);
    sk_json_write_string(json, "default", setting->default_value);
    sk_json_write_bool(json, "required", setting->is_required);
    sk_json_write_bool(json, "mutable", !setting->is_immutable);
    sk_json_write_text(json, "value", sk_buf_get_text(&value));
    if (setting->choices != nullptr) {
        sk_json_begin_array(json, "choices");
        for (const char *const *choice = setting->choices; *choice != nullptr; choice++) {
            sk_json_write_string(json, nullptr, *choice);
        }
        sk_json_end_array(json);
    }
    sk_json_end_object(json);
    json->out->failed |= value.failed;
    sk_buf_free(&value);
}

bool
sk_admin_list_settings(sk_admin_request_t *request)
{
    sk_operation_t *operation = &request->operation;
    const char *sale_name = sk_admin_get_query(request, "sale");
    sk_sale_details_t details;
    uint32_t sale = 0;

    if (sale_name != nullptr &&
        !(sk_find_sale(operation, sale_name, &sale) &&
          (sk_sale_details_load(&operation->connections->db, sale, &details) ||
           sk_operation_fail_unavailable(operation)))) {
        return false;
    }
    sk_json_begin_object(&request->json, nullptr);
    sk_json_begin_array(&request->json, "data");
    for (size_t i = 0; i < sk_setting_count; i++) {
        write_setting(&request->json, &sk_sale_settings[i],
                      sale_name != nullptr ? &details.config : nullptr);
    }
    sk_json_end_array(&request->json);
    sk_json_write_string(&request->json, "next_cursor", nullptr);
    sk_json_end_object(&request->json);
    return true;
}
