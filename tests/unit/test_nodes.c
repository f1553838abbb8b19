#include "fs/tree/nodes.h"
#include "tests/unit/ledgers.h"
#include "tests/unit/models.h"

#include <stdio.h>

struct mount {
    struct ledgers ledgers;
    struct qfs_secret secret;
    struct qfs_store *store;
    struct qfs_entry *root;
    struct qfs_nodes *nodes;
};

static void start_worker(struct mount *mount)
{
    ledgers_fork(&mount->ledgers);
    mount->store = qfs_store_open(".", (struct qfs_store_options){0}, NULL);
    mount->store->secret = mount->secret;
    mount->root = qfs_entry_of_root(mount->store, NULL);
    mount->nodes = qfs_nodes_new(mount->store, mount->root, &mount->ledgers.worker);
}

/* It closes nothing, as if it had been killed. */
static void end_worker(struct mount *mount)
{
    qfs_nodes_free(mount->nodes);
    qfs_entry_unref(mount->root);
    qfs_store_free(mount->store);
}

static void mount_model(struct mount *mount)
{
    *mount = (struct mount){ledgers_make()};
    write_model("m.sft", TENSORS({"w", "F16", {64}}));
    write_text("broken.sft", "");
    qfs_secret_init(&mount->secret);
    start_worker(mount);
}

static void unmount(struct mount *mount)
{
    end_worker(mount);
    ledgers_clear(&mount->ledgers);
}

static uint64_t look_up(struct mount *mount, const char *name)
{
    g_autoptr(qfs_entry) entry = qfs_tree_lookup(mount->store, mount->root, name, NULL, NULL);

    assert_non_null(entry);
    qfs_nodes_remember(mount->nodes, entry);
    return entry->stat.st_ino;
}

static bool open_node(struct mount *mount, uint64_t number, uint64_t handle)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_entry) known = qfs_nodes_get(mount->nodes, number, &error);
    g_autoptr(qfs_entry) entry = known ? qfs_nodes_open(mount->nodes, known, handle, &error) : NULL;

    assert_true(entry || error->code == ESTALE);
    return entry != NULL;
}

static void a_node_lasts_as_long_as_its_lookups(void **state)
{
    struct mount mount;

    mount_model(&mount);

    uint64_t number = look_up(&mount, "m.sft");

    assert_int_equal(look_up(&mount, "m.sft"), number);
    qfs_nodes_forget(mount.nodes, number, 1);
    assert_int_equal(ledgers_count(&mount.ledgers, QFS_LEDGER_NODE), 1);
    qfs_nodes_forget(mount.nodes, number, 1);
    assert_int_equal(ledgers_count(&mount.ledgers, QFS_LEDGER_NODE), 0);
    assert_false(open_node(&mount, number, 2));
    unmount(&mount);
}

static void only_a_closed_node_that_has_gone_is_pruned(void **state)
{
    struct mount mount;

    mount_model(&mount);

    uint64_t view = look_up(&mount, "m-bf16.safetensors");

    qfs_nodes_sweep(mount.nodes);
    qfs_nodes_sweep(mount.nodes);
    assert_false(qfs_nodes_prune(mount.nodes, view));
    assert_true(open_node(&mount, view, 2));
    assert_int_equal(remove("m.sft"), 0);
    assert_false(qfs_nodes_prune(mount.nodes, view));
    qfs_nodes_close(mount.nodes, view, 2, NULL);
    assert_false(open_node(&mount, view, 4));
    assert_true(qfs_nodes_prune(mount.nodes, view));
    unmount(&mount);
}

static void open_files_outlive_the_worker_and_their_names(void **state)
{
    struct mount mount;

    mount_model(&mount);

    uint64_t view = look_up(&mount, "m-bf16.safetensors");
    uint64_t text = look_up(&mount, "broken-bf16.error");

    assert_true(open_node(&mount, view, 2) && open_node(&mount, view, 4) &&
                open_node(&mount, text, 6));
    assert_int_equal(remove("m.sft") | remove("broken.sft"), 0);
    end_worker(&mount);
    start_worker(&mount);

    g_autoptr(qfs_entry) view_entry = qfs_nodes_get(mount.nodes, view, NULL);
    g_autoptr(qfs_entry) text_entry = qfs_nodes_get(mount.nodes, text, NULL);

    qfs_version_examine(view_entry->version, NULL);

    g_autoptr(GByteArray) bytes = read_view(qfs_entry_keyed_view(view_entry));

    assert_int_equal(bytes->len, view_entry->stat.st_size);
    assert_non_null(strstr(text_entry->text, "the file is empty"));
    qfs_nodes_close(mount.nodes, text, 6, NULL);
    qfs_nodes_close(mount.nodes, view, 2, NULL);
    assert_int_equal(ledgers_count(&mount.ledgers, QFS_LEDGER_VERSION), 1);
    qfs_nodes_close(mount.nodes, view, 4, NULL);
    for (enum qfs_ledger_table table = QFS_LEDGER_HANDLE; table <= QFS_LEDGER_SOURCE; table++)
        assert_int_equal(ledgers_count(&mount.ledgers, table), 0);
    unmount(&mount);
}

static void a_lookup_finds_the_version_that_was_inherited(void **state)
{
    struct mount mount;

    mount_model(&mount);

    uint64_t view = look_up(&mount, "m-bf16.safetensors");

    assert_true(open_node(&mount, view, 2));
    end_worker(&mount);
    start_worker(&mount);

    g_autoptr(qfs_entry) held = qfs_nodes_get(mount.nodes, view, NULL);
    g_autoptr(qfs_entry) found = qfs_tree_lookup(mount.store, mount.root, held->name, NULL, NULL);

    assert_ptr_equal(found->version, held->version);
    assert_int_equal(found->stat.st_ino, view);
    unmount(&mount);
}

static void files_whose_open_was_never_answered_are_let_go(void **state)
{
    struct mount mount;

    mount_model(&mount);

    uint64_t view = look_up(&mount, "m-bf16.safetensors");

    assert_true(open_node(&mount, view, 2 | QFS_HANDLE_OWN));
    assert_int_not_equal(ledgers_count(&mount.ledgers, QFS_LEDGER_SOURCE), 0);
    end_worker(&mount);
    start_worker(&mount);
    assert_int_equal(qfs_nodes_count_handles(mount.nodes, view), 0);
    for (enum qfs_ledger_table table = QFS_LEDGER_HANDLE; table <= QFS_LEDGER_SOURCE; table++)
        assert_int_equal(ledgers_count(&mount.ledgers, table), 0);
    unmount(&mount);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_node_lasts_as_long_as_its_lookups),
        scratch_test(only_a_closed_node_that_has_gone_is_pruned),
        scratch_test(open_files_outlive_the_worker_and_their_names),
        scratch_test(a_lookup_finds_the_version_that_was_inherited),
        scratch_test(files_whose_open_was_never_answered_are_let_go),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
