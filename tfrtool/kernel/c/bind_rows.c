/* Numbering, shuffling and gathering the rows of a pipeline. */
#include "bind.h"

#include "draws.h"
#include "gather.h"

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

static PyObject *py_distinct(PyObject *module, PyObject *args) {
    PyObject *list;
    int64_t *out = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &list)) return NULL;
    Py_ssize_t count = PyList_Size(list);
    PyObject *numbers = new_int64s(count, &out);
    return numbers ? Py_BuildValue("NN", number_objects(list, out, (size_t)count), numbers) : NULL;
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
    if (a == b) return true; /* as for two records of one block */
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

/* Copies the references, after taking them. False means that some object is not bytes. */
static bool gather_bytes(const Gather *job, PyObject **out) {
    enum { AHEAD = 16 };
    PyObject **found = malloc((job->count + 1) * sizeof *found);
    bool fine = found != NULL;
    if (fine) gather(job, (uint8_t *)found);
    for (size_t i = 0, count = job->count * job->row_size / sizeof *found; fine && i < count; i++) {
        if (i + AHEAD < count) PREFETCH(found[i + AHEAD]);
        if (!(fine = found[i] && PyBytes_CheckExact(found[i]))) break;
        PyObject *old = out[i];
        out[i] = Py_NewRef(found[i]);
        Py_XDECREF(old);
    }
    free(found);
    return fine;
}

static PyObject *gather_views(const Py_buffer *views, Span *columns, size_t column_count, Span which,
                              Span rows, Py_buffer *out) {
    size_t count = span_size(rows) / 8;
    Gather job = {columns, column_count, which, rows, count, count ? (size_t)out->len / count : 0};
    bool fits = job.row_size * count == (size_t)out->len && (!holds_objects(out) || out->ndim == 1);
    for (size_t i = 0; i < column_count; i++) {
        columns[i] = span_of(&views[i]);
        fits &= holds_objects(&views[i]) == holds_objects(out);
    }
    if (!fits || !gather_is_sound(&job) || (holds_objects(out) && count && job.row_size != sizeof(PyObject *)))
        return PyErr_Format(PyExc_ValueError, "the sizes do not fit");
    if (holds_objects(out)) return PyBool_FromLong(gather_bytes(&job, out->buf));
    PyThreadState *gil = release_gil((size_t)out->len / 16); /* copying is quick work */
    gather(&job, out->buf);
    restore_gil(gil);
    return Py_NewRef(Py_True);
}

static PyObject *py_gather(PyObject *module, PyObject *args) {
    PyObject *tuple, *target, *result = NULL;
    const char *which, *rows; /* of bytes objects, which no other thread can change */
    Py_ssize_t which_size, rows_size;
    Py_buffer out = {0};
    if (!PyArg_ParseTuple(args, "O!y#y#O", &PyTuple_Type, &tuple, &which, &which_size, &rows, &rows_size, &target))
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    Py_buffer *views = calloc(count + 1, sizeof *views);
    Span *columns = calloc(count + 1, sizeof *columns);
    bool fine = (views && columns) || PyErr_NoMemory();
    fine = fine && PyObject_GetBuffer(target, &out, PyBUF_CONTIG | PyBUF_FORMAT) == 0;
    for (size_t i = 0; fine && i < count; i++)
        fine = PyObject_GetBuffer(PyTuple_GetItem(tuple, (Py_ssize_t)i), &views[i], PyBUF_CONTIG_RO | PyBUF_FORMAT) == 0;
    if (fine)
        result = gather_views(views, columns, count, (Span){(uint8_t *)which, (uint8_t *)which + which_size},
                              (Span){(uint8_t *)rows, (uint8_t *)rows + rows_size}, &out);
    for (size_t i = 0; views && i < count; i++) PyBuffer_Release(&views[i]);
    PyBuffer_Release(&out);
    free(views);
    free(columns);
    return result;
}

PyMethodDef rows_functions[] = {
    {"int64_range", py_int64_range, METH_VARARGS, NULL},
    {"distinct", py_distinct, METH_VARARGS, NULL},
    {"philox", py_philox, METH_VARARGS, NULL},
    {"picks", py_picks, METH_VARARGS, NULL},
    {"swap_forward", py_swap_forward, METH_VARARGS, NULL},
    {"gather", py_gather, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
