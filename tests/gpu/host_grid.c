#include "tests/gpu/host_grid.h"

#include "codec/kernel/isa/soft_half.h"

static _Thread_local uint32_t current_thread;

INLINE uint32_t block_thread(void)
{
    return current_thread;
}

#include "gpu/steps.h"
#include "gpu/thread.h"

#define ROW_FUNCTION(name, ...)                                                              \
    static void row_##name(uint8_t *buffer, uint32_t index, const struct qfs_launch *launch) \
    {                                                                                        \
        for (uint32_t left = launch->row_blocks * QFS_BLOCK_THREADS; left > 0; left--) {     \
            current_thread = (left - 1) % QFS_BLOCK_THREADS;                                 \
            thread_##name(buffer, buffer, entry_at(buffer, launch->table_line, index),       \
                          (left - 1) / QFS_BLOCK_THREADS, launch->output == QFS_OUTPUT_F32); \
        }                                                                                    \
    }

#define ROW_POINTER(name, ...) row_##name,

QFS_KERNEL_LIST(ROW_FUNCTION)

void host_grid_launch(uint8_t *buffer, const struct qfs_launch *launch)
{
    static void (*const rows[])(uint8_t *, uint32_t, const struct qfs_launch *) = {
        QFS_KERNEL_LIST(ROW_POINTER)
    };

    for (uint32_t left = launch->rows; left > 0; left--)
        rows[launch->kernel](buffer, launch->first_entry + left - 1, launch);
}

void host_grid_step(uint8_t *buffer, const struct qfs_step *step)
{
    for (uint32_t left = qfs_step_threads(step); left > 0; left--)
        thread_step(buffer, step, left - 1);
}
