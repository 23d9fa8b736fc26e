#include "gather.h"

bool gather_is_sound(const Gather *job) {
    if (span_size(job->which) != 8 * job->count || span_size(job->rows) != 8 * job->count) return false;
    /* Both factors are limited, so that their product cannot overflow. */
    if (job->row_size > UINT32_MAX) return false;
    for (size_t i = 0; i < job->count; i++) {
        uint64_t column = (uint64_t)int64_at(job->which, i), row = (uint64_t)int64_at(job->rows, i);
        if (column >= job->column_count || row > INT32_MAX ||
            (row + 1) * job->row_size > span_size(job->columns[column]))
            return false;
    }
    return true;
}

HOT void copy_rows(Gather job, size_t size, uint8_t *out) {
    for (size_t i = 0; i < job.count; i++) {
        const uint8_t *column = job.columns[int64_at(job.which, i)].at;
        memmove(out + i * size, column + (size_t)int64_at(job.rows, i) * size, size);
    }
}

void gather(const Gather *job, uint8_t *out) {
    /* A known size compiles to one move. */
    if (job->row_size == 8) copy_rows(*job, 8, out);
    else if (job->row_size == 4) copy_rows(*job, 4, out);
    else if (job->row_size) copy_rows(*job, job->row_size, out);
}
