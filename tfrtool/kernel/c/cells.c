#include "cells.h"

enum { MAX_DIGITS = 15 }; /* a double holds every integer of this length */

HOT bool starts_with(Span text, Span mark) {
    return span_size(text) >= span_size(mark) && memcmp(text.at, mark.at, span_size(mark)) == 0;
}

/* Where the mark, which is not empty, first occurs in the text. NULL if it does not. */
HOT const uint8_t *find_mark(Span text, Span mark) {
    for (; (text.at = memchr(text.at, *mark.at, span_size(text))) != NULL; text.at++)
        if (starts_with(text, mark)) return text.at;
    return NULL;
}

CellsOutcome find_cells(Span text, const Span *marks, size_t mark_count, Vec *starts, Vec *stops) {
    const uint8_t *origin = text.at, *line_break;
    while ((line_break = memchr(text.at, '\n', span_size(text))) != NULL) {
        Span line = {text.at, line_break + 1};
        if (!starts_with(line, marks[0])) return CELLS_MISFIT;
        line.at += span_size(marks[0]);
        for (size_t i = 1; i < mark_count; i++) {
            const uint8_t *stop = find_mark(line, marks[i]);
            if (!stop || stop == line.at) return CELLS_MISFIT;
            if (!vec_append_int64(starts, line.at - origin) || !vec_append_int64(stops, stop - origin))
                return CELLS_NO_MEMORY;
            line.at = stop + span_size(marks[i]);
        }
        if (line.at != line.end) return CELLS_MISFIT;
        text.at = line.end;
    }
    return CELLS_FOUND;
}

/* Takes the digits off the front of `cell`, appends them to `number`, and returns their count. */
HOT size_t take_digits(Span *cell, int64_t *number) {
    const uint8_t *start = cell->at;
    for (; cell->at < cell->end && (uint8_t)(*cell->at - '0') < 10; cell->at++)
        *number = *number * 10 + (*cell->at - '0');
    return (size_t)(cell->at - start);
}

/* `cell` is not empty. `value` is set only if it is a short number. */
HOT CellForm read_number(Span cell, double *value) {
    static const double powers[MAX_DIGITS] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    static const double signs[2] = {1, -1};
    bool is_negative = *cell.at == '-';
    cell.at += is_negative;
    if (span_size(cell) > MAX_DIGITS + 1) return CELL_OTHER;
    const uint8_t *first = cell.at;
    int64_t digits = 0;
    size_t whole = take_digits(&cell, &digits), decimals = 0;
    if (whole == 0 || whole > MAX_DIGITS || (whole > 1 && *first == '0')) return CELL_OTHER;
    if (span_size(cell)) {
        if (*cell.at++ != '.') return CELL_OTHER;
        decimals = take_digits(&cell, &digits);
        if (decimals == 0 || span_size(cell)) return CELL_OTHER;
    } else if (is_negative && digits == 0) {
        return CELL_OTHER;
    }
    /* Both sides of the division are exact, so it rounds as float() does. */
    *value = signs[is_negative] * (double)digits / powers[decimals];
    return decimals ? CELL_DECIMAL : CELL_INTEGER;
}

/* `cell` starts with a quote. */
HOT CellForm read_string(Span cell) {
    for (cell.at++; cell.at < cell.end && *cell.at >= ' ' && *cell.at != '\\'; cell.at++)
        if (*cell.at == '"') return cell.at + 1 == cell.end ? CELL_STRING : CELL_OTHER;
    return CELL_OTHER;
}

bool read_cells(Span text, Span starts, Span stops, uint8_t *forms, double *values) {
    if (span_size(starts) != span_size(stops)) return false;
    for (size_t i = 0; i < span_size(starts) / 8; i++) {
        int64_t start = int64_at(starts, i), stop = int64_at(stops, i);
        if (start < 0 || stop < start || (uint64_t)stop > span_size(text)) return false;
        Span cell = {text.at + start, text.at + stop};
        values[i] = 0;
        forms[i] = (uint8_t)(start == stop      ? CELL_OTHER
                             : *cell.at == '"' ? read_string(cell)
                                               : read_number(cell, &values[i]));
    }
    return true;
}
