/* Decoding and resizing pictures. */
#include "bind.h"

#include "jpeg.h"
#include "resample.h"

#define AXIS_FORMAT "(ddddiii)"
#define AXIS_FIELDS(axis) &axis.start, &axis.stop, &axis.low, &axis.high, &axis.scaled, &axis.first, &axis.length

/* Whether the buffer has exactly rows * columns items of this size. Dividing cannot overflow. */
static bool has_size(const Py_buffer *view, int32_t rows, int32_t columns, uint64_t item_size) {
    uint64_t size = (uint64_t)view->len;
    return size % item_size == 0 && size / item_size == (uint64_t)rows * (uint64_t)columns;
}

static PyObject *py_resample(PyObject *module, PyObject *args) {
    Resampling job = {0};
    Py_buffer pixels, scales, offsets, out;
    int cubic, flip, channels_first;
    if (!PyArg_ParseTuple(args, "y*(iii)" AXIS_FORMAT AXIS_FORMAT "pppy*y*w*", &pixels, &job.height, &job.width,
                          &job.channels, AXIS_FIELDS(job.down), AXIS_FIELDS(job.across), &cubic, &flip,
                          &channels_first, &scales, &offsets, &out))
        return NULL;
    job.pixels = pixels.buf;
    job.cubic = cubic, job.flip = flip, job.channels_first = channels_first;
    uint64_t channels = (uint64_t)job.channels;
    bool fits = resampling_is_sound(&job) && has_size(&pixels, job.height, job.width, channels) &&
                has_size(&out, job.down.length, job.across.length, scales.len ? 4 * channels : channels) &&
                scales.len == offsets.len;
    if (scales.len) {
        fits = fits && (uint64_t)scales.len == 4 * channels && holds_floats(&scales) && holds_floats(&offsets) &&
               holds_floats(&out);
        job.scales = scales.buf, job.offsets = offsets.buf;
    }
    PyObject *result = NULL;
    if (fits) {
        PyThreadState *gil = release_gil((size_t)pixels.len + (size_t)out.len);
        bool done = resample(&job, out.buf);
        restore_gil(gil);
        result = done ? Py_NewRef(Py_None) : PyErr_NoMemory();
    } else {
        PyErr_SetString(PyExc_ValueError, "the sizes do not fit");
    }
    Py_buffer *views[] = {&pixels, &scales, &offsets, &out};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) PyBuffer_Release(views[i]);
    return result;
}

static PyObject *py_decode_jpeg(PyObject *module, PyObject *args) {
    JpegTarget target;
    PyObject *data;
    Py_buffer out;
    /* Only bytes are taken, since they cannot change while the GIL is released. */
    if (!PyArg_ParseTuple(args, "Si(iiii)(iii)w*", &data, &target.reduction, &target.left, &target.top, &target.right,
                          &target.bottom, &target.height, &target.width, &target.channels, &out))
        return NULL;
    const uint8_t *start = (const uint8_t *)PyBytes_AsString(data);
    Span file = {start, start + PyBytes_Size(data)};
    target.pixels = out.buf;
    bool done = target.channels > 0 && has_size(&out, target.height, target.width, (uint64_t)target.channels);
    if (done) {
        PyThreadState *gil = release_gil(16 * span_size(file)); /* each coded byte takes long */
        done = jpeg_decode(file, &target);
        restore_gil(gil);
    }
    PyBuffer_Release(&out);
    return PyBool_FromLong(done);
}

PyMethodDef pictures_functions[] = {
    {"decode_jpeg", py_decode_jpeg, METH_VARARGS, NULL},
    {"resample", py_resample, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
