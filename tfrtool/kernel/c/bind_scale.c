/* Turning pixels into floats. */
#include "bind.h"

#include "pixels.h"
#include "scale.h"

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

PyMethodDef scale_functions[] = {
    {"scale", py_scale, METH_VARARGS, NULL},
    {"scale_feature", py_scale_feature, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
