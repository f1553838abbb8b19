#include "fs/tree/holdings.h"

#include "codec/base/scope.h"

#include <string.h>
#include <sys/mman.h>

/*
 * In the ledger, each open inode has a CONTENT record: its version's id, or a file with its text.
 * Each such version has a VERSION record, which is written first and erased last, and a SOURCE
 * record for each of its files: the stat, and then the name.
 */
struct holding {
    struct qfs_version *version;
    unsigned inodes;
};

struct qfs_holdings {
    struct qfs_store *store;
    struct qfs_ledger *ledger;
    GHashTable *by_id;
    GHashTable *unclaimed; /* the set of inherited CONTENT records that no entry has taken */
};

static void holding_free(void *pointer)
{
    qfs_version_unref(((struct holding *)pointer)->version);
    g_free(pointer);
}

/* Takes over the reference. */
static struct holding *add_holding(struct qfs_holdings *holdings, struct qfs_version *version)
{
    struct holding *holding = g_memdup2(&(struct holding){version}, sizeof *holding);

    g_hash_table_insert(holdings->by_id, &version->id, holding);
    return holding;
}

static struct qfs_ledger_key source_key(const struct qfs_version *version, guint index)
{
    return (struct qfs_ledger_key){QFS_LEDGER_SOURCE, version->id, index};
}

static void keep_version(const struct qfs_ledger *ledger, const struct qfs_version *version)
{
    g_autoptr(GBytes) record = qfs_version_record(version);

    qfs_ledger_put(ledger, (struct qfs_ledger_key){QFS_LEDGER_VERSION, version->id},
                   g_bytes_get_data(record, NULL), g_bytes_get_size(record), -1);
    for (guint i = 0; i < version->sources->files->len; i++) {
        const struct qfs_source *source = version->sources->files->pdata[i];
        g_autoptr(GByteArray) bytes = g_byte_array_new();

        g_byte_array_append(bytes, (const void *)&source->stat, sizeof source->stat);
        g_byte_array_append(bytes, (const void *)source->name, (guint)strlen(source->name) + 1);
        qfs_ledger_put(ledger, source_key(version, i), bytes->data, bytes->len, source->fd);
    }
}

/* From the last source on, so that those left by a death are still found by counting from 0. */
static void erase_version(const struct qfs_ledger *ledger, const struct qfs_version *version)
{
    for (guint i = version->sources->files->len; i-- > 0;)
        qfs_ledger_erase(ledger, source_key(version, i));
    qfs_ledger_erase(ledger, (struct qfs_ledger_key){QFS_LEDGER_VERSION, version->id});
}

static struct qfs_version *inherit_version(const struct qfs_ledger *ledger, GBytes *record,
                                           const struct qfs_store *store)
{
    struct qfs_version *version =
        qfs_version_from_record(record, &store->root, store->options.model);

    for (struct qfs_ledger_record *source;
         (source = qfs_ledger_find(ledger, source_key(version, version->sources->files->len)));) {
        const struct stat *stat = g_bytes_get_data(source->bytes, NULL);

        qfs_sources_add(version->sources, (const char *)(stat + 1), stat, g_steal_fd(&source->fd));
    }
    return version;
}

struct qfs_holdings *qfs_holdings_new(struct qfs_store *store, struct qfs_ledger *ledger)
{
    struct qfs_holdings *holdings = g_new(struct qfs_holdings, 1);
    g_autoptr(GList) records = g_hash_table_get_keys(ledger->records);

    *holdings = (struct qfs_holdings){
        store, ledger, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, holding_free),
        g_hash_table_new(NULL, NULL)};
    for (const GList *item = records; item; item = item->next) {
        struct qfs_ledger_record *record = item->data;

        if (record->key.table == QFS_LEDGER_VERSION)
            add_holding(holdings, inherit_version(ledger, record->bytes, store));
        if (record->key.table == QFS_LEDGER_CONTENT)
            g_hash_table_add(holdings->unclaimed, record);
    }
    return holdings;
}

void qfs_holdings_free(struct qfs_holdings *holdings)
{
    g_hash_table_unref(holdings->unclaimed);
    g_hash_table_unref(holdings->by_id);
    g_free(holdings);
}

static struct qfs_ledger_key content_key(const struct qfs_entry *entry)
{
    return (struct qfs_ledger_key){QFS_LEDGER_CONTENT, entry->stat.st_ino};
}

bool qfs_holdings_restore(struct qfs_holdings *holdings, struct qfs_entry *entry, unsigned handles)
{
    struct qfs_ledger_record *record = qfs_ledger_find(holdings->ledger, content_key(entry));

    if (!record)
        return false;
    if (!qfs_entry_holds_files(entry)) {
        const struct qfs_source copy = {entry->path, .fd = record->fd};

        entry->text = qfs_source_read_text(&copy, (size_t)entry->stat.st_size, 0, NULL);
        return entry->text && g_hash_table_remove(holdings->unclaimed, record);
    }

    struct holding *holding =
        g_hash_table_lookup(holdings->by_id, g_bytes_get_data(record->bytes, NULL));

    if (!holding)
        return false;
    holding->inodes++;
    holding->version->users += handles;
    entry->version = qfs_version_ref(holding->version);
    qfs_catalog_adopt(holdings->store->catalog, entry->version);
    return g_hash_table_remove(holdings->unclaimed, record);
}

static gboolean erase_record(void *record, void *unused, void *ledger)
{
    qfs_ledger_erase(ledger, ((const struct qfs_ledger_record *)record)->key);
    return true;
}

static gboolean erase_if_unused(void *id, void *pointer, void *ledger)
{
    const struct holding *holding = pointer;

    if (holding->inodes == 0)
        erase_version(ledger, holding->version);
    return holding->inodes == 0;
}

void qfs_holdings_settle(struct qfs_holdings *holdings)
{
    g_hash_table_foreach_remove(holdings->unclaimed, erase_record, holdings->ledger);
    g_hash_table_foreach_remove(holdings->by_id, erase_if_unused, holdings->ledger);
}

static bool add_text(const struct qfs_holdings *holdings, const struct qfs_entry *entry,
                     GError **error)
{
    qfs_autoclose int copy = memfd_create("qfs-text", MFD_CLOEXEC);

    if (copy < 0 || write(copy, entry->text, (size_t)entry->stat.st_size) != entry->stat.st_size)
        return qfs_fail_errno(error, "%s: cannot keep a copy of it", entry->path);
    qfs_ledger_put(holdings->ledger, content_key(entry), NULL, 0, copy);
    return true;
}

bool qfs_holdings_add(struct qfs_holdings *holdings, const struct qfs_entry *entry, GError **error)
{
    if (!qfs_entry_holds_files(entry))
        return add_text(holdings, entry, error);

    struct qfs_version *version = entry->version;
    struct holding *holding = g_hash_table_lookup(holdings->by_id, &version->id);

    if (!holding) {
        holding = add_holding(holdings, qfs_version_ref(version));
        keep_version(holdings->ledger, version);
    }
    holding->inodes++;
    qfs_ledger_put(holdings->ledger, content_key(entry), &version->id, sizeof version->id, -1);
    return true;
}

void qfs_holdings_remove(struct qfs_holdings *holdings, const struct qfs_entry *entry)
{
    struct holding *holding = qfs_entry_holds_files(entry)
                                  ? g_hash_table_lookup(holdings->by_id, &entry->version->id)
                                  : NULL;

    qfs_ledger_erase(holdings->ledger, content_key(entry));
    if (holding && --holding->inodes == 0) {
        erase_version(holdings->ledger, entry->version);
        g_hash_table_remove(holdings->by_id, &entry->version->id);
    }
}
