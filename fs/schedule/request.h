/* What can be told of the kernel's request, and done with it, without a handler. */
#pragma once

#include <linux/fuse.h>
#include <stdbool.h>
#include <stdint.h>

struct fuse_in_header *qfs_request_copy(const struct fuse_in_header *request);

/* The same for requests that would wait for the same part of the store; 0 if this one cannot. */
uint64_t qfs_request_subject(const struct fuse_in_header *request);

/* The handle that it reads or lists, and the one that it closes; or 0. */
uint64_t qfs_request_used_handle(const struct fuse_in_header *request);
uint64_t qfs_request_closed_handle(const struct fuse_in_header *request);

/* Whoever enters the mount may make this request, `qfs status` and `qfs unmount` included. */
bool qfs_request_is_for_root_attributes(const struct fuse_in_header *request);

/* Whether a thread has a signal that will end it. False if it cannot be seen from here. */
bool qfs_request_caller_is_dying(uint32_t thread);

/* Answers with an errno. Returns false if the request is not waiting for an answer. */
bool qfs_request_refuse(int connection, const struct fuse_in_header *request, int code);
