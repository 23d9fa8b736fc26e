#include "bind.h"

#include "frames.h"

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

static Py_ssize_t memory_length(PyObject *self) { return (Py_ssize_t)((Memory *)self)->vec.size; }

static PyType_Slot memory_slots[] = {{Py_bf_getbuffer, memory_getbuffer},
                                     {Py_sq_length, memory_length},
                                     {Py_tp_dealloc, memory_dealloc},
                                     {0, NULL}};

static PyType_Spec memory_spec = {"tfrtool.kernel._native.Memory", sizeof(Memory), 0,
                                  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                  memory_slots};

bool memory_init(void) { return (memory_type = PyType_FromSpec(&memory_spec)) != NULL; }

PyObject *give_away(Vec *vec) {
    if (vec->size == 0) {
        vec_free(vec);
        return PyByteArray_FromStringAndSize(NULL, 0);
    }
    Memory *memory = PyObject_New(Memory, (PyTypeObject *)memory_type);
    if (memory) memory->vec = *vec;
    else vec_free(vec);
    *vec = (Vec){0};
    return (PyObject *)memory;
}

static PyObject *py_allocate(PyObject *module, PyObject *args) {
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "n", &size)) return NULL;
    if (size < 0) return PyErr_Format(PyExc_ValueError, "negative count");
    Vec vec = {0};
    return vec_extend(&vec, (size_t)size) ? give_away(&vec) : PyErr_NoMemory();
}

static PyObject *py_hold_spares(PyObject *module, PyObject *args) {
    int change;
    if (!PyArg_ParseTuple(args, "i", &change)) return NULL;
    spares_hold(change);
    return Py_NewRef(Py_None);
}

PyMethodDef memory_functions[] = {
    {"allocate", py_allocate, METH_VARARGS, NULL},
    {"hold_spares", py_hold_spares, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

/* Distinct objects, told apart by identity and numbered in order of arrival. */

typedef struct {
    PyObject *object;
    int64_t number;
} Seen;

HOT Seen *slot_of(Seen *slots, size_t slot_count, PyObject *object) {
    size_t at = (size_t)((uint64_t)(uintptr_t)object * 0x9E3779B97F4A7C15u >> 32);
    while (slots[at &= slot_count - 1].object && slots[at].object != object) at++;
    return &slots[at];
}

PyObject *number_objects(PyObject *list, int64_t *numbers, size_t count) {
    /* Most lists name a few blocks many times. Only when these slots fill up is there one per item. */
    Seen few[256] = {{0}}, *slots = few;
    size_t slot_count = 256, found = 0;
    PyObject *distinct = PyList_New(0);
    for (size_t i = 0; distinct && i < count; i++) {
        PyObject *object = PyList_GetItem(list, (Py_ssize_t)i);
        Seen *slot = slot_of(slots, slot_count, object);
        if (!slot->object) {
            *slot = (Seen){object, (int64_t)found++};
            if (!object || PyList_Append(distinct, object) < 0) Py_CLEAR(distinct);
        }
        numbers[i] = slot->number;
        if (distinct && slots == few && found > 64) {
            while (slot_count < 2 * count) slot_count *= 2;
            if (!(slots = calloc(slot_count, sizeof *slots))) {
                Py_DECREF(distinct);
                return PyErr_NoMemory();
            }
            for (size_t k = 0; k < 256; k++)
                if (few[k].object) *slot_of(slots, slot_count, few[k].object) = few[k];
        }
    }
    if (slots != few) free(slots);
    return distinct;
}

/* Strings */

bool strings_borrow(Strings *strings, PyObject *sequence) {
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

void strings_release(Strings *strings) {
    Py_XDECREF(strings->owner);
    free(strings->spans);
}

PyObject *bytes_of(Span span) {
    return PyBytes_FromStringAndSize((const char *)span.at, (Py_ssize_t)span_size(span));
}

void append_or_clear(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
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

/* The contents of bytes or of Memory, which stay in place as long as the object lives. */
static bool find_bytes(PyObject *object, Span *span) {
    char *start;
    Py_ssize_t size;
    if (Py_TYPE(object) == (PyTypeObject *)memory_type) {
        start = (char *)((Memory *)object)->vec.data;
        size = (Py_ssize_t)((Memory *)object)->vec.size;
    } else if (PyBytes_AsStringAndSize(object, &start, &size) < 0) {
        return false;
    }
    *span = (Span){(uint8_t *)start, (uint8_t *)start + size};
    return true;
}

/* Reads a source. Whatever holds its bytes is added to `owners`. */
static bool source_borrow(Source *source, PyObject *object, PyObject *owners) {
    bool is_payload = PyBytes_Check(object);
    PyObject *data = is_payload ? Py_NewRef(object) : PyObject_GetAttrString(object, "data");
    bool fine = data && find_bytes(data, &source->data) && PyList_Append(owners, data) == 0;
    Py_XDECREF(data);
    if (!fine || is_payload) return fine;
    PyObject *bounds = PyObject_GetAttrString(object, "bounds");
    fine = bounds && PyObject_GetBuffer(bounds, &source->bounds, PyBUF_SIMPLE) == 0;
    Py_XDECREF(bounds);
    return fine;
}

bool strings_select(Strings *strings, PyObject *list, Span rows) {
    if (PyList_Size(list) < 0) return false;
    size_t count = (size_t)PyList_Size(list);
    int64_t *numbers = malloc((count + 1) * sizeof *numbers);
    strings->spans = count <= INT32_MAX ? malloc((count + 1) * sizeof(Span)) : NULL;
    strings->count = (Py_ssize_t)count;
    PyObject *distinct = numbers && strings->spans ? number_objects(list, numbers, count) : PyErr_NoMemory();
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
    return fine;
}
