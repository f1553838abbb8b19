#include "fs/pin/rows.h"

#include "fs/output/report.h"

static void add_row(cJSON *rows, const char *path, uint64_t size, const char *memory,
                    const char *why)
{
    cJSON *row = qfs_report_row(rows);

    qfs_json_add_text(row, "view", path);
    qfs_json_add_count(row, "size_bytes", size);
    qfs_json_add_text(row, "served_from", memory);
    qfs_json_add_text(row, "why", why);
}

cJSON *qfs_pin_rows(const struct qfs_pin_table *table, const GPtrArray *views,
                    qfs_why_not_pinned_fn *why, const void *context)
{
    g_autoptr(GList) pinned = g_hash_table_get_values(table->pins);
    cJSON *rows = cJSON_CreateArray();

    for (const GList *item = pinned; item; item = item->next) {
        const struct qfs_pin *pin = item->data;

        add_row(rows, pin->path, pin->facts.size, "huge pages",
                pin->facts.is_automatic ? "a loader opened it" : "it matches --pin");
    }
    for (guint i = 0; i < views->len; i++) {
        const struct qfs_entry *view = views->pdata[i];

        if (!qfs_pin_table_find(table, view->stat.st_ino))
            add_row(rows, view->path, (uint64_t)view->stat.st_size, "page cache",
                    why(context, view));
    }
    return rows;
}
