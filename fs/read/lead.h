/*
 * How far ahead of a view's readers its remote sources are requested. A remote store needs a long
 * lead, but a reader of one tensor must not pay for one, so it grows with what has been read.
 * Thread-safe.
 */
#pragma once

#include "codec/view/view.h"

struct qfs_lead;

/* The longest lead that memory allows, in bytes of the view, or 0 if its sources are local. */
uint64_t qfs_lead_most(const struct qfs_view *view);

struct qfs_lead *qfs_lead_new(void);
void qfs_lead_free(struct qfs_lead *lead);

/* For a long read that is about to be made. Does nothing, and returns false, for local sources. */
bool qfs_lead_request(struct qfs_lead *lead, const struct qfs_view *view, struct qfs_range read);
