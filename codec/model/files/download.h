/* Downloaders give a file its full size at once and fill it in later, so it may be mostly zeros. */
#pragma once

#include "codec/base/source.h"

/* Fails if any of the files with these names shows signs of that. It may open them. */
bool qfs_download_check(struct qfs_sources *sources, const GPtrArray *names, GError **error);
