#include "encode.h"

HOT size_t varint_size(uint64_t value) {
    size_t size = 1;
    while (value >>= 7) size++;
    return size;
}

HOT uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* The size of a length-delimited field with a body of `size` bytes. */
HOT size_t field_size(size_t size) { return 1 + varint_size(size) + size; }

HOT uint8_t *put_field_head(uint8_t *out, int number, size_t size) {
    *out++ = (uint8_t)(number << 3 | 2);
    return put_varint(out, size);
}

HOT uint8_t *put_field(uint8_t *out, int number, Span body) {
    out = put_field_head(out, number, span_size(body));
    memcpy(out, body.at, span_size(body));
    return out + span_size(body);
}

HOT Span string_at(const OutputColumn *column, size_t index) {
    return (Span){column->values.at + int64_at(column->text_bounds, index),
                  column->values.at + int64_at(column->text_bounds, index + 1)};
}

bool output_column_is_sound(const OutputColumn *column, size_t rows) {
    size_t available;
    if (column->kind == KIND_BYTES) {
        size_t bound_count = span_size(column->text_bounds) / 8;
        int64_t previous = 0;
        for (size_t i = 0; i < bound_count; i++) {
            int64_t bound = int64_at(column->text_bounds, i);
            if (bound < previous || (uint64_t)bound > span_size(column->values)) return false;
            previous = bound;
        }
        available = bound_count ? bound_count - 1 : 0;
    } else if (column->kind == KIND_FLOAT || column->kind == KIND_INT64) {
        available = span_size(column->values) / (column->kind == KIND_FLOAT ? 4 : 8);
    } else {
        return false;
    }
    if (span_size(column->lengths) / 8 != rows) return false;
    for (size_t row = 0; row < rows; row++) {
        int64_t length = int64_at(column->lengths, row);
        if (length < 0) continue;
        if ((uint64_t)length > available) return false;
        available -= (size_t)length;
    }
    return true;
}

HOT void measure_list(OutputColumn *column, size_t length) {
    size_t size = 0, first = column->first_value;
    if (column->kind == KIND_BYTES) {
        for (size_t i = 0; i < length; i++) size += field_size(span_size(string_at(column, first + i)));
        column->list_size = size;
        return;
    }
    if (column->kind == KIND_FLOAT) size = 4 * length;
    else
        for (size_t i = 0; i < length; i++)
            size += varint_size((uint64_t)int64_at(column->values, first + i));
    column->packed_size = size;
    column->list_size = length ? field_size(size) : 0;
}

HOT size_t entry_size(const OutputColumn *column) {
    return field_size(span_size(column->name)) + field_size(field_size(column->list_size));
}

HOT uint8_t *put_entry(uint8_t *out, const OutputColumn *column, size_t length) {
    size_t first = column->first_value;
    out = put_field_head(out, 1, entry_size(column));
    out = put_field(out, 1, column->name);
    out = put_field_head(out, 2, field_size(column->list_size));
    out = put_field_head(out, (int)column->kind, column->list_size);
    if (length == 0) return out;
    if (column->kind == KIND_BYTES) {
        for (size_t i = 0; i < length; i++) out = put_field(out, 1, string_at(column, first + i));
    } else if (column->kind == KIND_FLOAT) {
        const uint8_t *floats = column->values.at + 4 * first;
        out = put_field(out, 1, (Span){floats, floats + 4 * length});
    } else {
        out = put_field_head(out, 1, column->packed_size);
        for (size_t i = 0; i < length; i++)
            out = put_varint(out, (uint64_t)int64_at(column->values, first + i));
    }
    return out;
}

bool encode_rows(OutputColumn *columns, size_t column_count, size_t rows, Vec *out, Vec *bounds) {
    if (!vec_append_int64(bounds, 0)) return false;
    for (size_t row = 0; row < rows; row++) {
        size_t size = 0;
        for (size_t i = 0; i < column_count; i++) {
            int64_t length = int64_at(columns[i].lengths, row);
            if (length < 0) continue;
            measure_list(&columns[i], (size_t)length);
            size += field_size(entry_size(&columns[i]));
        }
        uint8_t *at = vec_extend(out, field_size(size));
        if (!at || !vec_append_int64(bounds, (int64_t)out->size)) return false;
        at = put_field_head(at, 1, size);
        for (size_t i = 0; i < column_count; i++) {
            int64_t length = int64_at(columns[i].lengths, row);
            if (length < 0) continue;
            at = put_entry(at, &columns[i], (size_t)length);
            columns[i].first_value += (size_t)length;
        }
    }
    return true;
}
