#include "fs/output/report.h"

#include "codec/base/text.h"

#include <stdio.h>
#include <string.h>

#define SIZE_SUFFIX "_bytes"
#define RATE_SUFFIX "_bytes_per_second"

enum {
    /* One very long name should not push every other row aside. */
    COLUMN_MAX = 80,
};

void qfs_report_json(const cJSON *report)
{
    g_autofree char *text = cJSON_Print(report);

    /* cJSON escapes the controls below space; a terminal acts on others as well. */
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (character >= 0x7F && character <= 0xFFFF && !qfs_text_is_printable(character))
            printf("\\u%04x", character);
        else
            fwrite(at, 1, (size_t)(g_utf8_next_char(at) - at), stdout);
    }
    putchar('\n');
}

static char *label_of(const char *key)
{
    char *label =
        qfs_text_strip_suffix(key, (const char *const[]){SIZE_SUFFIX, RATE_SUFFIX, "", NULL});

    return g_strdelimit(label, "_", ' ');
}

static char *cell_of(const cJSON *value)
{
    uint64_t count;

    if (!value || cJSON_IsNull(value))
        return g_strdup("-");
    if (g_str_has_suffix(value->string, SIZE_SUFFIX) && qfs_json_count(value, &count))
        return g_format_size(count);
    if (g_str_has_suffix(value->string, RATE_SUFFIX) && qfs_json_count(value, &count))
        return g_strdup_printf("%.2f GB/s", (double)count / 1e9);
    return cJSON_IsString(value) ? qfs_text_printable(value->valuestring)
                                 : cJSON_PrintUnformatted(value);
}

static void print_cell(const char *text, long width, bool is_last)
{
    if (is_last)
        printf("%s\n", text);
    else
        printf("%s%*s", text, (int)MAX(width - g_utf8_strlen(text, -1), 0) + 2, "");
}

void qfs_report_table(const cJSON *rows, const char *const *keys)
{
    guint columns = g_strv_length((char **)keys);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autofree long *widths = g_new0(long, columns);

    for (guint c = 0; c < columns; c++) {
        g_autofree char *label = label_of(keys[c]);

        g_ptr_array_add(cells, g_ascii_strup(label, -1));
    }
    for (const cJSON *row = rows->child; row; row = row->next) {
        for (guint c = 0; c < columns; c++)
            g_ptr_array_add(cells, cell_of(qfs_json_get(row, keys[c])));
    }
    for (guint i = 0; i < cells->len; i++)
        widths[i % columns] =
            CLAMP(g_utf8_strlen(cells->pdata[i], -1), widths[i % columns], COLUMN_MAX);
    for (guint i = 0; i < cells->len; i++)
        print_cell(cells->pdata[i], widths[i % columns], i % columns == columns - 1);
}

void qfs_report_fields(const cJSON *object)
{
    long width = 0;

    for (int printing = 0; printing <= 1; printing++) {
        for (const cJSON *field = object->child; field; field = field->next) {
            if (cJSON_IsArray(field) || cJSON_IsNull(field))
                continue;

            g_autofree char *label = label_of(field->string);
            g_autofree char *cell = cell_of(field);

            width = MAX(width, (long)strlen(label));
            if (printing) {
                print_cell(label, width, false);
                print_cell(cell, 0, true);
            }
        }
    }
}

cJSON *qfs_report_row(cJSON *rows)
{
    cJSON *row = cJSON_CreateObject();

    cJSON_AddItemToArray(rows, row);
    return row;
}
