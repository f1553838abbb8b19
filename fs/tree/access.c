#include "fs/tree/access.h"

#include "codec/base/scope.h"
#include "fs/tree/acl.h"
#include "fs/tree/gate.h"

#include <fcntl.h>

/* Who may read (4) and pass or run (1). */
struct rule {
    uid_t uid;
    gid_t gid;
    mode_t owner, group, other;
};

enum {
    ALL = 5,
    PASSED_MAX = 16,
};

/*
 * Those who have any of `bits` in the mode may do everything; with no `bits`, the mode says what.
 */
static struct rule rule_of(const struct stat *stat, mode_t bits)
{
    mode_t classes[3];

    for (int i = 0; i < 3; i++) {
        mode_t own = stat->st_mode >> 3 * i;

        classes[i] = bits ? (own & bits ? ALL : 0) : own & ALL;
    }
    return (struct rule){stat->st_uid, stat->st_gid, classes[2], classes[1], classes[0]};
}

static bool needs_its_group(const struct rule *rule)
{
    return rule->group != rule->other;
}

static bool needs_its_owner(const struct rule *rule)
{
    return needs_its_group(rule) || rule->owner != rule->group;
}

/* These two make a rule that allows no more, and would be as true with any other group or owner. */
static void drop_group(struct rule *rule)
{
    rule->group = rule->other = rule->group & rule->other;
}

static void hand_to_mounter(struct rule *rule)
{
    *rule = (struct rule){getuid(), rule->gid, ALL, rule->group & rule->owner,
                          rule->other & rule->owner};
}

static void intersect(struct rule *a, struct rule b)
{
    if (!needs_its_owner(a)) {
        a->uid = needs_its_owner(&b) ? b.uid : a->uid;
    } else if (needs_its_owner(&b) && a->uid != b.uid) {
        hand_to_mounter(a);
        hand_to_mounter(&b);
    }
    if (!needs_its_group(a)) {
        a->gid = needs_its_group(&b) ? b.gid : a->gid;
    } else if (needs_its_group(&b) && a->gid != b.gid) {
        drop_group(a);
        drop_group(&b);
    }
    *a = (struct rule){a->uid, a->gid, a->owner & b.owner, a->group & b.group, a->other & b.other};
}

static struct rule mounter_only(void)
{
    return (struct rule){getuid(), getgid(), ALL};
}

static bool mode_tells_all(int fd, const struct stat *stat)
{
    return !qfs_acl_exceeds_mode(fd) && !qfs_gate_is_guarded(fd, stat->st_dev);
}

static struct rule rule_of_way(const struct stat *way)
{
    return way->st_mode ? rule_of(way, S_IXOTH) : (struct rule){0, 0, ALL, ALL, ALL};
}

static void give_rule(struct stat *stat, struct rule rule, mode_t most)
{
    stat->st_uid = rule.uid;
    stat->st_gid = rule.gid;
    stat->st_mode = most & (S_IFMT | rule.owner << 6 | rule.group << 3 | rule.other);
}

struct narrowing {
    struct rule rule, way;
    struct stat
        passed[PASSED_MAX]; /* folders that have been counted: a model's parts share theirs */
    unsigned passed_count;
};

static void pass_through(void *context, int folder, const struct stat *stat)
{
    struct narrowing *narrowing = context;

    for (unsigned i = 0; i < narrowing->passed_count; i++) {
        if (qfs_access_same_folder(&narrowing->passed[i], stat))
            return;
    }
    if (narrowing->passed_count < PASSED_MAX)
        narrowing->passed[narrowing->passed_count++] = *stat;

    struct rule own = mode_tells_all(folder, stat) ? rule_of(stat, S_IXOTH) : mounter_only();

    intersect(&narrowing->rule, own);
    intersect(&narrowing->way, own);
}

/* A remote store is made to ask its server, or it may give a mode that is a minute old. */
static bool update_access(int fd, struct stat *stat)
{
    struct statx now;

    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MODE | STATX_UID | STATX_GID,
              &now) != 0)
        return false;
    stat->st_mode = now.stx_mode;
    stat->st_uid = now.stx_uid;
    stat->st_gid = now.stx_gid;
    return true;
}

static bool narrow_to(struct narrowing *narrowing, const struct qfs_root *root,
                      const struct qfs_source *source, enum qfs_access_witness witness)
{
    struct stat now;
    qfs_autoclose int fd = qfs_root_find(root, source->path, &now,
                                         &(struct qfs_walk_visitor){pass_through, narrowing});
    bool is_opening = witness != QFS_WITNESS_NONE;
    int judged = fd >= 0 && is_opening && !update_access(fd, &now) ? -1 : fd;

    if (fd >= 0 && witness != QFS_WITNESS_SUCCESSOR &&
        (now.st_dev != source->stat.st_dev || now.st_ino != source->stat.st_ino))
        judged =
            witness == QFS_WITNESS_DESCRIPTOR && fstat(source->fd, &now) == 0 && now.st_nlink == 0
                ? source->fd
                : -1;
    if (judged < 0 || !mode_tells_all(judged, &now))
        intersect(&narrowing->rule, mounter_only());
    else
        intersect(&narrowing->rule, rule_of(&now, S_ISDIR(now.st_mode) ? 0 : S_IROTH));
    /* The folders that were passed then are not known to be those that led to the source. */
    if (judged < 0)
        intersect(&narrowing->way, mounter_only());
    return judged >= 0;
}

void qfs_access_narrow(struct qfs_attributes *shown, const struct qfs_root *root,
                       const struct qfs_source *const *sources, size_t count,
                       enum qfs_access_witness witness)
{
    struct narrowing narrowing = {rule_of(&shown->stat, 0), rule_of_way(&shown->way)};
    mode_t mode = shown->stat.st_mode;

    for (size_t i = 0; i < count; i++)
        shown->is_outdated |=
            sources[i]->stat.st_mode && !narrow_to(&narrowing, root, sources[i], witness);
    /* A file that nobody may run does not come to look like a program. */
    give_rule(&shown->stat, narrowing.rule, (mode & S_IFMT) | (mode & 0111 ? 0555 : 0444));
    give_rule(&shown->way, narrowing.way, S_IFDIR | 0111);
}

bool qfs_access_leads_on(const struct stat *folder, const struct stat *way)
{
    struct rule own = rule_of(folder, S_IXOTH);
    struct rule both = own;

    intersect(&both, rule_of_way(way));
    /* The group is another only where it makes no difference. */
    return both.uid == own.uid && both.owner == own.owner && both.group == own.group &&
           both.other == own.other;
}
