/* Finding the cells of a table's text, and reading them. */
#include "bind.h"

#include "cells.h"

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
    Vec starts = {0}, stops = {0};
    if (strings_borrow(&marks, sequence) && marks_are_sound(&marks)) {
        PyThreadState *gil = release_gil((size_t)text.len);
        CellsOutcome outcome = find_cells(span_of(&text), marks.spans, (size_t)marks.count, &starts, &stops);
        restore_gil(gil);
        result = outcome == CELLS_FOUND    ? Py_BuildValue("NN", give_away(&starts), give_away(&stops))
                 : outcome == CELLS_MISFIT ? Py_NewRef(Py_None)
                                           : PyErr_NoMemory();
    }
    vec_free(&starts);
    vec_free(&stops);
    strings_release(&marks);
    PyBuffer_Release(&text);
    return result;
}

static PyObject *py_read_cells(PyObject *module, PyObject *args) {
    Py_buffer text, starts, stops;
    if (!PyArg_ParseTuple(args, "y*y*y*", &text, &starts, &stops)) return NULL;
    PyObject *result = NULL;
    Vec forms = {0}, values = {0};
    size_t count = (size_t)starts.len / 8;
    if (vec_extend(&forms, count) && vec_extend(&values, count * sizeof(double))) {
        PyThreadState *gil = release_gil(values.size);
        bool fits = read_cells(span_of(&text), span_of(&starts), span_of(&stops), forms.data,
                               VEC_ITEMS(values, double));
        restore_gil(gil);
        result = fits ? Py_BuildValue("NN", give_away(&forms), give_away(&values))
                      : PyErr_Format(PyExc_ValueError, "bounds lie outside the data");
    } else {
        PyErr_NoMemory();
    }
    vec_free(&forms);
    vec_free(&values);
    PyBuffer_Release(&text);
    PyBuffer_Release(&starts);
    PyBuffer_Release(&stops);
    return result;
}

PyMethodDef cells_functions[] = {
    {"find_cells", py_find_cells, METH_VARARGS, NULL},
    {"read_cells", py_read_cells, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
