/* Asks the driver's management library what CUDA tells only after taking memory for a context. */
#pragma once

#include <stddef.h>

/* The free memory of the card at a PCI address, or SIZE_MAX if the library cannot say. */
size_t qfs_nvml_free_bytes(const char *pci_address);
