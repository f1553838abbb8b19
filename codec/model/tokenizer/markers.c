#include "codec/model/tokenizer/markers.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/token_ids.h"

#include <string.h>

#define DEEPSEEK(words) "<\uff5c" words "\uff5c>"

/* Each of these ends generation, if the vocabulary has it. But see `ends_message`. */
static const char *const ends[] = {
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|end|>",
    "<|im_end|>",
    "<|ifm|im_end|>",
    "<|return|>",
    "<|call|>",
    "<|calls|>",
    "<|flush|>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<eos>",
    "<turn|>",
    "<|tool_response>",
    "<EOT>",
    "_<EOT>",
    "[EOT]",
    "[EOS]",
    "[e~[",
    DEEPSEEK("end" QFS_SPACE_MARK "of" QFS_SPACE_MARK "sentence"),
    NULL,
};

/* These are whole tokens too, whatever their type. All but the first four are Gemma's. */
static const char *const others[] = {
    "<|start|>",
    "<|channel|>",
    "<|constrain|>",
    "<|message|>",
    "<start_of_turn>",
    "<start_function_declaration>",
    "<end_function_declaration>",
    "<start_function_call>",
    "<end_function_call>",
    "<start_function_response>",
    "<end_function_response>",
    "<escape>",
    NULL,
};

/* The markers for filling in the middle. If no key names one, it is the first of `texts`. */
static const struct infill {
    const char *roles[3];
    bool is_end;
    const char *texts[10];
} infills[] = {
    {{"fim_pre", "prefix"},
     false,
     {"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", DEEPSEEK("fim" QFS_SPACE_MARK "begin"),
      "<PRE>", QFS_SPACE_MARK "<PRE>", "<|code_prefix|>", "<|prefix|>", "<|plamo:fim_prefix|>"}},
    {{"fim_suf", "suffix"},
     false,
     {"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", DEEPSEEK("fim" QFS_SPACE_MARK "hole"),
      "<SUF>", QFS_SPACE_MARK "<SUF>", "<|code_suffix|>", "<|suffix|>", "<|plamo:fim_suffix|>"}},
    {{"fim_mid", "middle"},
     false,
     {"<|fim_middle|>", "<fim-middle>", "<fim_middle>", DEEPSEEK("fim" QFS_SPACE_MARK "end"),
      "<MID>", QFS_SPACE_MARK "<MID>", "<|code_middle|>", "<|middle|>", "<|plamo:fim_middle|>"}},
    {{"fim_pad"}, true, {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}},
    {{"fim_rep"}, true, {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}},
    {{"fim_sep"}, true, {"<|file_sep|>", "<|plamo:file_separator|>"}},
};

bool qfs_markers_is_end(const char *text)
{
    return g_strv_contains(ends, text);
}

static struct qfs_token *find(struct qfs_vocabulary *vocabulary, const char *text)
{
    const struct qfs_token *token = qfs_vocabulary_find(vocabulary, text, strlen(text));

    return token ? &vocabulary->tokens[token->id] : NULL;
}

/* A token that the file has as an added one stays as special as it was. */
static const struct qfs_token *make_whole(struct qfs_token *token)
{
    if (token && !qfs_token_is_added(token))
        token->type = QFS_TOKEN_CONTROL;
    return token;
}

/* In the formats of gpt-oss and Solar Open, this token ends only one message of a turn. */
static bool ends_message(struct qfs_vocabulary *vocabulary, const struct qfs_token *token)
{
    return g_str_equal(token->text->str, "<|end|>") &&
           (find(vocabulary, "<|call|>") || find(vocabulary, "<|calls|>")) &&
           (find(vocabulary, "<|return|>") || find(vocabulary, "<|flush|>"));
}

static void add_end(struct qfs_vocabulary *vocabulary, const struct qfs_token *token)
{
    if (token && !ends_message(vocabulary, token))
        g_array_append_val(vocabulary->ends, token->id);
}

/* To Qwen and Gemma, "</s>" is a tag of HTML. llama.cpp spares it in only a few vocabularies. */
static void add_end_of_sequence(struct qfs_vocabulary *vocabulary)
{
    const struct qfs_token *tag = find(vocabulary, "</s>");

    if (tag && tag->type == QFS_TOKEN_CONTROL && !find(vocabulary, "<|tool_response>"))
        add_end(vocabulary, tag);
}

static const struct qfs_token *find_infill(struct qfs_vocabulary *vocabulary,
                                           const struct infill *infill)
{
    const struct qfs_token *token = NULL;

    for (const char *const *role = infill->roles; *role && !token; role++)
        token = qfs_vocabulary_role(vocabulary, *role);
    for (const char *const *text = infill->texts; *text && !token; text++) {
        struct qfs_token *found = find(vocabulary, *text);

        /* What only pads the vocabulary may be called "[PAD]" too. */
        if (found && found->type != QFS_TOKEN_UNUSED)
            token = make_whole(found);
    }
    return token;
}

bool qfs_markers_is_phi3(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name ? name : "", -1);

    return strstr(lower, "phi-3") || strstr(lower, "phi3");
}

/* Phi-3 was also published as a Llama, and then only its name tells. */
static bool mark_phi3_strips(struct qfs_vocabulary *vocabulary, GError **error)
{
    static const char *const spared[] = {"<unk>", "<s>", "<|endoftext|>", NULL};
    g_autofree char *name = NULL;

    if (!qfs_gguf_text_if_any(vocabulary->container, "general.name", &name, error))
        return false;

    bool is_phi3 = qfs_markers_is_phi3(name) || (qfs_vocabulary_is(vocabulary, QFS_SENTENCEPIECE) &&
                                                 g_strcmp0(vocabulary->architecture, "phi3") == 0);

    for (uint32_t id = 0; is_phi3 && id < vocabulary->count; id++) {
        struct qfs_token *token = &vocabulary->tokens[id];

        token->strips_right = !g_strv_contains(spared, token->text->str);
    }
    return true;
}

bool qfs_markers_apply(struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) named =
        qfs_token_ids_of_ends(vocabulary->container, vocabulary->count, error);

    if (!named)
        return false;
    add_end(vocabulary, vocabulary->eos);
    for (guint i = 0; i < named->len; i++)
        add_end(vocabulary, &vocabulary->tokens[g_array_index(named, uint32_t, i)]);
    for (const char *const *text = ends; *text; text++)
        add_end(vocabulary, make_whole(find(vocabulary, *text)));
    for (const char *const *text = others; *text; text++)
        make_whole(find(vocabulary, *text));
    add_end_of_sequence(vocabulary);
    for (size_t i = 0; i < G_N_ELEMENTS(infills); i++) {
        const struct qfs_token *token = find_infill(vocabulary, &infills[i]);

        if (infills[i].is_end)
            add_end(vocabulary, token);
    }
    return mark_phi3_strips(vocabulary, error);
}
