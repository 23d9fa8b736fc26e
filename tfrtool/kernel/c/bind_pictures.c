/* Decoding and resizing pictures. */
#include "bind.h"

#include "jpeg.h"
#include "jpeg_render.h"
#include "resample.h"

#define AXIS_FORMAT "(ddddiii)"
#define AXIS_FIELDS(axis) &axis.start, &axis.stop, &axis.low, &axis.high, &axis.scaled, &axis.first, &axis.length

/* Whether the buffer has exactly rows * columns items of this size. Dividing cannot overflow. */
static bool has_size(const Py_buffer *view, int64_t rows, int64_t columns, uint64_t item_size) {
    uint64_t size = (uint64_t)view->len;
    return size % item_size == 0 && size / item_size == (uint64_t)rows * (uint64_t)columns;
}

/* Whether `out` has room for the result, as bytes or, with a scale and offset per channel, as floats. */
static bool output_fits(const Py_buffer *out, int64_t rows, int64_t columns, int32_t channels,
                        const Py_buffer *scales, const Py_buffer *offsets) {
    uint64_t pixel_size = (uint64_t)channels * (scales->len ? 4 : 1);
    if (rows < 1 || columns < 1 || channels < 1 || scales->len != offsets->len) return false;
    if (!has_size(out, rows, columns, pixel_size)) return false;
    return !scales->len ||
           ((uint64_t)scales->len == pixel_size && holds_floats(scales) && holds_floats(offsets) && holds_floats(out));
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
    if (scales.len) job.scales = scales.buf, job.offsets = offsets.buf;
    bool fits = resampling_is_sound(&job) && has_size(&pixels, job.height, job.width, (uint64_t)job.channels) &&
                output_fits(&out, job.down.length, job.across.length, job.channels, &scales, &offsets);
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

static PyObject *py_jpeg_shape(PyObject *module, PyObject *data) {
    Py_buffer file;
    if (PyObject_GetBuffer(data, &file, PyBUF_SIMPLE) < 0) return NULL;
    JpegHeader *header = jpeg_open(span_of(&file));
    PyObject *shape = header ? Py_BuildValue("iii", header->height, header->width, header->count) : Py_NewRef(Py_None);
    free(header);
    PyBuffer_Release(&file);
    return shape;
}

/* A job, with the buffers that it holds until the GIL is back. */
typedef struct {
    JpegJob job;
    Py_buffer file, scales, offsets, out;
    bool is_done;
} HeldJob;

static bool hold_job(HeldJob *held, PyObject *fields) {
    JpegJob *job = &held->job;
    Extent *x = &job->across, *y = &job->down;
    PyObject *data;
    int flip, channels_first;
    /* Only bytes are taken, since they cannot change while the GIL is released. */
    if (!PyArg_ParseTuple(fields, "Sii((iiii)(ii)(iiii)p)py*y*w*", &data, &job->reduction, &job->channels,
                          &x->crop_start, &y->crop_start, &x->crop_stop, &y->crop_stop, &x->scaled, &y->scaled,
                          &x->window_start, &y->window_start, &x->window_stop, &y->window_stop, &flip,
                          &channels_first, &held->scales, &held->offsets, &held->out) ||
        PyObject_GetBuffer(data, &held->file, PyBUF_SIMPLE) < 0)
        return false;
    job->file = span_of(&held->file), job->out = held->out.buf;
    job->flip = flip, job->channels_first = channels_first;
    if (held->scales.len) job->scales = held->scales.buf, job->offsets = held->offsets.buf;
    int64_t rows = (int64_t)y->window_stop - y->window_start, columns = (int64_t)x->window_stop - x->window_start;
    if (output_fits(&held->out, rows, columns, job->channels, &held->scales, &held->offsets)) return true;
    PyErr_SetString(PyExc_ValueError, "the sizes do not fit");
    return false;
}

static PyObject *py_render_jpegs(PyObject *module, PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    if (count < 0) return NULL;
    HeldJob *jobs = calloc((size_t)count + 1, sizeof *jobs);
    if (!jobs) return PyErr_NoMemory();
    size_t coded_size = 0;
    bool fine = true;
    for (Py_ssize_t i = 0; fine && i < count; i++) {
        PyObject *fields = PyList_GetItem(list, i);
        fine = fields && (fields == Py_None || hold_job(&jobs[i], fields));
        coded_size += (size_t)jobs[i].file.len;
    }
    PyThreadState *gil = release_gil(16 * coded_size); /* each coded byte takes long */
    for (Py_ssize_t i = 0; fine && i < count; i++) jobs[i].is_done = jobs[i].file.obj && jpeg_render(&jobs[i].job);
    restore_gil(gil);
    PyObject *declined = fine ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (declined && !jobs[i].is_done) append_or_clear(&declined, PyLong_FromSsize_t(i));
        Py_buffer *views[] = {&jobs[i].file, &jobs[i].scales, &jobs[i].offsets, &jobs[i].out};
        for (size_t k = 0; k < sizeof views / sizeof *views; k++) PyBuffer_Release(views[k]);
    }
    free(jobs);
    return declined;
}

PyMethodDef pictures_functions[] = {
    {"jpeg_shape", py_jpeg_shape, METH_O, NULL},
    {"render_jpegs", py_render_jpegs, METH_O, NULL},
    {"resample", py_resample, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
