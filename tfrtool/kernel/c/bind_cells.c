/* Finding the cells of a table's text, and reading their numbers. */
#include "bind.h"

#include <math.h>

#include "cells.h"

enum { CELLS_AHEAD = 8 };

static bool marks_are_sound(const Strings *marks) {
    bool sound = marks->count >= 2;
    for (Py_ssize_t i = 0; sound && i < marks->count; i++) sound = span_size(marks->spans[i]) > 0;
    if (!sound) PyErr_SetString(PyExc_ValueError, "a mark is missing or empty");
    return sound;
}

static PyObject *py_find_cells(PyObject *module, PyObject *args) {
    Py_buffer text;
    PyObject *sequence, *result = NULL;
    if (!PyArg_ParseTuple(args, "y*O", &text, &sequence)) return NULL;
    Strings marks = {0};
    Vec bounds = {0};
    if (strings_borrow(&marks, sequence) && marks_are_sound(&marks)) {
        PyThreadState *gil = release_gil((size_t)text.len);
        CellsOutcome outcome = find_cells(span_of(&text), marks.spans, (size_t)marks.count, &bounds);
        restore_gil(gil);
        result = outcome == CELLS_FOUND    ? give_away(&bounds)
                 : outcome == CELLS_MISFIT ? Py_NewRef(Py_None)
                                           : PyErr_NoMemory();
    }
    vec_free(&bounds);
    strings_release(&marks);
    PyBuffer_Release(&text);
    return result;
}

/* Reads each cell into `values`, and counts the forms. False if the bounds do not fit the text. */
static bool read_column(Span text, Span starts, Span stops, double *values, Py_ssize_t *counts) {
    if (span_size(starts) != span_size(stops)) return false;
    for (size_t i = 0, count = span_size(starts) / 8; i < count; i++) {
        /* A column's cells lie a line apart, which the CPU does not foresee. */
        uint64_t ahead = i + CELLS_AHEAD < count ? (uint64_t)int64_at(starts, i + CELLS_AHEAD) : 0;
        if (ahead < span_size(text)) PREFETCH(text.at + ahead);
        int64_t start = int64_at(starts, i), stop = int64_at(stops, i);
        if (start < 0 || stop < start || (uint64_t)stop > span_size(text)) return false;
        values[i] = NAN;
        counts[read_short_number((Span){text.at + start, text.at + stop}, &values[i])]++;
    }
    return true;
}

static PyObject *py_short_numbers(PyObject *module, PyObject *args) {
    Py_buffer text, starts, stops;
    if (!PyArg_ParseTuple(args, "y*y*y*", &text, &starts, &stops)) return NULL;
    PyObject *result = NULL;
    Py_ssize_t counts[CELL_FORM_COUNT] = {0};
    Vec values = {0};
    double *out = vec_extend(&values, (size_t)starts.len / 8 * sizeof *out);
    PyThreadState *gil = release_gil(values.size);
    bool fits = out && read_column(span_of(&text), span_of(&starts), span_of(&stops), out, counts);
    restore_gil(gil);
    if (fits) result = Py_BuildValue("Nnn", give_away(&values), counts[CELL_INTEGER], counts[CELL_DECIMAL]);
    else if (out) PyErr_SetString(PyExc_ValueError, "bounds lie outside the data");
    else PyErr_NoMemory();
    vec_free(&values);
    PyBuffer_Release(&text);
    PyBuffer_Release(&starts);
    PyBuffer_Release(&stops);
    return result;
}

PyMethodDef cells_functions[] = {
    {"find_cells", py_find_cells, METH_VARARGS, NULL},
    {"short_numbers", py_short_numbers, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
