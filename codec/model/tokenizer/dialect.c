#include "codec/model/tokenizer/dialect.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/split_name.h"

/* Most patterns are a choice between a word, a number, a run of signs and white space. */
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define WORD CONTRACTION "|" LEAD "\\p{L}+"
#define CASED(upper, lower, end) LEAD upper "*" lower "+" end "|" LEAD upper "+" lower "*" end
#define CASED_WORD(end) CASED(UPPER, LOWER, end)
#define DIGIT "\\p{N}"
#define DIGITS "\\p{N}{1,3}"
#define SIGNS " ?[^\\s\\p{L}\\p{N}]+"
#define ASCII_SIGNS "!-/:-@\\[-`{-~"
#define SPACE "\\s+(?!\\S)|\\s+"
#define LINES "\\s*[\\r\\n]+|" SPACE

#define GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+|" SIGNS "|" SPACE
#define LLAMA3 WORD "|" DIGITS "|" SIGNS "[\\r\\n]*|" LINES
#define QWEN2 WORD "|" DIGIT "|" SIGNS "[\\r\\n]*|" LINES
#define QWEN35 \
    CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|" DIGIT "| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" LINES
#define TEKKEN CASED_WORD("") "|" DIGIT "|" SIGNS "[\\r\\n/]*|" LINES
#define GPT4O CASED_WORD(CONTRACTION "?") "|" DIGITS "|" SIGNS "[\\r\\n/]*|" LINES
#define SIGNED_WORD "[" ASCII_SIGNS "][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
#define DEEPSEEK3 SIGNED_WORD "| ?[\\p{P}\\p{S}]+[\\r\\n]*|" LINES
#define BLOOM " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"
#define KIMI_UPPER "[" UPPER "&&[^\\p{Han}]]"
#define KIMI_LOWER "[" LOWER "&&[^\\p{Han}]]"
#define KIMI_WORD CASED(KIMI_UPPER, KIMI_LOWER, CONTRACTION "?")
#define HALVING_SPACE \
    "(?:\\s{512}|\\s{256}|\\s{128}|\\s{64}|\\s{32}|\\s{16}|\\s{8}|\\s{4}|\\s{1,2})(?!\\S)|\\s"
#define HAN_KANA "[\u4e00-\u9fa5\u3040-\u30ff]+"
#define DEEPSEEK_CJK "[\u0800-\u9fa5\uac00-\ud7ff]+"

/* The letters that have case, in the list that DeepSeek LLM was trained with. */
#define DEEPSEEK_LETTERS                                                                          \
    "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af"  \
    "\u0370-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1"          \
    "\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd" \
    "\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d" \
    "\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4"         \
    "\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec"        \
    "\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128"    \
    "\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b"   \
    "\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787"  \
    "\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a"              \
    "\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2"        \
    "\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943"

/* By tokenizer.ggml.model. */
static const struct qfs_dialect by_kind[] = {
    {.names = {"llama"}, .kind = QFS_SENTENCEPIECE, .adds_bos = true},
    {.names = {"gemma4"}, .kind = QFS_MARKED_BPE, .adds_bos = true, .insists = true},
    {.names = {"t5"}, .kind = QFS_UNIGRAM, .adds_eos = true},
    {.names = {"bert"},
     .kind = QFS_WORDPIECE,
     .adds_bos = true,
     .adds_eos = true,
     .insists = true,
     .bare_pairs = true},
};

/*
 * By tokenizer.ggml.pre, for the kinds of BPE that have one. qfs writes the first name of the first
 * row that fits, so a new name goes after those that more programs know.
 */
static const struct qfs_dialect by_split[] = {
    {.names = {"gpt-2", "phi-2", "a.x-4.0", "exaone4", "gigachat", "granite-docling", "jais",
               "jina-de", "jina-es", "mellum", "trillion"},
     .splits = {GPT2}},
    {.names = {"mpt", "olmo"}, .splits = {GPT2}, .composes = true},
    {.names = {"modern-bert"},
     .splits = {GPT2},
     .composes = true,
     .bare_pairs = true,
     .mask_strips = true},
    {.names = {"jina-v2-de", "jina-v2-es"}, .splits = {GPT2}, .mask_strips = true},
    {.names = {"roberta-bpe", "jina-v1-en", "jina-v2-code"},
     .splits = {GPT2},
     .adds_separator = true,
     .mask_strips = true},
    {.names = {"smollm", "starcoder", "refact", "codeshell", "exaone", "mellum2", "minerva-7b"},
     .splits = {DIGIT, GPT2}},
    {.names = {"command-r"}, .splits = {DIGIT, GPT2}, .composes = true},
    {.names = {"falcon"}, .splits = {"[\\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}"}},
    {.names = {"chameleon"},
     .splits = {"<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", "[\\t\\n]| {4}| {2}", DIGIT,
                "[\\p{P}" ASCII_SIGNS "]", GPT2},
     .adds_bos = true},
    {.names = {"bloom", "gpt3-finnish", "poro-chat"}, .splits = {BLOOM}},
    {.names = {"viking"}, .splits = {BLOOM, DIGIT}},
    {.names = {"superbpe"}, .splits = {DIGIT "+", "(?=(\\d{3})+(?!\\d))"}},

    {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "jina-v5-nano", "lfm2",
               "midm-2.0"},
     .splits = {LLAMA3},
     .whole_words = true,
     .adds_bos = true},
    {.names = {"glm4", "glm5"}, .splits = {LLAMA3}, .whole_words = true},
    {.names = {"dbrx", "smaug-bpe", "chatglm-bpe"}, .splits = {LLAMA3}},
    {.names = {"minicpm5"}, .splits = {DIGITS, LLAMA3}, .whole_words = true},
    {.names = {"jais-2"},
     .splits = {WORD "|" DIGITS "|" SIGNS "[\\r\\n]*|\\s*[\\r\\n]+|" HALVING_SPACE}},
    {.names = {"qwen2", "deepseek-r1-qwen", "f2llmv2"}, .splits = {QWEN2}, .composes = true},
    {.names = {"stablelm2", "bailingmoe", "bailingmoe2", "grok-2", "hunyuan", "kormo", "llada-moe",
               "megrez", "solar-open"},
     .splits = {QWEN2}},
    {.names = {"qwen35"}, .splits = {QWEN35}, .composes = true},
    {.names = {"laguna"}, .splits = {"\\n+", QWEN2}},
    {.names = {"seed-coder"}, .splits = {WORD "|" DIGIT "|" SIGNS "|" LINES}},
    {.names = {"ufakzeka"}, .splits = {LEAD "\\p{L}+|" DIGIT "|" SIGNS "[\\r\\n]*|" LINES}},
    {.names = {"exaone-moe"},
     .splits = {CONTRACTION "|" LEAD "(?:\\p{L}\\p{M}*(?: \\p{L}\\p{M}*)*)+|" DIGIT "|" SIGNS
                            "[\\r\\n/]?|" LINES}},

    {.names = {"tekken", "pixtral"}, .splits = {TEKKEN}, .whole_words = true, .adds_bos = true},
    {.names = {"gpt-4o", "llama4", "kanana2", "minimax-m2", "talkie"}, .splits = {GPT4O}},
    {.names = {"granite-embed-multi-97m"}, .splits = {GPT4O}, .whole_words = true},
    {.names = {"tiny_aya", "cohere2moe"}, .splits = {"\\d{1,3}(?=(?:\\d{3})*\\b)", GPT4O}},
    {.names = {"kimi-k2"},
     .splits = {"\\p{Han}+|" KIMI_WORD "|" DIGITS "|" SIGNS "[\\r\\n]*|" LINES}},
    {.names = {"youtu"},
     .splits = {"[\uac00-\ud7a3\u3131-\u318e]+|[\u3105-\u312f]+|" HAN_KANA "|"
                "[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f\ufe30-"
                "\ufe4f]+",
                CASED_WORD(CONTRACTION "?") "|" DIGIT "|" SIGNS "[\\r\\n/]*|" LINES},
     .whole_words = true},

    {.names = {"deepseek-coder"},
     .splits = {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", DEEPSEEK_CJK, DIGIT}},
    {.names = {"deepseek-llm"},
     .splits = {"[\\r\\n]", "\\s?[" DEEPSEEK_LETTERS "]+",
                "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+", "\\s+$",
                DEEPSEEK_CJK, DIGIT "+"}},
    {.names = {"deepseek-v3", "hunyuan-dense", "hy_v4", "joyai-llm"},
     .splits = {DIGITS, HAN_KANA, DEEPSEEK3}},
    {.names = {"spark2_5"},
     .splits = {DIGITS, HAN_KANA, SIGNED_WORD "| ?[\\p{P}\\p{S}]+|[\\r\\n]|" SPACE, DIGIT}},
    {.names = {"afmoe"},
     .splits = {DIGIT "+", DIGITS "(?=(?:\\p{N}{3})*\\z)",
                "[\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf"
                "\u0e40-\u0eff\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af"
                "\u1100-\u11ff]+",
                DEEPSEEK3}},

    {.names = {"gemma4", "granite-embed-multi-311m"},
     .kind = QFS_MARKED_BPE,
     .adds_bos = true,
     .insists = true},
    {.names = {"sarvam-moe"}, .kind = QFS_MARKED_BPE},
    {.names = {"whitespace"}, .kind = QFS_WORD_BPE},
};

bool qfs_dialect_marks_spaces(const struct qfs_dialect *dialect)
{
    return dialect->kind == QFS_SENTENCEPIECE || dialect->kind == QFS_MARKED_BPE ||
           dialect->kind == QFS_UNIGRAM;
}

static const struct qfs_dialect *find(const struct qfs_dialect *rows, size_t count,
                                      const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (g_strv_contains(rows[i].names, name))
            return &rows[i];
    }
    return NULL;
}

const struct qfs_dialect *qfs_dialect_named(const char *name)
{
    const struct qfs_dialect *dialect = find(by_kind, G_N_ELEMENTS(by_kind), name);

    return dialect ? dialect : find(by_split, G_N_ELEMENTS(by_split), name);
}

const struct qfs_dialect *qfs_dialect_by_split(size_t index)
{
    return index < G_N_ELEMENTS(by_split) ? &by_split[index] : NULL;
}

static const struct qfs_dialect *find_by_split(const struct qfs_container *container,
                                               GError **error)
{
    g_autofree char *name = qfs_split_name(container, error);

    if (!name)
        return NULL;
    if (!qfs_gguf_has(container, QFS_MERGES_KEY))
        return qfs_null(qfs_fail(error, "its metadata has no merges"));

    const struct qfs_dialect *dialect = find(by_split, G_N_ELEMENTS(by_split), name);

    return dialect ? dialect
                   : qfs_null(qfs_fail(error, "its pre-tokenizer \"%.100s\" is unknown", name));
}

const struct qfs_dialect *qfs_dialect_of(const struct qfs_container *container, GError **error)
{
    if (!qfs_gguf_has(container, QFS_TOKENS_KEY))
        return qfs_null(qfs_fail(error, "its metadata has no tokens"));

    g_autofree char *kind = qfs_gguf_text(container, QFS_TOKENIZER_KIND_KEY, error);

    if (!kind)
        return NULL;
    if (g_str_equal(kind, "gpt2") || g_str_equal(kind, "whitespace"))
        return find_by_split(container, error);

    const struct qfs_dialect *dialect = find(by_kind, G_N_ELEMENTS(by_kind), kind);

    return dialect
               ? dialect
               : qfs_null(qfs_fail(error, "its kind of tokenizer, \"%.100s\", is unknown", kind));
}
