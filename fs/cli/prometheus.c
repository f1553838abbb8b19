#include "fs/cli/prometheus.h"

#include "codec/base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *key, *name, *help;
} metrics[] = {
    {"store_up", "store_up", "Whether the store can be found and listed."},
    {"restarts", "restarts_total", "Workers that have died and been replaced."},
    {"threads", "threads", "Threads that serve requests."},
    {"threads_ahead", "threads_ahead", "Threads that are running ahead of readers."},
    {"stuck_requests", "stuck_requests", "Requests that the store keeps waiting."},
    {"served_bytes", "served_bytes_total", "Bytes sent to the kernel."},
    {"decoded_bytes", "decoded_bytes_total", "View bytes produced by kernels."},
    {"gpu_decoded_bytes", "gpu_decoded_bytes_total", "View bytes produced on a GPU."},
    {"source_bytes", "source_bytes_total", "Bytes read to feed the kernels."},
    {"read_errors", "read_errors_total", "Reads answered with EIO."},
    {"cache_hits", "cache_hits_total", "Blocks found in the cache."},
    {"cache_misses", "cache_misses_total", "Blocks not found in the cache."},
    {"cache_used_bytes", "cache_used_bytes", "Memory that the block cache has taken."},
    {"cache_capacity_bytes", "cache_capacity_bytes", "Memory that the block cache may take."},
    {"pinned_bytes", "pinned_bytes", "Memory held by pinned views."},
};

static const char *const info_keys[] = {"store", "device", "cpu"};

static void append_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *printable = qfs_text_printable(value);
    g_autoptr(GString) escaped = g_string_new(printable);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, escaped->str);
}

static void print_metric(const char *name, const char *help, const GString *labels, uint64_t value)
{
    printf("# HELP qfs_%s %s\n", name, help);
    printf("# TYPE qfs_%s %s\n", name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
    printf("qfs_%s{%s} %" PRIu64 "\n", name, labels->str, value);
}

void qfs_prometheus_print(const char *mount_point, const cJSON *status)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    uint64_t value;

    append_label(labels, "mountpoint", mount_point);
    print_metric("up", "Whether the mount answers, and its store is usable.", labels,
                 status && !qfs_json_get(status, "store_problem"));
    if (!status)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (qfs_json_count(qfs_json_get(status, metrics[i].key), &value))
            print_metric(metrics[i].name, metrics[i].help, labels, value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(info_keys); i++) {
        const char *text = qfs_json_string(qfs_json_get(status, info_keys[i]));

        append_label(labels, info_keys[i], text ? text : "");
    }
    print_metric("info", "What is mounted, and what decodes it.", labels, 1);
}
