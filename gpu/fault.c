#include "gpu/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool qfs_fault_set(struct qfs_fault *fault, enum qfs_fault_kind kind, const char *format, ...)
{
    va_list arguments;

    if (fault->kind != QFS_FAULT_NONE)
        return false;
    fault->kind = kind;
    va_start(arguments, format);
    (void)vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    return false;
}
