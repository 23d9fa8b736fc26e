/* The Python face of the kernel. twin.py documents what each function does. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#ifndef _WIN32
#include <unistd.h>
#endif

#include "cpu.h"
#include "crc32c.h"
#include "draws.h"
#include "encode.h"
#include "frames.h"
#include "parse.h"
#include "pixels.h"
#include "scale.h"

/* Below this many bytes, taking the GIL back would cost more than the work. */
#define RELEASE_GIL_FROM 16384

static PyThreadState *release_gil(size_t work) {
    return work >= RELEASE_GIL_FROM ? PyEval_SaveThread() : NULL;
}

static void restore_gil(PyThreadState *state) {
    if (state) PyEval_RestoreThread(state);
}

static Span span_of(const Py_buffer *view) {
    static const uint8_t nothing[1];
    const uint8_t *start = view->len ? view->buf : nothing;
    return (Span){start, start + view->len};
}

/* Memory: a vector handed to Python without a copy. */

typedef struct {
    PyObject_HEAD
    Vec vec;
} Memory;

static PyObject *memory_type;

static int memory_getbuffer(PyObject *self, Py_buffer *view, int flags) {
    Vec *vec = &((Memory *)self)->vec;
    return PyBuffer_FillInfo(view, self, vec->data, (Py_ssize_t)vec->size, 0, flags);
}

static void memory_dealloc(PyObject *self) {
    PyObject *type = (PyObject *)Py_TYPE(self);
    vec_free(&((Memory *)self)->vec);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyType_Slot memory_slots[] = {
    {Py_bf_getbuffer, memory_getbuffer}, {Py_tp_dealloc, memory_dealloc}, {0, NULL}};

static PyType_Spec memory_spec = {"tfrtool.kernel._native.Memory", sizeof(Memory), 0,
                                  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                  memory_slots};

/* Moves the vector's bytes into a new Python object and leaves it empty. */
static PyObject *give_away(Vec *vec) {
    if (vec->size == 0) {
        vec_free(vec);
        return PyByteArray_FromStringAndSize(NULL, 0);
    }
    Memory *memory = PyObject_New(Memory, (PyTypeObject *)memory_type);
    if (memory) memory->vec = *vec;
    else free(vec->data);
    *vec = (Vec){0};
    return (PyObject *)memory;
}

/* Distinct objects, told apart by identity and numbered in order of arrival. */

typedef struct {
    PyObject *object;
    int64_t number;
} Seen;

/* Sets numbers[i] for each item of a tuple, and returns the list of the distinct ones. */
static PyObject *number_objects(PyObject *tuple, int64_t *numbers) {
    size_t count = (size_t)PyTuple_Size(tuple), slot_count = 4;
    while (slot_count < 2 * count) slot_count *= 2;
    Seen *slots = calloc(slot_count, sizeof *slots);
    PyObject *distinct = slots ? PyList_New(0) : PyErr_NoMemory();
    for (size_t i = 0; distinct && i < count; i++) {
        PyObject *object = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        size_t at = (size_t)((uint64_t)(uintptr_t)object * 0x9E3779B97F4A7C15u >> 32);
        while (slots[at &= slot_count - 1].object && slots[at].object != object) at++;
        if (!slots[at].object) {
            slots[at] = (Seen){object, PyList_Size(distinct)};
            if (PyList_Append(distinct, object) < 0) Py_CLEAR(distinct);
        }
        numbers[i] = slots[at].number;
    }
    free(slots);
    return distinct;
}

/* Strings: a sequence of bytes objects, held so that they can be read without the GIL. */

typedef struct {
    PyObject *owner;
    Span *spans;
    Py_ssize_t count;
    size_t total_size;
} Strings;

static bool strings_borrow(Strings *strings, PyObject *sequence) {
    if (!(strings->owner = PySequence_Tuple(sequence))) return false;
    strings->count = PyTuple_Size(strings->owner);
    if (strings->count > INT32_MAX ||
        !(strings->spans = calloc((size_t)strings->count + 1, sizeof(Span)))) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < strings->count; i++) {
        char *data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(strings->owner, i), &data, &size) < 0) return false;
        strings->spans[i] = (Span){(uint8_t *)data, (uint8_t *)data + size};
        strings->total_size += (size_t)size;
    }
    return true;
}

static void strings_release(Strings *strings) {
    Py_XDECREF(strings->owner);
    free(strings->spans);
}

static PyObject *bytes_of(Span span) {
    return PyBytes_FromStringAndSize((const char *)span.at, (Py_ssize_t)span_size(span));
}

/* Appends a new reference, which may be NULL, to the list. A failure clears the list. */
static void append_or_clear(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* Framing */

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

/* Parsing a batch */

/* Sets the table to keep the named columns, or all of them when `wanted` is None. */
static bool want(Table *table, Strings *names, PyObject *wanted) {
    table->want_all = wanted == Py_None;
    if (table->want_all) return true;
    if (!strings_borrow(names, wanted)) return false;
    for (Py_ssize_t i = 0; i < names->count; i++) {
        Column *column = table_column(table, names->spans[i]);
        if (!column) return PyErr_NoMemory() != NULL;
        column->wanted = true;
    }
    return true;
}

static bool finish_columns(Table *table) {
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++)
        if (!column_finish(VEC_ITEMS(table->columns, Column *)[i])) return false;
    return true;
}

static bool parse_all(const Strings *payloads, Table *features, Table *lists, Vec *verdicts) {
    uint8_t *out = vec_extend(verdicts, (size_t)payloads->count);
    for (int32_t row = 0; out && row < payloads->count; row++) {
        if (row + 1 < payloads->count) prefetch_payload(payloads->spans[row + 1]);
        Verdict verdict = parse_payload(payloads->spans[row], row, features, lists);
        if (verdict == VERDICT_NO_MEMORY) return false;
        out[row] = (uint8_t)verdict;
        if (row == 0 && payloads->count > 1) {
            size_t like_it = payloads->total_size / (span_size(payloads->spans[0]) + 1) + 2;
            table_reserve(features, like_it < (size_t)payloads->count ? like_it : (size_t)payloads->count);
        }
    }
    return out && finish_columns(features) && finish_columns(lists);
}

/* A dict from name to `convert(column)`, for the columns that some record has. */
static PyObject *export_table(Table *table, PyObject *(*convert)(Column *)) {
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        if (column->cells.size == 0 && column->steps.size == 0) continue;
        PyObject *name = PyUnicode_FromStringAndSize((const char *)column->name.at,
                                                     (Py_ssize_t)span_size(column->name));
        PyObject *value = name ? convert(column) : NULL;
        if (!value || PyDict_SetItem(dict, name, value) < 0) Py_CLEAR(dict);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *export_column(Column *column) {
    Py_ssize_t cell_count = (Py_ssize_t)VEC_COUNT(column->cells, Cell);
    return Py_BuildValue("niiiNNNNNN", cell_count, column->kind_mask, column->min_length,
                         column->max_length, give_away(&column->cells), give_away(&column->steps),
                         give_away(&column->ints), give_away(&column->floats),
                         give_away(&column->text), give_away(&column->text_bounds));
}

/* Parses and then releases `payloads`, if they were borrowed. */
static PyObject *parse(Strings payloads, bool borrowed, PyObject *wanted_features, PyObject *wanted_lists) {
    PyObject *result = NULL;
    Strings feature_names = {0}, list_names = {0};
    Table features = {0}, lists = {0};
    Vec verdicts = {0};
    if (borrowed && want(&features, &feature_names, wanted_features) &&
        want(&lists, &list_names, wanted_lists)) {
        PyThreadState *gil = release_gil(payloads.total_size);
        bool parsed = parse_all(&payloads, &features, &lists, &verdicts);
        restore_gil(gil);
        result = !parsed ? PyErr_NoMemory()
                         : Py_BuildValue("NNN", bytes_of((Span){verdicts.data, verdicts.data + verdicts.size}),
                                         export_table(&features, export_column),
                                         export_table(&lists, export_column));
    }
    vec_free(&verdicts);
    table_free(&features);
    table_free(&lists);
    strings_release(&payloads);
    strings_release(&feature_names);
    strings_release(&list_names);
    return result;
}

static PyObject *py_parse(PyObject *module, PyObject *args) {
    PyObject *sequence, *wanted_features, *wanted_lists;
    if (!PyArg_ParseTuple(args, "OOO", &sequence, &wanted_features, &wanted_lists)) return NULL;
    Strings payloads = {0};
    bool borrowed = strings_borrow(&payloads, sequence);
    return parse(payloads, borrowed, wanted_features, wanted_lists);
}

static bool find_payload(Span data, Span bounds, int64_t row, Span *payload) {
    if (row < 0 || (uint64_t)row + 1 >= span_size(bounds) / 8) return false;
    int64_t start = int64_at(bounds, (size_t)row), end = int64_at(bounds, (size_t)row + 1);
    if (start < 0 || end < start || end - start < FRAME_OVERHEAD || (uint64_t)end > span_size(data))
        return false;
    *payload = (Span){data.at + start + HEADER_SIZE, data.at + end - FOOTER_SIZE};
    return true;
}

/* A source of payloads: a block, or one payload, which has no bounds. */
typedef struct {
    Span data;
    Py_buffer bounds;
} Source;

/* Reads a source. Whatever holds its bytes is added to `owners`. */
static bool source_borrow(Source *source, PyObject *object, PyObject *owners) {
    bool is_payload = PyBytes_Check(object);
    PyObject *data = is_payload ? Py_NewRef(object) : PyObject_GetAttrString(object, "data");
    char *start;
    Py_ssize_t size;
    bool fine = data && PyBytes_AsStringAndSize(data, &start, &size) == 0 && PyList_Append(owners, data) == 0;
    Py_XDECREF(data);
    if (fine) source->data = (Span){(uint8_t *)start, (uint8_t *)start + size};
    if (!fine || is_payload) return fine;
    PyObject *bounds = PyObject_GetAttrString(object, "bounds");
    fine = bounds && PyObject_GetBuffer(bounds, &source->bounds, PyBUF_SIMPLE) == 0;
    Py_XDECREF(bounds);
    return fine;
}

/* Borrows the payloads that `sequence` and `rows` name, as twin.payloads describes. */
static bool strings_select(Strings *strings, PyObject *sequence, Span rows) {
    PyObject *tuple = PySequence_Tuple(sequence);
    if (!tuple) return false;
    size_t count = (size_t)PyTuple_Size(tuple);
    int64_t *numbers = calloc(count + 1, sizeof *numbers);
    strings->spans = count <= INT32_MAX ? calloc(count + 1, sizeof(Span)) : NULL;
    strings->count = (Py_ssize_t)count;
    PyObject *distinct = numbers && strings->spans ? number_objects(tuple, numbers) : PyErr_NoMemory();
    size_t source_count = distinct ? (size_t)PyList_Size(distinct) : 0;
    Source *sources = calloc(source_count + 1, sizeof *sources);
    bool fine = distinct && (sources || PyErr_NoMemory()) && (strings->owner = PyList_New(0));
    for (size_t i = 0; fine && i < source_count; i++)
        fine = source_borrow(&sources[i], PyList_GetItem(distinct, (Py_ssize_t)i), strings->owner);
    for (size_t i = 0; fine && i < count; i++) {
        const Source *source = &sources[numbers[i]];
        strings->spans[i] = source->data;
        fine = span_size(rows) / 8 == count &&
               (!source->bounds.obj ||
                find_payload(source->data, span_of(&source->bounds), int64_at(rows, i), &strings->spans[i]));
        if (fine) strings->total_size += span_size(strings->spans[i]);
        else PyErr_SetString(PyExc_ValueError, "bounds lie outside the data");
    }
    for (size_t i = 0; sources && i < source_count; i++) PyBuffer_Release(&sources[i].bounds);
    free(sources);
    free(numbers);
    Py_XDECREF(distinct);
    Py_DECREF(tuple);
    return fine;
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

static PyObject *py_parse_frames(PyObject *module, PyObject *args) {
    PyObject *sources, *wanted_features, *wanted_lists;
    Py_buffer rows;
    if (!PyArg_ParseTuple(args, "Oy*OO", &sources, &rows, &wanted_features, &wanted_lists)) return NULL;
    Strings payloads = {0};
    bool borrowed = strings_select(&payloads, sources, span_of(&rows));
    PyBuffer_Release(&rows);
    return parse(payloads, borrowed, wanted_features, wanted_lists);
}

/* Parsing one record */

/* Byte offsets into a column's vectors of values. */
typedef struct {
    size_t ints, floats, strings;
} Mark;

/* The cell as (kind, values). `next` says where its values begin, and moves past them. */
static PyObject *export_cell(const Column *column, Cell cell, Mark *next) {
    PyObject *values;
    if (cell.kind == KIND_INT64 || cell.kind == KIND_FLOAT) {
        bool ints = cell.kind == KIND_INT64;
        size_t size = (size_t)cell.length * (ints ? 8 : 4), *start = ints ? &next->ints : &next->floats;
        const char *data = (const char *)(ints ? column->ints.data : column->floats.data);
        values = PyBytes_FromStringAndSize(size ? data + *start : NULL, (Py_ssize_t)size);
        *start += size;
    } else {
        values = PyList_New(0);
        for (int32_t i = 0; values && i < cell.length; i++, next->strings += sizeof(Span))
            append_or_clear(&values, bytes_of(*(Span *)(column->strings.data + next->strings)));
    }
    PyObject *kind = PyLong_FromLong(cell.kind);
    PyObject *feature = kind && values ? PyTuple_Pack(2, kind, values) : NULL;
    Py_XDECREF(kind);
    Py_XDECREF(values);
    return feature;
}

static PyObject *export_feature(Column *column) {
    return export_cell(column, VEC_ITEMS(column->cells, Cell)[0], &(Mark){0});
}

static PyObject *export_feature_list(Column *column) {
    Mark next = {0};
    PyObject *steps = PyList_New(0);
    for (size_t i = 0; steps && i < VEC_COUNT(column->cells, Cell); i++)
        append_or_clear(&steps, export_cell(column, VEC_ITEMS(column->cells, Cell)[i], &next));
    return steps;
}

static PyObject *py_decode(PyObject *module, PyObject *payload) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(payload, &data, &size) < 0) return NULL;
    Table features = {.want_all = true}, lists = {.want_all = true};
    Verdict verdict = parse_payload((Span){(uint8_t *)data, (uint8_t *)data + size}, 0, &features, &lists);
    PyObject *result = verdict == VERDICT_NO_MEMORY
                           ? PyErr_NoMemory()
                           : Py_BuildValue("iNN", (int)verdict, export_table(&features, export_feature),
                                           export_table(&lists, export_feature_list));
    table_free(&features);
    table_free(&lists);
    return result;
}

/* Encoding */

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

/* Pipelines */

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

static bool holds_floats(const Py_buffer *view) {
    return view->len % 4 == 0 && (view->len == 0 || (uintptr_t)view->buf % 4 == 0);
}

/* Whether the buffers suit scaling `count` values. If not, an error is set. */
static bool can_scale(const Py_buffer *scales, const Py_buffer *offsets, const Py_buffer *out, size_t count) {
    return (scales->len > 0 && scales->len == offsets->len && (size_t)out->len / 4 == count &&
            holds_floats(scales) && holds_floats(offsets) && holds_floats(out)) ||
           PyErr_Format(PyExc_ValueError, "the sizes do not fit");
}

static PyObject *py_scale(PyObject *module, PyObject *args) {
    Py_buffer values, scales, offsets, out;
    if (!PyArg_ParseTuple(args, "y*y*y*w*", &values, &scales, &offsets, &out)) return NULL;
    bool fits = can_scale(&scales, &offsets, &out, (size_t)values.len);
    if (fits) {
        PyThreadState *gil = release_gil((size_t)values.len);
        scale(values.buf, (size_t)values.len, scales.buf, offsets.buf, (size_t)scales.len / 4, out.buf);
        restore_gil(gil);
    }
    PyBuffer_Release(&values);
    PyBuffer_Release(&scales);
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&out);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_scale_feature(PyObject *module, PyObject *args) {
    PyObject *sources, *result = NULL;
    Py_buffer rows, name, scales, offsets, out;
    if (!PyArg_ParseTuple(args, "Oy*y*y*y*w*", &sources, &rows, &name, &scales, &offsets, &out)) return NULL;
    Strings payloads = {0};
    if (strings_select(&payloads, sources, span_of(&rows))) {
        size_t count = (size_t)payloads.count, size = count ? (size_t)out.len / 4 / count : 0;
        if (can_scale(&scales, &offsets, &out, count * size)) {
            PyThreadState *gil = release_gil(payloads.total_size);
            bool fits = scale_feature(payloads.spans, (int32_t)count, span_of(&name), size, scales.buf,
                                      offsets.buf, (size_t)scales.len / 4, out.buf);
            restore_gil(gil);
            result = PyBool_FromLong(fits);
        }
    }
    strings_release(&payloads);
    Py_buffer *views[] = {&rows, &name, &scales, &offsets, &out};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) PyBuffer_Release(views[i]);
    return result;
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

#ifndef _WIN32
static PyObject *py_read_ranges(PyObject *module, PyObject *args) {
    int file;
    const char *raw_starts, *raw_sizes; /* of bytes objects, which no other thread can change */
    Py_ssize_t starts_size, sizes_size, total = 0;
    if (!PyArg_ParseTuple(args, "iy#y#", &file, &raw_starts, &starts_size, &raw_sizes, &sizes_size)) return NULL;
    Span starts = {(const uint8_t *)raw_starts, (const uint8_t *)raw_starts + starts_size};
    Span sizes = {(const uint8_t *)raw_sizes, (const uint8_t *)raw_sizes + sizes_size};
    size_t count = span_size(sizes) / 8;
    bool fits = starts_size == sizes_size;
    for (size_t i = 0; fits && i < count; i++)
        if ((fits = int64_at(sizes, i) >= 0 && int64_at(sizes, i) <= INT32_MAX - total))
            total += (Py_ssize_t)int64_at(sizes, i);
    if (!fits) return PyErr_Format(PyExc_ValueError, "the sizes do not fit");
    PyObject *data = PyBytes_FromStringAndSize(NULL, total);
    if (!data) return NULL;
    char *out = PyBytes_AsString(data);
    PyThreadState *gil = PyEval_SaveThread();
    for (size_t i = 0; fits && i < count; out += int64_at(sizes, i++))
        fits = pread(file, out, (size_t)int64_at(sizes, i), (off_t)int64_at(starts, i)) == int64_at(sizes, i);
    PyEval_RestoreThread(gil);
    if (fits) return data;
    Py_DECREF(data);
    return PyBytes_FromStringAndSize(NULL, 0);
}
#endif

static PyMethodDef methods[] = {
    {"masked_crc", py_masked_crc, METH_VARARGS, NULL},
    {"scan", py_scan, METH_VARARGS, NULL},
    {"find_header", py_find_header, METH_VARARGS, NULL},
    {"split", py_split, METH_VARARGS, NULL},
    {"frame", py_frame, METH_O, NULL},
    {"parse", py_parse, METH_VARARGS, NULL},
    {"parse_frames", py_parse_frames, METH_VARARGS, NULL},
    {"decode", py_decode, METH_O, NULL},
    {"encode", py_encode, METH_VARARGS, NULL},
    {"payloads", py_payloads, METH_VARARGS, NULL},
    {"int64_range", py_int64_range, METH_VARARGS, NULL},
    {"distinct", py_distinct, METH_O, NULL},
    {"philox", py_philox, METH_VARARGS, NULL},
    {"picks", py_picks, METH_VARARGS, NULL},
    {"swap_forward", py_swap_forward, METH_VARARGS, NULL},
    {"scale", py_scale, METH_VARARGS, NULL},
    {"scale_feature", py_scale_feature, METH_VARARGS, NULL},
    {"gather", py_gather, METH_VARARGS, NULL},
    {"gather_objects", py_gather_objects, METH_VARARGS, NULL},
#ifndef _WIN32
    {"read_ranges", py_read_ranges, METH_VARARGS, NULL},
#endif
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tfrtool.kernel._native",
                                 .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) {
    const char *choice = getenv("TFRTOOL_KERNEL");
    bool allow_hardware = !choice || strcmp(choice, "portable") != 0;
    cpu_init(allow_hardware);
    const char *crc = crc32c_init(allow_hardware);
    if (!(memory_type = PyType_FromSpec(&memory_spec))) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "CRC", crc) < 0) Py_CLEAR(module);
    return module;
}
