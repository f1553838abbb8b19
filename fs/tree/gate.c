#include "fs/tree/gate.h"

#include "codec/base/mount_facts.h"
#include "codec/base/scope.h"
#include "fs/output/log.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    NOBODY = 65534,
    FUSE_MAGIC = 0x65735546,
    /* A device's number passes to another filesystem after an unmount. */
    VERDICT_LIFE_US = G_USEC_PER_SEC / 2,
    VERDICTS_MAX = 16,
};

/* The first row whose two patterns match decides. Options have a comma before and after each. */
static const struct {
    const char *type, *options;
    bool is_guarded;
} rules[] = {
    {"fuse*", "*,allow_other,*", false},
    {"fuse*", "*", true},
    {"nfs*", "*,sec=*krb5*", true},
    {"cifs", "*,multiuser,*", true},
    {"smb3", "*,multiuser,*", true},
    {"9p", "*,access=[0-9]*", true},
    {"afs", "*", true},
};

static struct verdict {
    dev_t device;
    gint64 at;
    bool is_guarded;
} verdicts[VERDICTS_MAX];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* `facts` are a mount's type, source and options, as the end of its line in mountinfo has them. */
static bool is_guarded_by_rule(const char *facts)
{
    g_autofree char *type = g_strndup(facts, strcspn(facts, " "));
    g_autofree char *options = g_strconcat(",", strrchr(facts, ' ') + 1, ",", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (fnmatch(rules[i].type, type, 0) == 0 && fnmatch(rules[i].options, options, 0) == 0)
            return rules[i].is_guarded;
    }
    return false;
}

/* allow_root shows as allow_other, and the daemon then refuses others. Only root can try that. */
static bool refuses_strangers(int fd)
{
    struct statx unused;
    uid_t own = (uid_t)setfsuid(NOBODY);
    bool is_refused =
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MODE, &unused) != 0 &&
        errno == EACCES;

    setfsuid(own);
    return is_refused;
}

static bool is_fuse(int fd)
{
    struct statfs facts;

    return fstatfs(fd, &facts) != 0 || facts.f_type == FUSE_MAGIC;
}

static bool judge(int fd, dev_t device)
{
    g_autofree char *facts = qfs_mount_facts_of(device);

    if (!facts)
        return is_fuse(fd);
    return is_guarded_by_rule(facts) || (g_str_has_prefix(facts, "fuse") && refuses_strangers(fd));
}

static struct verdict recall(dev_t device)
{
    QFS_LOCK_SCOPE(&lock);

    return verdicts[device % VERDICTS_MAX];
}

bool qfs_gate_is_guarded(int fd, dev_t device)
{
    static atomic_flag is_logged = ATOMIC_FLAG_INIT;
    struct verdict verdict = recall(device);
    gint64 now = g_get_monotonic_time();

    if (verdict.device == device && now - verdict.at < VERDICT_LIFE_US)
        return verdict.is_guarded;
    verdict = (struct verdict){device, now, judge(fd, device)};
    if (verdict.is_guarded && !atomic_flag_test_and_set(&is_logged))
        qfs_log("the store has a filesystem that does not admit every user, so only the mounting "
                "user may read what is on it; if it is FUSE, mount it with allow_other");

    QFS_LOCK_SCOPE(&lock);

    verdicts[device % VERDICTS_MAX] = verdict;
    return verdict.is_guarded;
}
