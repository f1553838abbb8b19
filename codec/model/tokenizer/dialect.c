#include "codec/model/tokenizer/dialect.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/vocabulary.h"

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
     .splits = {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", "[\u0800-\u9fa5\uac00-\ud7ff]+", DIGIT}},
    {.names = {"deepseek-v3"}, .splits = {DIGITS, "[\u4e00-\u9fa5\u3040-\u30ff]+", DEEPSEEK3}},
};

static const struct qfs_dialect *find_byte_level(const struct qfs_container *container,
                                                 GError **error)
{
    g_autofree char *name = qfs_gguf_text(container, "tokenizer.ggml.pre", error);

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
