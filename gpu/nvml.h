/* Asks the driver's management library what CUDA tells only after taking memory for a context. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The free memory of the card with these 16 bytes of UUID, or SIZE_MAX if the library cannot say.
 * Under MIG it is that of the instance that CUDA shows, and not that of the whole card.
 */
size_t qfs_nvml_free_bytes(const uint8_t *uuid);
