/* Parsing payloads. */
#include "bind.h"

#include "parse.h"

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

PyMethodDef parse_functions[] = {
    {"parse", py_parse, METH_VARARGS, NULL},
    {"parse_frames", py_parse_frames, METH_VARARGS, NULL},
    {"decode", py_decode, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
