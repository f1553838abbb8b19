#include "fs/cli/fstab.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* These say when and by whom to mount, which is settled by now. */
static const char *const settled[] = {"defaults", "auto",      "noauto", "user",  "users",
                                      "nouser",   "user=*",    "owner",  "group", "nofail",
                                      "_netdev",  "comment=*", "[xX]-*", "rw"};

/* Options of `qfs mount`. As is usual in fstab, they may be spelled with underscores. */
static const char *const own[] = {"cache[-_]size=*", "pin=*",     "no[-_]pin",    "link[-_]root=*",
                                  "device=*",        "threads=*", "raw[-_]names", "allow[-_]other",
                                  "replace",         "dtype=*"};

static bool matches(const char *const *patterns, size_t count, const char *option)
{
    while (count > 0 && fnmatch(patterns[count - 1], option, 0) != 0)
        count--;
    return count > 0;
}

static void add_options(GPtrArray *words, const char *list)
{
    g_auto(GStrv) options = g_strsplit(list, ",", 0);

    for (char **option = options; *option; option++) {
        if (matches(own, G_N_ELEMENTS(own), *option)) {
            for (char *letter = *option; *letter && *letter != '='; letter++)
                *letter = (char)(*letter == '_' ? '-' : *letter);
            g_ptr_array_add(words, g_strconcat("--", *option, NULL));
        } else if (**option && !matches(settled, G_N_ELEMENTS(settled), *option)) {
            g_ptr_array_add(words, g_strconcat("--options=", *option, NULL));
        }
    }
}

enum qfs_exit qfs_fstab_main(int argc, char **argv)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    bool is_fake = false;

    g_ptr_array_add(words, g_strdup(qfs_command_mount.name));
    for (int flag; (flag = getopt(argc, argv, "sfnvo:t:")) != -1;) {
        if (flag == '?')
            return QFS_EXIT_USAGE;
        if (flag == 'o')
            add_options(words, optarg);
        is_fake |= flag == 'f';
    }
    while (optind < argc)
        g_ptr_array_add(words, g_strdup(argv[optind++]));

    /* Parsing rearranges the list that it is given. */
    g_autofree char **list = g_new0(char *, words->len + 1);

    memcpy(list, words->pdata, words->len * sizeof *list);
    return is_fake ? QFS_EXIT_DONE : qfs_command_main(&qfs_command_mount, (int)words->len, list);
}
