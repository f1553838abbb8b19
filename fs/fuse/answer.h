/* Takes one of the kernel's requests to its handler. */
#pragma once

#include "fs/fuse/server.h"
#include "fs/schedule/request.h"

void qfs_answer(struct fuse_session *session, const struct fuse_in_header *request);

/* For a request that qfs_request_is_for_root_attributes(): gives the last that are known. */
void qfs_answer_without_store(struct fuse_session *session, const struct fuse_in_header *request);
