#include "spares.h"

#include "bytes.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

/* Nobody waits for the lock, since a fork can leave it taken for ever. malloc and free stand in. */
#ifdef _MSC_VER
#include <intrin.h>
static volatile long lock, holders;
static bool try_lock(void) { return !_InterlockedExchange(&lock, 1); }
static void unlock(void) { _InterlockedExchange(&lock, 0); }
#else
#include <stdatomic.h>
static atomic_int lock, holders;
static bool try_lock(void) { return !atomic_exchange(&lock, 1); }
static void unlock(void) { lock = 0; }
#endif

/* Sizes are rounded up to a class, four per doubling, from 16 KiB to 448 MiB. */
enum { CLASSES = 60, HUGE_PAGE = 2 << 20, MOST_BYTES = 512 << 20 };

typedef struct Spare {
    struct Spare *next;
} Spare;

static Spare *spares[CLASSES];
static size_t spare_bytes;

static size_t size_of_class(int class) { return (size_t)(4 + class % 4) << (12 + class / 4); }

/* The smallest class that holds `size`. CLASSES means that such memory is not kept. */
static int class_for(size_t size) {
    if (size < size_of_class(0) || !holders) return CLASSES;
    int class = 0;
    while (class < CLASSES && size_of_class(class) < size) class++;
    return class;
}

static void free_all(void) {
    for (int class = 0; class < CLASSES; class++)
        for (Spare *spare; (spare = spares[class]); free(spare)) spares[class] = spare->next;
    spare_bytes = 0;
}

static void *take(int class) {
    size_t size = size_of_class(class);
    if (try_lock()) {
        Spare *spare = spares[class];
        if (spare) spares[class] = spare->next, spare_bytes -= size;
        unlock();
        if (spare) return spare;
    }
#ifdef MADV_HUGEPAGE /* one fault then does for 512 pages */
    void *aligned;
    if (size >= HUGE_PAGE && posix_memalign(&aligned, HUGE_PAGE, size) == 0) {
        madvise(aligned, size, MADV_HUGEPAGE);
        return aligned;
    }
#endif
    return malloc(size);
}

void *spares_grow(void *data, size_t used, size_t capacity, size_t *wanted) {
    int class = class_for(*wanted);
    if (class == CLASSES) return realloc(data, *wanted);
    void *grown = take(class);
    if (!grown) return NULL;
    if (used) memcpy(grown, data, used);
    spares_give(data, capacity);
    *wanted = size_of_class(class);
    return grown;
}

void spares_give(void *data, size_t capacity) {
    int class = class_for(capacity);
    if (class == CLASSES || size_of_class(class) != capacity || !try_lock()) {
        free(data);
        return;
    }
    if (spare_bytes + capacity > MOST_BYTES) free_all(); /* they are of sizes that nobody asks for */
    *(Spare *)data = (Spare){spares[class]};
    spares[class] = data;
    spare_bytes += capacity;
    unlock();
}

void spares_hold(int change) {
    holders += change;
    if (holders || !try_lock()) return;
    free_all();
    unlock();
}
