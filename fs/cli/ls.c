#include "codec/base/text.h"
#include "fs/cli/command.h"
#include "fs/cli/report.h"
#include "fs/log.h"
#include "fs/store/tree.h"

#include <stdio.h>

static bool note_if_taken(const struct qfs_tree *tree, const char *folder, const char *name,
                          GString *note, bool *is_taken, GError **error)
{
    g_autofree char *path = qfs_path_join(folder, name);

    if (!qfs_tree_check_name(tree, folder, name, is_taken, error))
        return false;
    if (*is_taken)
        g_string_append_printf(note, "%s%s is hidden by a real file of that name; rename either",
                               note->len ? "; " : "", path);
    return true;
}

static bool add_model(const struct qfs_tree *tree, const char *folder, const struct qfs_item *item,
                      bool check_fit, cJSON *rows, GError **error)
{
    const struct qfs_asset *asset = item->asset;
    g_autofree char *name = qfs_tree_item_name(item);
    g_autofree char *source = qfs_path_join(folder, asset->file);
    g_autofree char *view = qfs_path_join(folder, name);
    g_autofree char *folder_name = g_strconcat(item->label, QFS_FOLDER_SUFFIX, NULL);
    g_autofree char *folder_path = qfs_path_join(folder, folder_name);
    g_autoptr(GString) note = g_string_new(NULL);
    bool is_taken;
    bool is_folder_taken = false;

    if (!note_if_taken(tree, folder, name, note, &is_taken, error) ||
        (!asset->problem &&
         !note_if_taken(tree, folder, folder_name, note, &is_folder_taken, error)))
        return false;

    bool has_folder = !asset->problem && !is_folder_taken;
    g_autoptr(qfs_asset) documents =
        has_folder && check_fit ? qfs_catalog_documents(tree->catalog, folder, asset->file) : NULL;
    const char *notes = (documents && !documents->problem ? documents : asset)->summary.notes;
    cJSON *row = qfs_report_row(rows);

    if (notes)
        g_string_append_printf(note, "%s%s: %s", note->len ? "; " : "", source, notes);
    qfs_json_add_text(row, "model", source);
    qfs_json_add_text(row, "view", asset->problem || is_taken ? NULL : view);
    qfs_json_add_text(row, "folder", has_folder ? folder_path : NULL);
    qfs_json_add_text(row, "format", asset->problem ? "error" : asset->summary.format);
    if (!asset->problem) {
        qfs_json_add_count(row, "tensors", asset->summary.tensor_count);
        qfs_json_add_count(row, "stored_bytes", asset->summary.stored_size);
        qfs_json_add_count(row, "view_bytes", asset->summary.view_size);
    }
    qfs_json_add_text(row, "error", asset->problem);
    qfs_json_add_text(row, "note", note->len ? note->str : NULL);
    return true;
}

/* Whether they fit shows only when a model's documents are made, which can take half a second. */
static bool has_side_files(const struct qfs_listing *listing)
{
    for (guint i = 0; i < listing->names->len; i++) {
        g_autofree char *stem = qfs_text_strip_suffix(
            listing->names->pdata[i], (const char *const[]){".json", ".jinja", ".model", NULL});

        if (stem)
            return true;
    }
    return false;
}

static bool add_directory(struct qfs_tree *tree, const struct qfs_entry *directory, cJSON *rows,
                          GError **error)
{
    g_autoptr(qfs_listing) listing = qfs_catalog_listing(tree->catalog, directory->path, error);
    g_autoptr(GArray) items =
        listing ? qfs_items_find(tree->catalog, directory->path, listing, NULL, error) : NULL;

    if (!items)
        return false;

    bool check_fit = has_side_files(listing);

    for (guint i = 0; i < items->len; i++) {
        if (!add_model(tree, directory->path, &g_array_index(items, struct qfs_item, i), check_fit,
                       rows, error))
            return false;
    }
    for (guint i = 0; i < listing->names->len; i++) {
        g_autoptr(qfs_entry) entry =
            qfs_tree_lookup(tree, directory, listing->names->pdata[i], NULL);
        g_autoptr(GError) failure = NULL;

        if (entry && entry->kind == QFS_ENTRY_DIRECTORY &&
            !add_directory(tree, entry, rows, &failure))
            qfs_log("%s", failure->message);
    }
    return true;
}

static void print_remarks(const cJSON *rows, const char *key)
{
    for (const cJSON *row = rows->child; row; row = row->next) {
        const char *remark = qfs_json_string(qfs_json_get(row, key));
        g_autofree char *shown = remark ? qfs_text_printable(remark) : NULL;

        if (shown)
            printf("%s: %s\n", key, shown);
    }
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(qfs_tree) tree =
        qfs_tree_open(arguments->operands[0], (struct qfs_tree_options){arguments->model}, error);
    g_autoptr(qfs_entry) root = tree ? qfs_tree_root(tree, error) : NULL;
    g_autoptr(cJSON) rows = cJSON_CreateArray();

    if (!root || !add_directory(tree, root, rows, error))
        return false;
    if (arguments->json) {
        qfs_report_json(rows);
    } else if (!rows->child) {
        printf("no models: no .safetensors, .sft or .gguf file here needs a view\n");
    } else {
        qfs_report_table(
            rows, (const char *const[]){"model", "format", "stored_bytes", "view_bytes", NULL});
        print_remarks(rows, "note");
        print_remarks(rows, "error");
    }
    return true;
}

const struct qfs_command qfs_command_ls = {
    .name = "ls",
    .operands = "STORE",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "List a store's models, with their formats, sizes and errors",
    .details = "Reads no weights, and needs no mount. Broken models are listed, and do not "
               "make\nthe command fail.",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_JSON,
    .run = run,
};
