/* TFRecord framing: length, its checksum, payload, its checksum. */
#ifndef TFRTOOL_FRAMES_H
#define TFRTOOL_FRAMES_H

#include "bytes.h"

enum { HEADER_SIZE = 12, FOOTER_SIZE = 4, FRAME_OVERHEAD = HEADER_SIZE + FOOTER_SIZE };

/* Why a scan stopped. Mirrors `Stop` in types.py. */
typedef enum { STOP_NO_MEMORY = -1, STOP_INCOMPLETE, STOP_BAD_LENGTH, STOP_BAD_PAYLOAD, STOP_TOO_LONG } Stop;

/* Appends to `bounds` (int64) the offset `start`, then the end of each intact frame from there. */
Stop scan_frames(Span data, size_t start, uint64_t max_length, Vec *bounds);

/* The first offset from `start` where a length matches its checksum, or -1. */
int64_t find_header(Span data, size_t start);

/* Writes the payload's size plus FRAME_OVERHEAD bytes, and returns where they end. */
uint8_t *write_frame(uint8_t *out, Span payload);

#endif
