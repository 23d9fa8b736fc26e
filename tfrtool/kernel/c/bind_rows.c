/* Numbering, shuffling and gathering the rows of a pipeline. */
#include "bind.h"

#include "draws.h"

/* New bytes with room for `count` int64, at which `*items` then points. */
static PyObject *new_int64s(Py_ssize_t count, int64_t **items) {
    if (count < 0 || count > PY_SSIZE_T_MAX / 8) return PyErr_Format(PyExc_ValueError, "no such count");
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, 8 * count);
    if (bytes) *items = (int64_t *)PyBytes_AsString(bytes);
    return bytes;
}

static PyObject *py_int64_range(PyObject *module, PyObject *args) {
    Py_ssize_t start, end;
    int64_t *out = NULL;
    if (!PyArg_ParseTuple(args, "nn", &start, &end)) return NULL;
    PyObject *numbers = new_int64s(0 <= start && start <= end ? end - start : -1, &out);
    for (Py_ssize_t at = start; numbers && at < end; at++) *out++ = at;
    return numbers;
}

static PyObject *py_distinct(PyObject *module, PyObject *sequence) {
    int64_t *out = NULL;
    PyObject *tuple = PySequence_Tuple(sequence);
    PyObject *numbers = tuple ? new_int64s(PyTuple_Size(tuple), &out) : NULL;
    PyObject *result = numbers ? Py_BuildValue("NN", number_objects(tuple, out), numbers) : NULL;
    Py_XDECREF(tuple);
    return result;
}

static PyObject *py_philox(PyObject *module, PyObject *args) {
    unsigned long long key, stream, start;
    Py_ssize_t count;
    int64_t *out = NULL;
    if (!PyArg_ParseTuple(args, "KKKn", &key, &stream, &start, &count)) return NULL;
    PyObject *words = new_int64s(count, &out);
    if (words) philox(key, stream, start, (size_t)count, out);
    return words;
}

static PyObject *py_picks(PyObject *module, PyObject *args) {
    Py_buffer words;
    long long front, size, end;
    int64_t *out = NULL;
    if (!PyArg_ParseTuple(args, "y*LLL", &words, &front, &size, &end)) return NULL;
    Py_ssize_t count = words.len / 8;
    bool fits = size > 0 && 0 <= front && front <= end && count <= end - front;
    PyObject *picks = fits ? new_int64s(count, &out) : PyErr_Format(PyExc_ValueError, "too few to pick from");
    for (Py_ssize_t i = 0; picks && i < count; i++, front++) {
        uint64_t choices = (uint64_t)(end - front < size ? end - front : size);
        out[i] = front + (int64_t)((uint64_t)int64_at(span_of(&words), (size_t)i) % choices);
    }
    PyBuffer_Release(&words);
    return picks;
}

static bool swap_in_list(PyObject *list, Py_ssize_t first, Py_ssize_t second) {
    PyObject *a = PyList_GetItem(list, first), *b = a ? PyList_GetItem(list, second) : NULL;
    if (!b) return false;
    Py_INCREF(a);
    PyList_SetItem(list, first, Py_NewRef(b));
    return PyList_SetItem(list, second, a) == 0;
}

static bool swap_in_array(Py_buffer *array, Py_ssize_t first, Py_ssize_t second) {
    if (first < 0 || second < 0 || first >= array->len / 8 || second >= array->len / 8) {
        PyErr_SetString(PyExc_IndexError, "index out of range");
        return false;
    }
    uint8_t *a = (uint8_t *)array->buf + 8 * first, *b = (uint8_t *)array->buf + 8 * second, held[8];
    memcpy(held, a, 8);
    memmove(a, b, 8);
    memcpy(b, held, 8);
    return true;
}

static PyObject *py_swap_forward(PyObject *module, PyObject *args) {
    PyObject *items;
    Py_ssize_t front;
    Py_buffer picks, array = {0};
    if (!PyArg_ParseTuple(args, "Ony*", &items, &front, &picks)) return NULL;
    bool is_list = PyList_Check(items);
    bool fine = is_list || PyObject_GetBuffer(items, &array, PyBUF_WRITABLE) == 0;
    for (Py_ssize_t i = 0; fine && i < picks.len / 8; i++) {
        Py_ssize_t pick = (Py_ssize_t)int64_at(span_of(&picks), (size_t)i);
        fine = is_list ? swap_in_list(items, front + i, pick) : swap_in_array(&array, front + i, pick);
    }
    PyBuffer_Release(&array);
    PyBuffer_Release(&picks);
    return fine ? Py_NewRef(Py_None) : NULL;
}

static bool gather(const Py_buffer *columns, size_t column_count, Span which, Span rows, Py_buffer *out) {
    size_t count = span_size(rows) / 8, size = count ? (size_t)out->len / count : 0;
    if (span_size(which) != span_size(rows) || size * count != (size_t)out->len) return false;
    for (size_t i = 0; size && i < count; i++) {
        uint64_t column = (uint64_t)int64_at(which, i), row = (uint64_t)int64_at(rows, i);
        /* Both factors are checked, so that their product cannot overflow. */
        if (column >= column_count || row > INT32_MAX || size > UINT32_MAX ||
            (row + 1) * size > (uint64_t)columns[column].len)
            return false;
        uint8_t *to = (uint8_t *)out->buf + i * size;
        const uint8_t *from = (const uint8_t *)columns[column].buf + row * size;
        if (size == 8) memmove(to, from, 8); /* a known size compiles to one move */
        else if (size == 4) memmove(to, from, 4);
        else memmove(to, from, size);
    }
    return true;
}

static PyObject *py_gather(PyObject *module, PyObject *args) {
    PyObject *list;
    Py_buffer which, rows, out;
    if (!PyArg_ParseTuple(args, "O!y*y*w*", &PyList_Type, &list, &which, &rows, &out)) return NULL;
    size_t count = (size_t)PyList_Size(list);
    Py_buffer *columns = calloc(count + 1, sizeof *columns);
    bool fine = columns || PyErr_NoMemory();
    for (size_t i = 0; fine && i < count; i++) {
        PyObject *column = PyList_GetItem(list, (Py_ssize_t)i);
        fine = column && PyObject_GetBuffer(column, &columns[i], PyBUF_SIMPLE) == 0;
    }
    if (fine) {
        PyThreadState *gil = release_gil((size_t)out.len / 16); /* copying is quick work */
        fine = gather(columns, count, span_of(&which), span_of(&rows), &out);
        restore_gil(gil);
        if (!fine) PyErr_SetString(PyExc_ValueError, "the sizes do not fit");
    }
    for (size_t i = 0; columns && i < count; i++) PyBuffer_Release(&columns[i]);
    free(columns);
    PyBuffer_Release(&which);
    PyBuffer_Release(&rows);
    PyBuffer_Release(&out);
    return fine ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_gather_objects(PyObject *module, PyObject *args) {
    PyObject *columns;
    Py_buffer which, rows;
    if (!PyArg_ParseTuple(args, "O!y*y*", &PyTuple_Type, &columns, &which, &rows)) return NULL;
    PyObject *list = which.len == rows.len ? PyList_New(0) : PyErr_Format(PyExc_ValueError, "the sizes do not fit");
    for (size_t i = 0; list && i < (size_t)rows.len / 8; i++) {
        PyObject *column = PyTuple_GetItem(columns, (Py_ssize_t)int64_at(span_of(&which), i));
        append_or_clear(&list, column ? PySequence_GetItem(column, (Py_ssize_t)int64_at(span_of(&rows), i)) : NULL);
    }
    PyBuffer_Release(&which);
    PyBuffer_Release(&rows);
    return list;
}

PyMethodDef rows_functions[] = {
    {"int64_range", py_int64_range, METH_VARARGS, NULL},
    {"distinct", py_distinct, METH_O, NULL},
    {"philox", py_philox, METH_VARARGS, NULL},
    {"picks", py_picks, METH_VARARGS, NULL},
    {"swap_forward", py_swap_forward, METH_VARARGS, NULL},
    {"gather", py_gather, METH_VARARGS, NULL},
    {"gather_objects", py_gather_objects, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
