#include "codec/model/tokenizer/dialect.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/split_name.h"

/* Most patterns are a choice between a word, a number, a run of signs and white space. */
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define WORD CONTRACTION "|" LEAD "\\p{L}+"
#define CASED_WORD(end) LEAD UPPER "*" LOWER "+" end "|" LEAD UPPER "+" LOWER "*" end
#define DIGIT "\\p{N}"
#define DIGITS "\\p{N}{1,3}"
#define SIGNS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACE "\\s+(?!\\S)|\\s+"
#define LINES "\\s*[\\r\\n]+|" SPACE

#define GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+|" SIGNS "|" SPACE
#define LLAMA3 WORD "|" DIGITS "|" SIGNS "[\\r\\n]*|" LINES
#define QWEN2 WORD "|" DIGIT "|" SIGNS "[\\r\\n]*|" LINES
#define QWEN35 \
    CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|" DIGIT "| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" LINES
#define TEKKEN CASED_WORD("") "|" DIGIT "|" SIGNS "[\\r\\n/]*|" LINES
#define GPT4O CASED_WORD(CONTRACTION "?") "|" DIGITS "|" SIGNS "[\\r\\n/]*|" LINES
#define DEEPSEEK3                                                            \
    "[!-/:-@\\[-`{-~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+|" \
    " ?[\\p{P}\\p{S}]+[\\r\\n]*|" LINES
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

static const struct qfs_dialect sentencepiece = {.is_sentencepiece = true, .adds_bos = true};

static const struct qfs_dialect byte_level[] = {
    {.names = {"gpt-2", "phi-2"}, .splits = {GPT2}},
    {.names = {"mpt", "olmo"}, .splits = {GPT2}, .composes = true},
    {.names = {"smollm", "starcoder", "refact"}, .splits = {DIGIT, GPT2}},
    {.names = {"command-r"}, .splits = {DIGIT, GPT2}, .composes = true},
    {.names = {"falcon"}, .splits = {"[\\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}"}},
    {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3"},
     .splits = {LLAMA3},
     .whole_words = true,
     .adds_bos = true},
    {.names = {"dbrx", "smaug-bpe"}, .splits = {LLAMA3}},
    {.names = {"qwen2", "deepseek-r1-qwen"}, .splits = {QWEN2}, .composes = true},
    {.names = {"stablelm2"}, .splits = {QWEN2}},
    {.names = {"qwen35"}, .splits = {QWEN35}, .composes = true},
    {.names = {"tekken", "pixtral"}, .splits = {TEKKEN}, .whole_words = true, .adds_bos = true},
    {.names = {"gpt-4o", "llama4"}, .splits = {GPT4O}},
    {.names = {"deepseek-coder"},
     .splits = {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", DEEPSEEK_CJK, DIGIT}},
    {.names = {"deepseek-llm"},
     .splits = {"[\\r\\n]", "\\s?[" DEEPSEEK_LETTERS "]+",
                "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+", "\\s+$",
                DEEPSEEK_CJK, DIGIT "+"}},
    {.names = {"deepseek-v3"}, .splits = {DIGITS, "[\u4e00-\u9fa5\u3040-\u30ff]+", DEEPSEEK3}},
};

static const struct qfs_dialect *find_byte_level(const struct qfs_container *container,
                                                 GError **error)
{
    g_autofree char *name = qfs_split_name(container, error);

    if (!name)
        return NULL;
    if (!qfs_gguf_has(container, QFS_MERGES_KEY))
        return qfs_null(qfs_fail(error, "its metadata has no merges"));
    for (size_t i = 0; i < G_N_ELEMENTS(byte_level); i++) {
        if (g_strv_contains(byte_level[i].names, name))
            return &byte_level[i];
    }
    return qfs_null(qfs_fail(error, "its pre-tokenizer \"%.100s\" is unknown", name));
}

const struct qfs_dialect *qfs_dialect_of(const struct qfs_container *container, GError **error)
{
    if (!qfs_gguf_has(container, QFS_TOKENS_KEY))
        return qfs_null(qfs_fail(error, "its metadata has no tokens"));

    g_autofree char *kind = qfs_gguf_text(container, QFS_TOKENIZER_KIND_KEY, error);

    if (!kind)
        return NULL;
    if (g_str_equal(kind, "llama"))
        return &sentencepiece;
    if (g_str_equal(kind, "gpt2"))
        return find_byte_level(container, error);
    return qfs_null(qfs_fail(error, "its kind of tokenizer, \"%.100s\", is unknown", kind));
}
