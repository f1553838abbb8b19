#include "codec/kernel/sample.h"
#include "fs/cli/bench_load.h"
#include "fs/cli/command.h"
#include "fs/output/report.h"
#include "fs/read/decoder.h"

#include <stdio.h>

enum {
    ROUNDS = 9,
    BATCH = 16,
};

/* The best rate, in bytes of bf16 a second, at which one thread has a device decode a batch. */
static uint64_t time_kernel(struct qfs_engine *engine, const struct qfs_method *method)
{
    struct qfs_job job = qfs_job_cut(method, 0, qfs_job_stride(method), QFS_OUTPUT_BF16);
    size_t size = qfs_job_output_size(&job);
    struct qfs_decoder decoder = qfs_decoder_make(engine);
    void *output = g_aligned_alloc(1, size, QFS_SLICE_ALIGNMENT);
    gint64 best = G_MAXINT64;

    qfs_sample_fill_tame(&job, decoder.input, 1);
    for (int round = 0; round < ROUNDS; round++) {
        gint64 start = g_get_monotonic_time();

        for (int i = 0; i < BATCH; i++)
            qfs_decoder_run(&decoder, &job, output);

        gint64 taken = g_get_monotonic_time() - start + 1;

        best = MIN(best, taken);
    }
    qfs_decoder_clear(&decoder);
    g_aligned_free(output);
    return BATCH * size * G_USEC_PER_SEC / (uint64_t)best;
}

/* With --device auto single jobs are the CPU's. */
static bool time_kernels(struct qfs_engine_options options, cJSON *report, GError **error)
{
    if (options.device == QFS_DEVICE_AUTO)
        options.device = QFS_DEVICE_CPU;

    g_autoptr(qfs_engine) engine = qfs_engine_new(&options, error);
    g_autofree char *device = qfs_engine_device_name(options.device, options.cuda_index);
    struct qfs_sample sample;

    if (!engine)
        return false;
    qfs_json_add_text(report, "device", device);
    qfs_json_add_text(report, "cpu", engine->cpu->name);

    cJSON *rows = cJSON_AddArrayToObject(report, "kernels");

    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        cJSON *row = qfs_report_row(rows);

        qfs_json_add_text(row, "kernel", sample.name);
        qfs_json_add_count(row, "decoded_bytes_per_second", time_kernel(engine, &sample.method));
    }
    return true;
}

static void print_table(const cJSON *rows, const char *const *keys)
{
    if (rows && rows->child) {
        putchar('\n');
        qfs_report_table(rows, keys);
    }
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *model = arguments->operands[0];
    g_autoptr(cJSON) report = cJSON_CreateObject();

    if (!model && !time_kernels(arguments->engine, report, error))
        return false;

    /* Where there is no FUSE, the kernels are still worth seeing. */
    bool loaded =
        qfs_bench_load(model, &arguments->engine, cJSON_AddArrayToObject(report, "loads"), error);

    if (arguments->json) {
        qfs_report_json(report);
        return loaded;
    }
    qfs_report_fields(report);
    print_table(qfs_json_get(report, "kernels"),
                (const char *const[]){"kernel", "decoded_bytes_per_second", NULL});
    print_table(
        qfs_json_get(report, "loads"),
        (const char *const[]){"load", "view_bytes_per_second", "plain_bytes_per_second", NULL});
    return loaded;
}

const struct qfs_command qfs_command_bench = {
    .name = "bench",
    .operands = "[MODEL]",
    .operands_max = 1,
    .summary = "Time the kernels and a first load on this machine",
    .details =
        "Loads go through a temporary mount, beside a plain bf16 copy read cold from the disk.\n"
        "Without MODEL, an INT4 model is made up, and each kernel is timed on one thread.\n"
        "It takes up to 1 GiB in TMPDIR, or else in /var/tmp.",
    .takes = QFS_TAKES_JSON | QFS_TAKES_DEVICE,
    .run = run,
};
