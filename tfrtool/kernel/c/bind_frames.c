/* Checking, cutting, reading and writing frames. */
#include "bind.h"

#ifndef _WIN32
#include <unistd.h>
#endif

#include "crc32c.h"
#include "frames.h"

static PyObject *py_masked_crc(PyObject *module, PyObject *args) {
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "y*", &view)) return NULL;
    uint32_t crc = masked_crc32c(span_of(&view).at, (size_t)view.len);
    PyBuffer_Release(&view);
    return PyLong_FromUnsignedLong(crc);
}

static bool check_start(Py_buffer *view, Py_ssize_t start) {
    if (start >= 0 && start <= view->len) return true;
    PyBuffer_Release(view);
    PyErr_SetString(PyExc_ValueError, "start lies outside the data");
    return false;
}

static PyObject *py_scan(PyObject *module, PyObject *args) {
    Py_buffer view;
    Py_ssize_t start;
    unsigned long long max_length;
    if (!PyArg_ParseTuple(args, "y*nK", &view, &start, &max_length) || !check_start(&view, start))
        return NULL;
    Vec bounds = {0};
    PyThreadState *gil = release_gil((size_t)(view.len - start));
    Stop stop = scan_frames(span_of(&view), (size_t)start, max_length, &bounds);
    restore_gil(gil);
    PyBuffer_Release(&view);
    if (stop != STOP_NO_MEMORY) return Py_BuildValue("Ni", give_away(&bounds), (int)stop);
    vec_free(&bounds);
    return PyErr_NoMemory();
}

static PyObject *py_find_header(PyObject *module, PyObject *args) {
    Py_buffer view;
    Py_ssize_t start;
    if (!PyArg_ParseTuple(args, "y*n", &view, &start) || !check_start(&view, start)) return NULL;
    PyThreadState *gil = release_gil((size_t)(view.len - start));
    int64_t offset = find_header(span_of(&view), (size_t)start);
    restore_gil(gil);
    PyBuffer_Release(&view);
    return PyLong_FromLongLong(offset);
}

static PyObject *split(Span data, Span bounds, Py_ssize_t head, Py_ssize_t tail) {
    size_t bound_count = span_size(bounds) / 8;
    PyObject *pieces = PyList_New(bound_count ? (Py_ssize_t)bound_count - 1 : 0);
    for (size_t i = 0; pieces && i + 1 < bound_count; i++) {
        int64_t start = int64_at(bounds, i), end = int64_at(bounds, i + 1);
        if (head < 0 || tail < 0 || start < 0 || end < start || (uint64_t)end > span_size(data) ||
            end - start < head || end - start - head < tail) {
            PyErr_SetString(PyExc_ValueError, "bounds lie outside the data");
            Py_CLEAR(pieces);
        } else {
            PyObject *piece = bytes_of((Span){data.at + start + head, data.at + end - tail});
            if (!piece || PyList_SetItem(pieces, (Py_ssize_t)i, piece) < 0) Py_CLEAR(pieces);
        }
    }
    return pieces;
}

static PyObject *py_split(PyObject *module, PyObject *args) {
    Py_buffer data, bounds;
    Py_ssize_t head = 0, tail = 0;
    if (!PyArg_ParseTuple(args, "y*y*|nn", &data, &bounds, &head, &tail)) return NULL;
    PyObject *pieces = split(span_of(&data), span_of(&bounds), head, tail);
    PyBuffer_Release(&data);
    PyBuffer_Release(&bounds);
    return pieces;
}

/* A short string that was made earlier in the same call. Columns of words repeat themselves. */
typedef struct {
    uint64_t key; /* its bytes, then its size in the highest byte */
    PyObject *object;
} Word;

enum { WORD_BITS = 12, FEWEST_FOR_WORDS = 256, LONG_PIECE = 4096 };

/* Long pieces are made blank, and filled later without the GIL. */
typedef struct {
    char *to;
    Span from;
} Blank;

static PyObject *blank_bytes(Vec *blanks, Span piece) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)span_size(piece));
    if (!bytes || vec_append(blanks, &(Blank){PyBytes_AsString(bytes), piece}, sizeof(Blank))) return bytes;
    Py_DECREF(bytes);
    return PyErr_NoMemory();
}

static void fill_blanks(Vec *blanks, size_t total_size) {
    const Blank *each = VEC_ITEMS(*blanks, Blank);
    PyThreadState *gil = release_gil(blanks->size ? total_size / 16 : 0); /* copying is quick work */
    for (size_t i = 0; i < VEC_COUNT(*blanks, Blank); i++) memcpy(each[i].to, each[i].from.at, span_size(each[i].from));
    restore_gil(gil);
    vec_free(blanks);
}

static PyObject *piece_as_bytes(Word *words, Vec *blanks, Span piece, const uint8_t *data_end) {
    size_t size = span_size(piece);
    if (size >= LONG_PIECE) return blank_bytes(blanks, piece);
    if (!words || size > 7 || data_end - piece.at < 8) return bytes_of(piece);
    uint64_t key = (load_le64(piece.at) & (((uint64_t)1 << 8 * size) - 1)) | (uint64_t)size << 56;
    Word *word = &words[key * 0x9E3779B97F4A7C15u >> (64 - WORD_BITS)];
    if (word->object && word->key == key) return Py_NewRef(word->object);
    *word = (Word){key, bytes_of(piece)};
    return word->object;
}

static bool split_into(Span data, Span bounds, PyObject **out, size_t count) {
    Word *words = count >= FEWEST_FOR_WORDS ? calloc(1 << WORD_BITS, sizeof *words) : NULL;
    Vec blanks = {0};
    bool fine = true;
    for (size_t i = 0; fine && i < count; i++) {
        int64_t start = int64_at(bounds, i), end = int64_at(bounds, i + 1);
        PyObject *piece = start < 0 || end < start || (uint64_t)end > span_size(data)
                              ? PyErr_Format(PyExc_ValueError, "bounds lie outside the data")
                              : piece_as_bytes(words, &blanks, (Span){data.at + start, data.at + end}, data.end);
        if (!(fine = piece != NULL)) break;
        PyObject *old = out[i];
        out[i] = piece;
        Py_XDECREF(old);
    }
    free(words);
    fill_blanks(&blanks, span_size(data));
    return fine;
}

static PyObject *py_split_into(PyObject *module, PyObject *args) {
    Py_buffer data, bounds, out = {0};
    PyObject *target;
    if (!PyArg_ParseTuple(args, "y*y*O", &data, &bounds, &target)) return NULL;
    size_t count = bounds.len >= 8 ? (size_t)bounds.len / 8 - 1 : 0;
    bool fine = PyObject_GetBuffer(target, &out, PyBUF_CONTIG | PyBUF_FORMAT) == 0;
    if (fine && !(fine = holds_objects(&out) && (size_t)out.len == count * sizeof(PyObject *)))
        PyErr_SetString(PyExc_ValueError, "the sizes do not fit");
    fine = fine && split_into(span_of(&data), span_of(&bounds), out.buf, count);
    PyBuffer_Release(&data);
    PyBuffer_Release(&bounds);
    PyBuffer_Release(&out);
    return fine ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_frame(PyObject *module, PyObject *sequence) {
    Strings payloads = {0};
    PyObject *framed = NULL;
    if (strings_borrow(&payloads, sequence)) {
        size_t size = payloads.total_size + (size_t)payloads.count * FRAME_OVERHEAD;
        framed = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    }
    if (framed) {
        uint8_t *out = (uint8_t *)PyBytes_AsString(framed);
        PyThreadState *gil = release_gil(payloads.total_size);
        for (Py_ssize_t i = 0; i < payloads.count; i++) out = write_frame(out, payloads.spans[i]);
        restore_gil(gil);
    }
    strings_release(&payloads);
    return framed;
}

static PyObject *py_payloads(PyObject *module, PyObject *args) {
    PyObject *sources;
    Py_buffer rows;
    if (!PyArg_ParseTuple(args, "Oy*", &sources, &rows)) return NULL;
    Strings payloads = {0};
    PyObject *list = strings_select(&payloads, sources, span_of(&rows)) ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; list && i < payloads.count; i++)
        append_or_clear(&list, bytes_of(payloads.spans[i]));
    PyBuffer_Release(&rows);
    strings_release(&payloads);
    return list;
}

#ifndef _WIN32
static PyObject *py_read_ranges(PyObject *module, PyObject *args) {
    int file;
    const char *raw_starts, *raw_sizes; /* of bytes objects, which no other thread can change */
    Py_ssize_t starts_size, sizes_size;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "iy#y#w*", &file, &raw_starts, &starts_size, &raw_sizes, &sizes_size, &view))
        return NULL;
    Span starts = {(const uint8_t *)raw_starts, (const uint8_t *)raw_starts + starts_size};
    Span sizes = {(const uint8_t *)raw_sizes, (const uint8_t *)raw_sizes + sizes_size};
    size_t filled = 0;
    bool fine = starts_size == sizes_size;
    PyThreadState *gil = PyEval_SaveThread();
    for (size_t i = 0; fine && i < span_size(sizes) / 8; i++) {
        size_t size = (size_t)int64_at(sizes, i);
        fine = size <= (size_t)view.len - filled &&
               pread(file, (char *)view.buf + filled, size, (off_t)int64_at(starts, i)) == (ssize_t)size;
        filled += size;
    }
    PyEval_RestoreThread(gil);
    fine &= filled == (size_t)view.len;
    PyBuffer_Release(&view);
    return PyBool_FromLong(fine);
}
#endif

PyMethodDef frames_functions[] = {
    {"masked_crc", py_masked_crc, METH_VARARGS, NULL},
    {"scan", py_scan, METH_VARARGS, NULL},
    {"find_header", py_find_header, METH_VARARGS, NULL},
    {"split", py_split, METH_VARARGS, NULL},
    {"split_into", py_split_into, METH_VARARGS, NULL},
    {"frame", py_frame, METH_O, NULL},
    {"payloads", py_payloads, METH_VARARGS, NULL},
#ifndef _WIN32
    {"read_ranges", py_read_ranges, METH_VARARGS, NULL},
#endif
    {NULL, NULL, 0, NULL},
};
