#include "frames.h"

#include "crc32c.h"

HOT bool header_holds(const uint8_t *header) {
    return masked_crc32c(header, 8) == load_le32(header + 8);
}

Stop scan_frames(Span data, size_t start, uint64_t max_length, Vec *bounds) {
    for (size_t offset = start;;) {
        if (!vec_append_int64(bounds, (int64_t)offset)) return STOP_NO_MEMORY;
        size_t left = span_size(data) - offset;
        if (left < HEADER_SIZE) return STOP_INCOMPLETE;
        const uint8_t *header = data.at + offset, *payload = header + HEADER_SIZE;
        if (!header_holds(header)) return STOP_BAD_LENGTH;
        uint64_t length = load_le64(header);
        if (length > max_length) return STOP_TOO_LONG;
        if (left < FRAME_OVERHEAD || length > left - FRAME_OVERHEAD) return STOP_INCOMPLETE;
        if (masked_crc32c(payload, (size_t)length) != load_le32(payload + length))
            return STOP_BAD_PAYLOAD;
        offset += (size_t)length + FRAME_OVERHEAD;
    }
}

int64_t find_header(Span data, size_t start) {
    for (size_t offset = start; offset + HEADER_SIZE <= span_size(data); offset++)
        if (header_holds(data.at + offset)) return (int64_t)offset;
    return -1;
}

uint8_t *write_frame(uint8_t *out, Span payload) {
    size_t length = span_size(payload);
    store_le(out, length, 8);
    store_le(out + 8, masked_crc32c(out, 8), 4);
    memcpy(out + HEADER_SIZE, payload.at, length);
    store_le(out + HEADER_SIZE + length, masked_crc32c(payload.at, length), 4);
    return out + length + FRAME_OVERHEAD;
}
