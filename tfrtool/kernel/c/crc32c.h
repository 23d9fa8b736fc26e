/* CRC-32C (Castagnoli), on the CPU's instruction where there is one. */
#ifndef TFRTOOL_CRC32C_H
#define TFRTOOL_CRC32C_H

#include "bytes.h"

/* Call once before anything else. Returns the name of the path in use. */
const char *crc32c_init(bool allow_hardware);

/* The checksum as TFRecord stores it: rotated and offset. */
uint32_t masked_crc32c(const uint8_t *data, size_t size);

#endif
