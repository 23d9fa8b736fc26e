/* Encoding columns as payloads. */
#include "bind.h"

#include "encode.h"

enum { VIEWS_PER_COLUMN = 4 };

static bool borrow_output_column(PyObject *tuple, size_t rows, Py_buffer *views, OutputColumn *column) {
    int kind;
    if (!PyArg_ParseTuple(tuple, "y*iy*y*y*", &views[0], &kind, &views[1], &views[2], &views[3]))
        return false;
    *column = (OutputColumn){.name = span_of(&views[0]), .kind = (Kind)kind, .lengths = span_of(&views[1]),
                             .values = span_of(&views[2]), .text_bounds = span_of(&views[3])};
    if (output_column_is_sound(column, rows)) return true;
    PyErr_SetString(PyExc_ValueError, "a column's lengths do not fit its values");
    return false;
}

static PyObject *py_encode(PyObject *module, PyObject *args) {
    PyObject *list, *result = NULL;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(args, "O!n", &PyList_Type, &list, &rows)) return NULL;
    size_t count = (size_t)PyList_Size(list), work = 0;
    Py_buffer *views = calloc(count * VIEWS_PER_COLUMN + 1, sizeof *views);
    OutputColumn *columns = calloc(count + 1, sizeof *columns);
    bool ready = (views && columns && rows >= 0) || PyErr_NoMemory();
    for (size_t i = 0; ready && i < count; i++) {
        ready = borrow_output_column(PyList_GetItem(list, (Py_ssize_t)i), (size_t)rows,
                                     &views[i * VIEWS_PER_COLUMN], &columns[i]);
        if (ready) work += span_size(columns[i].values);
    }
    Vec out = {0}, bounds = {0};
    if (ready) {
        PyThreadState *gil = release_gil(work);
        bool encoded = encode_rows(columns, count, (size_t)rows, &out, &bounds);
        restore_gil(gil);
        result = encoded ? Py_BuildValue("NN", give_away(&out), give_away(&bounds)) : PyErr_NoMemory();
    }
    for (size_t i = 0; views && i < count * VIEWS_PER_COLUMN; i++) PyBuffer_Release(&views[i]);
    vec_free(&out);
    vec_free(&bounds);
    free(views);
    free(columns);
    return result;
}

PyMethodDef encode_functions[] = {
    {"encode", py_encode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
