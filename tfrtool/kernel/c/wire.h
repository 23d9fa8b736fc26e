/* Reading protobuf's wire format. Every function returns false on malformed input. */
#ifndef TFRTOOL_WIRE_H
#define TFRTOOL_WIRE_H

#include "bytes.h"

enum { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_GROUP_START, WIRE_GROUP_END, WIRE_FIXED32 };
enum { MAX_VARINT_SIZE = 10, MAX_TAG_SIZE = 5, MAX_DEPTH = 100 };

#define TAG(number, wire_type) ((uint32_t)(number) << 3 | (wire_type))
#define TOP_BITS UINT64_C(0x8080808080808080) /* in a varint, each says that another byte follows */

typedef enum { OK, MALFORMED, NO_MEMORY } Status;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Status status_ = (call);                                                                   \
        if (status_ != OK) return status_;                                                         \
    } while (0)

#define REQUIRE(condition, failure)                                                                \
    do {                                                                                           \
        if (!(condition)) return failure;                                                          \
    } while (0)

typedef struct {
    uint32_t tag;
    Span body; /* the value's bytes, without any length prefix */
} Field;

HOT bool read_varint(Span *input, int max_size, uint64_t *value) {
    if (input->at < input->end && *input->at < 0x80) {
        *value = *input->at++;
        return true;
    }
    uint64_t result = 0;
    for (int i = 0; i < max_size && input->at < input->end; i++) {
        uint8_t byte = *input->at++;
        result |= (uint64_t)(byte & 0x7F) << 7 * i;
        if (byte < 0x80) {
            *value = result;
            return true;
        }
    }
    return false;
}

HOT bool read_span(Span *input, uint64_t size, Span *span) {
    if (size > span_size(*input)) return false;
    *span = (Span){input->at, input->at + size};
    input->at += size;
    return true;
}

static bool read_any_field(Span *input, int depth, Field *field);

static bool skip_group(Span *input, int depth, uint32_t start_tag) {
    if (depth >= MAX_DEPTH) return false;
    Field field;
    do {
        if (!read_any_field(input, depth + 1, &field)) return false;
    } while ((field.tag & 7) != WIRE_GROUP_END);
    return field.tag >> 3 == start_tag >> 3;
}

static bool read_any_field(Span *input, int depth, Field *field) {
    uint64_t tag, number;
    if (!read_varint(input, MAX_TAG_SIZE, &tag) || tag > UINT32_MAX || tag >> 3 == 0) return false;
    field->tag = (uint32_t)tag;
    field->body = (Span){input->at, input->at};
    switch (tag & 7) {
    case WIRE_VARINT:
        if (!read_varint(input, MAX_VARINT_SIZE, &number)) return false;
        field->body.end = input->at;
        return true;
    case WIRE_FIXED64: return read_span(input, 8, &field->body);
    case WIRE_FIXED32: return read_span(input, 4, &field->body);
    case WIRE_BYTES:
        return read_varint(input, MAX_TAG_SIZE, &number) && read_span(input, number, &field->body);
    case WIRE_GROUP_START: return skip_group(input, depth, field->tag);
    case WIRE_GROUP_END: return true;
    default: return false;
    }
}

/* Reads the next field of a message that is nested `depth` messages deep. */
HOT bool read_field(Span *input, int depth, Field *field) {
    /* Nearly every field of an Example has a one-byte tag and a length of one byte or two. */
    if (span_size(*input) >= 2 && (input->at[0] & 0x87) == WIRE_BYTES && input->at[0] >= 8) {
        const uint8_t *at = input->at;
        field->tag = at[0];
        if (at[1] < 0x80) {
            input->at += 2;
            return read_span(input, at[1], &field->body);
        }
        if (span_size(*input) >= 3 && at[2] < 0x80) {
            input->at += 3;
            return read_span(input, (at[1] & 0x7Fu) | (uint32_t)at[2] << 7, &field->body);
        }
    }
    /* Working on copies lets the caller's span and field stay in registers. */
    Span rest = *input;
    Field found;
    if (!read_any_field(&rest, depth, &found)) return false;
    *input = rest;
    *field = found;
    return (found.tag & 7) != WIRE_GROUP_END;
}

static inline bool is_utf8(Span text) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    while (text.at < text.end) {
        uint32_t point = *text.at++;
        if (point < 0x80) continue;
        if (point < 0xC0 || point >= 0xF8) return false;
        size_t trailing = point < 0xE0 ? 1 : point < 0xF0 ? 2 : 3;
        if (trailing > span_size(text)) return false;
        point &= 0x3Fu >> trailing;
        for (size_t i = 0; i < trailing; i++) {
            if ((*text.at & 0xC0) != 0x80) return false;
            point = point << 6 | (*text.at++ & 0x3F);
        }
        bool surrogate = point >= 0xD800 && point <= 0xDFFF;
        if (point < smallest[trailing] || point > 0x10FFFF || surrogate) return false;
    }
    return true;
}

#endif
