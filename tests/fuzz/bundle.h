/*
 * A fuzzer's input is a *bundle* of files, of which the first is the model:
 *
 *     NAME "\n" CONTENT { "\n--file--" NAME "\n" CONTENT }
 *
 * CONTENT is the file's bytes, or else a safetensors header, "\n--data--" and the tensors' bytes.
 * In that form lengths and offsets are made to agree with the shapes. Otherwise hardly any change
 * to a header would get past the container and reach a scheme.
 */
#pragma once

#include <glib.h>

/*
 * Writes the files into the working directory. Returns their names, which remove them when freed.
 */
GPtrArray *bundle_unpack(const char *bytes, size_t size);
