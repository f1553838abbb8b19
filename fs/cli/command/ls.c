#include "codec/base/text.h"
#include "fs/catalog/folder_scan.h"
#include "fs/catalog/ollama_names.h"
#include "fs/catalog/ollama_tag.h"
#include "fs/cli/command.h"
#include "fs/output/log.h"
#include "fs/output/report.h"
#include "fs/tree/tree.h"

#include <stdio.h>

static gboolean check;

/* Returns the path of a name that the mount adds, or NULL with a note if a real file has it. */
static char *path_if_free(const struct qfs_snapshot *snapshot, const char *label,
                          const char *suffix, GString *note)
{
    g_autofree char *name = g_strconcat(label, suffix, NULL);
    g_autofree char *path = qfs_path_join(snapshot->folder, name);

    if (!qfs_snapshot_has(snapshot, name))
        return g_steal_pointer(&path);
    g_string_append_printf(note, "%s%s is hidden by a real file of that name; rename either",
                           note->len ? "; " : "", path);
    return NULL;
}

struct row {
    const char *model, *view, *folder;
    const struct qfs_summary *summary;
    const char *problem; /* unless NULL, the three above do not count */
    const char *note;
};

static void add_row(cJSON *rows, struct row facts)
{
    cJSON *row = qfs_report_row(rows);

    qfs_json_add_text(row, "model", facts.model);
    qfs_json_add_text(row, "view", facts.problem ? NULL : facts.view);
    qfs_json_add_text(row, "folder", facts.problem ? NULL : facts.folder);
    qfs_json_add_text(row, "format", facts.problem ? "error" : facts.summary->format);
    if (!facts.problem) {
        qfs_json_add_count(row, "tensors", facts.summary->tensor_count);
        qfs_json_add_count(row, "stored_bytes", facts.summary->stored_size);
        qfs_json_add_count(row, "view_bytes", qfs_summary_view(facts.summary, 0)->size);
    }
    qfs_json_add_text(row, "error", facts.problem);
    qfs_json_add_text(row, "note", facts.note);
}

static void add_model(struct qfs_store *store, const struct qfs_snapshot *snapshot,
                      const struct qfs_found_model *model, bool check_fit, cJSON *rows)
{
    struct qfs_version *version = model->version;
    const struct qfs_summary *summary = &version->summary;
    g_autofree char *source = qfs_path_join(snapshot->folder, version->file);
    g_autoptr(GString) note = g_string_new(NULL);
    g_autofree char *file =
        path_if_free(snapshot, model->label,
                     version->problem ? store->suffixes.error : store->suffixes.view, note);
    g_autofree char *folder =
        version->problem ? NULL
                         : path_if_free(snapshot, model->label, store->suffixes.folder, note);
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_document_set) documents =
        folder && check_fit ? qfs_catalog_documents(store->catalog, version, snapshot, &failure)
                            : NULL;
    const char *notes = failure ? failure->message : documents ? documents->notes : summary->notes;

    if (notes)
        g_string_append_printf(note, "%s%s: %s", note->len ? "; " : "", source, notes);
    add_row(rows, (struct row){source, file, folder, summary, version->problem,
                               note->len ? note->str : NULL});
}

/* A tag in Ollama's store goes by the name that a mount gives it. */
static bool add_tag(struct qfs_store *store, const char *top, const struct qfs_ollama_name *name,
                    cJSON *rows, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_tag) tag =
        qfs_tag_read(store->catalog, &store->root, top, name->manifest, &failure);

    if (!tag)
        return failure->code == ENOENT || qfs_fail_as(error, failure->code, "%s", failure->message);

    const struct qfs_summary *summary = tag->problem ? NULL : &tag->weights.version->summary;
    g_autofree char *stem = qfs_path_join(top, name->shown);
    g_autofree char *shown =
        g_strconcat(stem, tag->problem ? store->suffixes.error : store->suffixes.folder, NULL);
    g_autofree char *view = g_strconcat(stem, store->suffixes.view, NULL);
    g_autofree char *note =
        !tag->problem && summary->notes ? g_strconcat(shown, ": ", summary->notes, NULL) : NULL;

    add_row(rows, (struct row){shown, view, shown, summary, tag->problem, note});
    return true;
}

/* Whether they fit shows only when a model's documents are made, which can take half a second. */
static bool has_side_files(const struct qfs_snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->names->len; i++) {
        g_autofree char *stem = qfs_text_strip_suffix(
            snapshot->names->pdata[i], (const char *const[]){".json", ".jinja", ".model", NULL});

        if (stem)
            return true;
    }
    return false;
}

static bool add_directory(struct qfs_store *store, struct qfs_entry *directory, cJSON *rows,
                          GError **error)
{
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(store->catalog, directory->path, error);
    g_autoptr(GArray) models = snapshot
                                   ? qfs_folder_scan(store->catalog, snapshot, NULL,
                                                     QFS_CHECK_ALL_FILES, &(bool){false}, error)
                                   : NULL;

    if (!models)
        return false;

    bool check_fit = has_side_files(snapshot);
    g_autoptr(GArray) tags = qfs_ollama_names(store->catalog, &store->root, snapshot);

    for (guint i = 0; i < tags->len; i++) {
        if (!add_tag(store, snapshot->folder, &g_array_index(tags, struct qfs_ollama_name, i), rows,
                     error))
            return false;
    }
    for (guint i = 0; i < models->len; i++)
        add_model(store, snapshot, &g_array_index(models, struct qfs_found_model, i), check_fit,
                  rows);
    for (guint i = 0; i < snapshot->names->len; i++) {
        g_autoptr(qfs_entry) entry =
            qfs_tree_lookup(store, directory, snapshot->names->pdata[i], NULL, NULL);
        g_autoptr(GError) failure = NULL;

        if (!entry || entry->kind != QFS_ENTRY_DIRECTORY ||
            add_directory(store, entry, rows, &failure))
            continue;
        /* A check cannot pass over a fault, but it can over another's folder, such as lost+found.
         */
        if (check && qfs_error_is_transient(failure->code))
            return qfs_fail_as(error, failure->code, "%s", failure->message);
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

static bool check_none_broken(const cJSON *rows, GError **error)
{
    g_autoptr(GString) broken = g_string_new(NULL);
    int count = 0;

    for (const cJSON *row = rows->child; row; row = row->next) {
        if (qfs_json_string(qfs_json_get(row, "error")))
            g_string_append_printf(broken, "%s%s", count++ ? ", " : "",
                                   qfs_json_string(qfs_json_get(row, "model")));
    }
    /* The verdict comes last, also where both streams go to one log. */
    if (count > 0)
        (void)fflush(stdout);
    return count == 0 || qfs_fail(error, "%d of %d models %s broken: %s", count,
                                  cJSON_GetArraySize(rows), count == 1 ? "is" : "are", broken->str);
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(qfs_store) store =
        qfs_store_open(arguments->operands[0], (struct qfs_store_options){arguments->model}, error);
    g_autoptr(qfs_entry) root = store ? qfs_entry_of_root(store, error) : NULL;
    g_autoptr(cJSON) rows = cJSON_CreateArray();

    if (!root || !add_directory(store, root, rows, error))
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
    return !check || check_none_broken(rows, error);
}

static const GOptionEntry options[] = {
    {"check", 0, 0, G_OPTION_ARG_NONE, &check, "Fail if any model is broken"},
    {0},
};

const struct qfs_command qfs_command_ls = {
    .name = "ls",
    .operands = "STORE",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "List a store's models, with their formats, sizes and errors",
    .details = "Reads no weights, and needs no mount. Broken models are listed, and make the "
               "command\nfail only with --check.",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_JSON,
    .options = options,
    .run = run,
};
