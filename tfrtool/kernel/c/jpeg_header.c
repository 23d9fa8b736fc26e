#include "jpeg_header.h"

#define SPARE_8 64, 64, 64, 64, 64, 64, 64, 64
#define SPARE_64 SPARE_8, SPARE_8, SPARE_8, SPARE_8, SPARE_8, SPARE_8, SPARE_8, SPARE_8

const uint8_t jpeg_zigzag[] = {
     0,  1,  8, 16,  9,  2,  3, 10, 17, 24, 32, 25, 18, 11,  4,  5,
    12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13,  6,  7, 14, 21, 28,
    35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
    58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
    SPARE_64, SPARE_64,
};

enum { BASELINE = 0xC0, EXTENDED, HUFFMAN = 0xC4, SCAN = 0xDA, STEPS, RESTARTS = 0xDD,
       APP0 = 0xE0, ADOBE = 0xEE, APP15, COMMENT = 0xFE };

static int32_t two_bytes(const uint8_t *at) { return at[0] << 8 | at[1]; }

static Code code_for(uint32_t symbol, uint32_t length, bool is_ac) {
    uint32_t size = symbol & 15, zeros = symbol >> 4;
    uint32_t advance = is_ac && !size && zeros < 15 ? END_OF_BLOCK : zeros + 1;
    return (length + size) | size << 8 | advance << 16;
}

/* Takes the counts and symbols of one table off the front of `body`. */
static bool read_codes(Span *body, Huffman *table, bool is_ac) {
    if (span_size(*body) < 16) return false;
    const uint8_t *counts = body->at;
    body->at += 16;
    *table = (Huffman){.is_defined = true};
    uint32_t code = 0, index = 0;
    for (uint32_t length = 1; length <= 16; length++, code <<= 1) {
        table->shifts[length] = (int32_t)index - (int32_t)code;
        for (uint32_t i = 0; i < counts[length - 1]; i++, code++, index++) {
            /* No code may be all ones. */
            if (!span_size(*body) || index == 256 || code + 1 >= 1u << length) return false;
            if (!is_ac && *body->at > 15) return false;
            Code entry = table->all[index] = code_for(*body->at++, length, is_ac);
            if (length > QUICK_BITS) continue;
            size_t repeats = (size_t)1 << (QUICK_BITS - length);
            for (size_t k = 0; k < repeats; k++) table->quick[code * repeats + k] = entry;
        }
        table->ends[length] = code << (16 - length);
    }
    return true;
}

static bool read_huffman(Span body, JpegHeader *header) {
    while (span_size(body)) {
        int is_ac = *body.at >> 4, number = *body.at & 15;
        body.at++;
        if (is_ac && (span_size(body) <= 16 || body.at[16] != 0)) header->zeros_are_detail = true;
        if (is_ac > 1 || number >= JPEG_TABLES || !read_codes(&body, &header->huffman[is_ac][number], is_ac))
            return false;
    }
    return true;
}

static bool read_steps(Span body, JpegHeader *header) {
    for (; span_size(body); body.at += 65) {
        int number = body.at[0]; /* a table of 16-bit steps has a higher one */
        if (span_size(body) < 65 || number >= JPEG_TABLES) return false;
        for (int i = 0; i < 64; i++) header->steps[number][jpeg_zigzag[i]] = body.at[1 + i];
        header->has_steps[number] = true;
    }
    return true;
}

/* Colour must be 4:4:4, 4:2:2 or 4:2:0, with the components numbered from 1 as YCbCr has them. */
static bool read_frame_and_scan(Span frame, Span scan, JpegHeader *header) {
    if (span_size(frame) < 6 || frame.at[0] != 8) return false;
    header->height = two_bytes(frame.at + 1);
    header->width = two_bytes(frame.at + 3);
    size_t count = (size_t)(header->count = frame.at[5]);
    if ((count != 1 && count != 3) || span_size(frame) != 6 + 3 * count) return false;
    if (span_size(scan) != 4 + 2 * count || scan.at[0] != count || memcmp(scan.end - 3, "\0\x3f\0", 3)) return false;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *declared = frame.at + 6 + 3 * i, *coded = scan.at + 1 + 2 * i;
        int sampling = declared[1], steps = declared[2], dc = coded[1] >> 4, ac = coded[1] & 15;
        if (declared[0] != i + 1 || coded[0] != i + 1) return false;
        if (sampling != 0x11 && (i > 0 || (sampling != 0x21 && sampling != 0x22))) return false;
        if (count == 1) sampling = 0x11; /* a lone component's blocks are not grouped */
        if (steps >= JPEG_TABLES || dc >= JPEG_TABLES || ac >= JPEG_TABLES || !header->has_steps[steps]) return false;
        Component *component = &header->components[i];
        *component = (Component){sampling >> 4, sampling & 15, &header->huffman[0][dc], &header->huffman[1][ac],
                                 header->steps[steps]};
        if (!component->dc->is_defined || !component->ac->is_defined) return false;
    }
    if (header->height > 65500 || header->width > 65500) return false; /* libjpeg's limit */
    /* A block of 64 pixels takes at least two bits, so a short file cannot claim much memory. */
    uint64_t pixels = (uint64_t)header->height * (uint64_t)header->width;
    return pixels > 0 && pixels / 256 <= span_size(header->scan);
}

bool jpeg_read_header(Span file, JpegHeader *header) {
    if (span_size(file) < 2 || two_bytes(file.at) != 0xFFD8) return false;
    file.at += 2;
    Span frame = {file.at, file.at};
    while (span_size(file) >= 4 && file.at[0] == 0xFF) {
        size_t size = (size_t)two_bytes(file.at + 2);
        if (size < 2 || size + 2 > span_size(file)) return false;
        int marker = file.at[1];
        Span body = {file.at + 4, file.at + 2 + size};
        file.at = body.end;
        bool fine = (marker >= APP0 && marker <= APP15) || marker == COMMENT;
        switch (marker) {
        case BASELINE:
        case EXTENDED:
            fine = !span_size(frame) && span_size(body);
            frame = body;
            break;
        case HUFFMAN: fine = read_huffman(body, header); break;
        case STEPS: fine = read_steps(body, header); break;
        case ADOBE: fine = span_size(body) >= 12 && body.at[11] == 1; break; /* 1 means YCbCr */
        case RESTARTS:
            if ((fine = span_size(body) == 2)) header->restart_interval = two_bytes(body.at);
            break;
        case SCAN: header->scan = file; return read_frame_and_scan(frame, body, header);
        }
        if (!fine) return false;
    }
    return false;
}
