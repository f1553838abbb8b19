#include "codec/model/tokenizer/write/steps.h"

#include <string.h>

static const char *text_of(const cJSON *step, const char *key)
{
    const char *text = qfs_json_string(qfs_json_get(step, key));

    return text ? text : "";
}

static bool says(const cJSON *step, const char *key, const char *value)
{
    return g_str_equal(text_of(step, key), value);
}

static bool flag_of(const cJSON *step, const char *key, bool fallback)
{
    return qfs_json_flag(qfs_json_get(step, key), fallback);
}

void qfs_steps_add_split(struct qfs_steps *steps, const char *pattern)
{
    steps->taken |= QFS_STEP_PATTERNS;
    g_ptr_array_add(steps->splits, g_strdup(pattern));
}

void qfs_steps_set_map(struct qfs_steps *steps, GBytes *map)
{
    if (g_bytes_get_size(map) == 0) {
        g_bytes_unref(map);
        return;
    }
    g_bytes_unref(steps->map);
    steps->map = map;
    steps->taken |= QFS_STEP_MAP;
}

/* Each of these is false if llama.cpp has nothing like the step, with the options that it has. */

static bool read_bert_normalizer(struct qfs_steps *steps, const cJSON *step)
{
    bool lowercases = flag_of(step, "lowercase", true);

    steps->taken |= (lowercases ? QFS_STEP_LOWER_CASE : 0) |
                    (flag_of(step, "strip_accents", lowercases) ? QFS_STEP_STRIP_ACCENTS : 0);
    return flag_of(step, "clean_text", true) && flag_of(step, "handle_chinese_chars", true);
}

static bool read_map(struct qfs_steps *steps, const cJSON *step)
{
    size_t size;
    void *map = g_base64_decode(text_of(step, "precompiled_charsmap"), &size);
    bool is_first = !steps->map;

    qfs_steps_set_map(steps, g_bytes_new_take(map, size));
    return is_first;
}

static bool read_replace(struct qfs_steps *steps, const cJSON *step)
{
    static const struct {
        const char *kind, *from, *to;
        enum qfs_text_step step;
    } known[] = {
        {"String", " ", QFS_SPACE_MARK, QFS_STEP_MARK_SPACES},
        {"Regex", " {2,}", " ", QFS_STEP_COLLAPSE_SPACES},
        {"Regex", " {2,}", QFS_SPACE_MARK, QFS_STEP_COLLAPSE_SPACES},
        {"Regex", "\\A | \\z", "", QFS_STEP_TRIM},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (says(qfs_json_get(step, "pattern"), known[i].kind, known[i].from) &&
            says(step, "content", known[i].to)) {
            steps->taken |= known[i].step;
            return true;
        }
    }
    return false;
}

static bool read_prepend(struct qfs_steps *steps, const cJSON *step)
{
    bool is_first = steps->prefix == QFS_PREFIX_NEVER;

    steps->prefix = QFS_PREFIX_EXTRA;
    return is_first && says(step, "prepend", QFS_SPACE_MARK);
}

static bool read_metaspace(struct qfs_steps *steps, const cJSON *step)
{
    if (steps->prefix == QFS_PREFIX_NEVER && flag_of(step, "add_prefix_space", true) &&
        !says(step, "prepend_scheme", "never"))
        steps->prefix =
            says(step, "prepend_scheme", "first") ? QFS_PREFIX_FIRST : QFS_PREFIX_ALWAYS;
    if (flag_of(step, "split", true))
        steps->taken |= QFS_STEP_CUT_AT_MARKS;
    return says(step, "replacement", QFS_SPACE_MARK);
}

static bool read_byte_level(struct qfs_steps *steps, const cJSON *step)
{
    if (flag_of(step, "use_regex", true))
        qfs_steps_add_split(steps, qfs_dialect_named("gpt-2")->splits[0]);
    return !flag_of(step, "add_prefix_space", true);
}

static bool read_digits(struct qfs_steps *steps, const cJSON *step)
{
    qfs_steps_add_split(steps, flag_of(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+");
    return true;
}

/* To the tokenizers library, all the signs of ASCII are punctuation. */
static bool read_punctuation(struct qfs_steps *steps, const cJSON *step)
{
    qfs_steps_add_split(steps, "[\\p{P}$+<=>^`|~]+");
    return says(step, "behavior", "Contiguous");
}

static bool read_split(struct qfs_steps *steps, const cJSON *step)
{
    const cJSON *pattern = qfs_json_get(step, "pattern");
    const char *regex = text_of(pattern, "Regex");
    bool inverts = flag_of(step, "invert", false);

    /* Gemma cuts at spaces, when none are left. */
    if (says(pattern, "String", " "))
        return (steps->taken & QFS_STEP_MARK_SPACES) && !inverts;
    qfs_steps_add_split(steps, regex);

    /* Of the known patterns, those with this choice match all of a text, and nothing is removed. */
    return says(step, "behavior", "Isolated") ||
           (says(step, "behavior", "Removed") && inverts && strstr(regex, "| ?[^\\s\\p{L}"));
}

static const struct {
    const char *type;
    unsigned steps;
    bool (*read)(struct qfs_steps *steps, const cJSON *step);
} types[] = {
    {"NFC", QFS_STEP_COMPOSE},
    {"Lowercase", QFS_STEP_LOWER_CASE},
    {"Strip", QFS_STEP_TRIM},
    {"BertNormalizer", QFS_STEP_BERT_CLEAN, read_bert_normalizer},
    {"Precompiled", 0, read_map},
    {"Replace", 0, read_replace},
    {"Prepend", 0, read_prepend},
    {"Whitespace", QFS_STEP_WORDS},
    {"WhitespaceSplit", QFS_STEP_COLLAPSE_SPACES | QFS_STEP_TRIM | QFS_STEP_CUT_AT_MARKS},
    {"BertPreTokenizer", QFS_STEP_BERT_WORDS},
    {"Metaspace", QFS_STEP_MARK_SPACES, read_metaspace},
    {"ByteLevel", QFS_STEP_BYTES, read_byte_level},
    {"Digits", 0, read_digits},
    {"Punctuation", 0, read_punctuation},
    {"Split", 0, read_split},
};

/*
 * Falcon's last two steps follow ByteLevel. They set runs of digits apart, which changes nothing as
 * no merge was learnt across such a cut, and then take three digits at a time.
 */
static bool begins_falcon_digits(const struct qfs_steps *steps, const cJSON *step)
{
    const cJSON *next = step->next;

    return (steps->taken & QFS_STEP_BYTES) && says(step, "type", "Digits") &&
           !flag_of(step, "individual_digits", false) && says(next, "behavior", "Isolated") &&
           says(qfs_json_get(next, "pattern"), "Regex", "[0-9][0-9][0-9]");
}

/* `list` is the member in which a sequence has its steps. */
static bool read_step(struct qfs_steps *steps, const cJSON *step, const char *list, GError **error)
{
    if (!step || cJSON_IsNull(step))
        return true;
    if (says(step, "type", "Sequence")) {
        const cJSON *each;

        cJSON_ArrayForEach(each, qfs_json_get(step, list))
        {
            if (begins_falcon_digits(steps, each)) {
                qfs_steps_add_split(steps, "[0-9]{3}");
                each = each->next;
            } else if (!read_step(steps, each, list, error)) {
                return false;
            }
        }
        return true;
    }

    /* After ByteLevel, a step would see other characters than llama.cpp does. */
    for (size_t i = 0; i < G_N_ELEMENTS(types) && !(steps->taken & QFS_STEP_BYTES); i++) {
        if (says(step, "type", types[i].type) && (!types[i].read || types[i].read(steps, step))) {
            steps->taken |= types[i].steps;
            return true;
        }
    }
    return qfs_fail(error, "its tokenizer has a step \"%.100s\" that llama.cpp cannot follow",
                    text_of(step, "type"));
}

bool qfs_steps_read(struct qfs_steps *steps, const cJSON *pipeline, GError **error)
{
    return read_step(steps, qfs_json_get(pipeline, "normalizer"), "normalizers", error) &&
           read_step(steps, qfs_json_get(pipeline, "pre_tokenizer"), "pretokenizers", error);
}

bool qfs_steps_are(const struct qfs_steps *steps, unsigned needed, unsigned optional)
{
    return (steps->taken & ~optional) == needed;
}

void qfs_steps_clear(struct qfs_steps *steps)
{
    g_ptr_array_unref(steps->splits);
    g_bytes_unref(steps->map);
}
