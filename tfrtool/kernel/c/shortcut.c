/* Values are only checked here, and left pending. column_settle decodes many of one column at a
   time. So no branch depends on an entry's kind, which cannot be guessed when each record has its
   keys in another order. */
#include "shortcut.h"

enum {
    KEY_OFFSET = 4, /* 0A a 0A size */
    FRAMING = 6,    /* 12 b kind c 0A d */
    OVERHEAD = 8,   /* what `a` counts besides the key and the value */
    MAX_SIZE = 0x7F /* the most that one byte of a varint can say */
};

void shortcut_expect(Column *column, Kind kind) {
    size_t key_size = span_size(column->name);
    Expected *expected = &column->expected;
    *expected = (Expected){.kind = (uint8_t)kind};
    if (kind == KIND_NONE || key_size + OVERHEAD > MAX_SIZE) return;
    expected->head_mask = first_bytes(key_size);
    expected->opening = 0x0A000Au | (uint32_t)key_size << 24;
    expected->framing = 0x000A02000412u | (uint64_t)TAG(kind, WIRE_BYTES) << 16;
    expected->key_size = (uint8_t)key_size;

    /* Any bytes are a sound string, and any multiple of four are floats. Varints are sound if the
       last is complete and none can be too long. */
    size_t most = MAX_SIZE - OVERHEAD - key_size;
    if (kind == KIND_INT64 && most > MAX_VARINT_SIZE) most = MAX_VARINT_SIZE;
    expected->size_below = (uint8_t)(most + 1);
    expected->zero_in_size = kind == KIND_FLOAT ? 3 : 0;
    expected->zero_in_last_byte = kind == KIND_INT64 ? 0x80 : 0;
}

/* The entry's first four bytes, without `a`. */
HOT uint32_t opening_of(const uint8_t *entry) { return load_le32(entry) & 0xFFFF00FFu; }

HOT bool has_key_of(const Column *column, const uint8_t *entry, size_t left) {
    const Expected *expected = &column->expected;
    const uint8_t *key = entry + KEY_OFFSET;
    uint64_t head = load_le64(key) & expected->head_mask;
    if ((head ^ column->name_ends.head) | (opening_of(entry) ^ expected->opening)) return false;
    size_t size = expected->key_size;
    if (!UNLIKELY(size > 8)) return true;
    return KEY_OFFSET + size <= left && load_le64(key + size - 8) == column->name_ends.tail &&
           same_middle(key, column->name.at, size);
}

HOT Column *look_up_key(const Table *table, const uint8_t *entry, size_t left) {
    size_t size = entry[3];
    if ((opening_of(entry) & 0x80FFFFFFu) != 0x0A000Au || KEY_OFFSET + size > left) return NULL;
    Span key = {entry + KEY_OFFSET, entry + KEY_OFFSET + size};
    return *find_slot(table->slots, table->slot_count, key, load_name_ends(key.at, size));
}

Status shortcut_take(Table *table, Span *map, int32_t row) {
    const uint8_t *at = map->at, *map_end = map->end;
    Column *previous = table->previous;
    if (!previous) return OK;
    /* A key is loaded as eight bytes, however short it is. */
    for (size_t left; (left = (size_t)(map_end - at)) >= KEY_OFFSET + 8;) {
        size_t a = at[1];
        if (a > MAX_SIZE || a + 2 > left) break;
        Column *column = previous->follower;
        if (UNLIKELY(!has_key_of(column, at, left))) {
            if (!(column = look_up_key(table, at, left))) break;
            previous->follower = column;
        }

        const Expected *expected = &column->expected;
        size_t size = a - OVERHEAD - expected->key_size; /* huge if `a` is too small */
        if (size >= expected->size_below || column->last_row == row) break;
        const uint8_t *end = at + 2 + a, *value = end - size;
        uint64_t framing = load_le64(value - 8) >> 8 * (8 - FRAMING);
        /* The multiplication adds the value's size to b, c and d. */
        if (framing != expected->framing + size * 0x010001000100u) break;
        if ((size & expected->zero_in_size) | (end[-1] & expected->zero_in_last_byte)) break;

        if (column->wanted) {
            Vec *pending = &column->pending;
            if (UNLIKELY(pending->size == pending->capacity)) REQUIRE(column_settle(column), NO_MEMORY);
            Pending *added = (Pending *)(pending->data + pending->size);
            pending->size += sizeof *added;
            *added = (Pending){value, row};
        }
        column->last_row = row;
        previous = column;
        at = end;
    }
    map->at = at;
    table->previous = previous;
    return OK;
}
