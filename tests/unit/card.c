#include "tests/unit/card.h"

#include "fs/read/whole_view.h"
#include "gpu/setup.h"

struct qfs_engine *card_engine(enum qfs_device device, int64_t cost_ms)
{
    struct qfs_engine *engine = cpu_engine(1 << 20);

    double_reset();
    the_double.uses_cpu_kernels = true;
    engine->device = device;
    engine->gpu =
        qfs_gpu_new_with(&(struct qfs_gpu_options){QFS_GPU_ANY, engine->cpu},
                         &(struct qfs_gpu_setup){&double_backend, INT32_MAX, INT32_MAX, cost_ms});
    assert_true(device != QFS_DEVICE_CUDA || qfs_gpu_require(engine->gpu));
    return engine;
}

static bool count(void *total, struct qfs_range share, const char *bytes, GError **error)
{
    *(_Atomic uint64_t *)total += share.size;
    return true;
}

void assert_decodes_whole(struct qfs_engine *engine, const struct qfs_keyed_view *keyed,
                          const GByteArray *expected)
{
    g_autoptr(GByteArray) own = expected ? NULL : read_view(keyed);
    g_autofree char *memory = g_malloc(keyed->view->size);
    _Atomic uint64_t total = 0;

    assert_true(qfs_whole_view_decode(
        &(struct qfs_whole_view){engine, keyed->view, 1 << 20, memory, count, &total}, NULL));
    assert_int_equal(total, keyed->view->size);
    assert_int_equal(memcmp(memory, (expected ? expected : own)->data, total), 0);
}
