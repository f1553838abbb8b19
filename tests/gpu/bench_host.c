/*
 * The processor time that a fill costs on the CPU, and over a card that takes no time. The pages
 * have been allocated before. Usage: bench_gpu_host MODEL...
 */
#include "fs/catalog/opened.h"
#include "fs/read/whole_view.h"
#include "gpu/setup.h"
#include "tests/gpu/double.h"
#include "tests/gpu/support.h"

#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

enum {
    ROUNDS = 5,
    SHARE = 16 << 20,
};

static bool ignore(void *context, struct qfs_range share, const char *bytes, GError **error)
{
    return true;
}

static double seconds_of_fill(struct qfs_engine *engine, const struct qfs_view *view, char *memory)
{
    clock_t start = clock();

    EXPECT(
        qfs_whole_view_decode(&(struct qfs_whole_view){engine, view, SHARE, memory, ignore}, NULL));
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

static void time_model(const char *path)
{
    struct qfs_engine_options options = {qfs_cpu_select(NULL), QFS_DEVICE_CPU, .threads = 2};
    g_autoptr(qfs_opened) opened = qfs_opened_new(path, (struct qfs_model_options){0}, NULL);
    g_autoptr(qfs_engine) cpu = qfs_engine_new(&options, NULL);
    g_autoptr(qfs_engine) card = qfs_engine_new(&options, NULL);

    EXPECT(opened && cpu && card);

    const struct qfs_view *view = opened->keyed->view;
    char *memory =
        mmap(NULL, view->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double gibibytes = (double)view->size / (1 << 30);
    double best[2] = {G_MAXDOUBLE, G_MAXDOUBLE};

    EXPECT(memory != MAP_FAILED);
    madvise(memory, view->size, MADV_HUGEPAGE);
    double_reset();
    card->device = QFS_DEVICE_CUDA;
    card->gpu = qfs_gpu_new_with(&(struct qfs_gpu_options){QFS_GPU_ANY, card->cpu},
                                 &(struct qfs_gpu_setup){&double_backend, INT32_MAX});
    /* Kernels are checked at their first use, so the card must work for one fill. */
    the_double.uses_cpu_kernels = true;
    EXPECT(qfs_gpu_require(card->gpu));
    seconds_of_fill(card, view, memory);
    the_double.takes_no_time = true;
    for (int i = 0; i < 2 * ROUNDS; i++) {
        double seconds = seconds_of_fill(i % 2 ? card : cpu, view, memory);

        best[i % 2] = MIN(best[i % 2], seconds / gibibytes);
    }
    EXPECT(qfs_gpu_status(card->gpu).index == 0);
    printf("%8.3f%10.3f%8.2f  %s\n", best[0], best[1], best[1] / best[0], path);
    munmap(memory, view->size);
}

int main(int argc, char **argv)
{
    printf("Processor seconds for each GiB\n%8s%10s%8s\n", qfs_cpu_select(NULL)->name, "stand-in",
           "ratio");
    for (int i = 1; i < argc; i++)
        time_model(argv[i]);
    return 0;
}
