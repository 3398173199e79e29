#include "worker/operations/doctor.h"

#include "worker/operations/doctor_broker.h"
#include "worker/operations/doctor_postgres.h"
#include "worker/operations/doctor_redis.h"
#include "worker/runtime/deployment.h"

/*
 * Returns false if a server belongs to another deployment, whose data the other checks must not
 * touch. They report any other failure.
 */
static bool
check_deployment(sk_doctor_t *doctor)
{
    sk_connections_t *connections = doctor->connections;
    sk_check_t check = {"deployment", SK_SEVERITY_FAILURE,
                        "correct the URLs, or run `seckill adopt`"};

    if (connections->db.connection != nullptr && sk_deployment_check(connections)) {
        sk_doctor_report(doctor, check, true, "%s", connections->deployment_id);
    } else if (connections->is_foreign) {
        sk_doctor_report(doctor, check, false, "%s", connections->foreign_error);
    }
    connections->deployment_id[0] = '\0';
    return !connections->is_foreign;
}

sk_doctor_result_t
sk_check_servers(sk_operation_t *operation, sk_finding_f *on_finding, void *context)
{
    sk_doctor_t doctor = {operation->connections, on_finding, .context = context};
    sk_doctor_result_t result;

    doctor.server = "PostgreSQL";
    sk_doctor_check_postgres(&doctor);
    if (check_deployment(&doctor)) {
        doctor.server = "Redis";
        sk_doctor_check_redis(&doctor);
        doctor.server = "RabbitMQ";
        sk_doctor_check_broker(&doctor);
    }
    memcpy(result.counts, doctor.counts, sizeof(result.counts));
    return result;
}

static void
write_finding(void *json, const sk_finding_t *finding)
{
    sk_finding_write_json(json, finding);
}

sk_doctor_result_t
sk_check_servers_to_json(sk_operation_t *operation, sk_json_t *json)
{
    sk_json_begin_object(json, nullptr);
    sk_json_begin_array(json, "checks");
    sk_doctor_result_t result = sk_check_servers(operation, write_finding, json);
    sk_json_end_array(json);
    sk_json_write_bool(json, "ok", result.counts[SK_SEVERITY_FAILURE] == 0);
    sk_json_end_object(json);
    return result;
}
