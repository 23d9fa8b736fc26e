/* What the bind_*.c files share. They are the Python face of the kernel, and twin.py documents
   what each of their functions does. */
#ifndef TFRTOOL_BIND_H
#define TFRTOOL_BIND_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "bytes.h"

/* Below this many bytes, taking the GIL back would cost more than the work. */
#define RELEASE_GIL_FROM 16384

static inline PyThreadState *release_gil(size_t work) {
    return work >= RELEASE_GIL_FROM ? PyEval_SaveThread() : NULL;
}

static inline void restore_gil(PyThreadState *state) {
    if (state) PyEval_RestoreThread(state);
}

static inline Span span_of(const Py_buffer *view) {
    static const uint8_t nothing[1];
    const uint8_t *start = view->len ? view->buf : nothing;
    return (Span){start, start + view->len};
}

static inline bool holds_floats(const Py_buffer *view) {
    return view->len % 4 == 0 && (view->len == 0 || (uintptr_t)view->buf % 4 == 0);
}

/* Whether it is a NumPy array of objects. */
static inline bool holds_objects(const Py_buffer *view) { return view->format && strcmp(view->format, "O") == 0; }

/* Makes the type of what give_away returns. The module calls it once. */
bool memory_init(void);
/* Moves the vector's bytes into a new Python object and leaves it empty. */
PyObject *give_away(Vec *vec);

PyObject *bytes_of(Span span);
/* Appends a new reference, which may be NULL, to the list. A failure clears the list. */
void append_or_clear(PyObject **list, PyObject *item);
/* Sets numbers[i] for each of a list's `count` items, and returns a list of the distinct ones. */
PyObject *number_objects(PyObject *list, int64_t *numbers, size_t count);

/* A sequence of byte strings, held so that they can be read without the GIL. */
typedef struct {
    PyObject *owner;
    Span *spans;
    Py_ssize_t count;
    size_t total_size;
} Strings;

bool strings_borrow(Strings *strings, PyObject *sequence);
/* Borrows the payloads that `list` and `rows` name, as twin.payloads describes. */
bool strings_select(Strings *strings, PyObject *list, Span rows);
void strings_release(Strings *strings);

#endif
