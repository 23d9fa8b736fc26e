/* The tables of a baseline JPEG, grey or YCbCr, that has one scan (ITU-T T.81, annexes B and C). */
#ifndef TFRTOOL_JPEG_HEADER_H
#define TFRTOOL_JPEG_HEADER_H

#include "bytes.h"

enum { QUICK_BITS = 10, END_OF_BLOCK = 128, JPEG_TABLES = 4 };

/* A Huffman code with the bits of its value. Byte 0 is their length together, byte 1 the value's
   length, and byte 2 how many coefficients further the value lies, or END_OF_BLOCK. 0 is no code. */
typedef uint32_t Code;

typedef struct {
    bool is_defined;
    Code quick[1 << QUICK_BITS]; /* by the next bits of the stream; 0 for a longer code */
    Code all[256];               /* shortest first */
    uint32_t ends[17];           /* for each length, the first 16 bits that start a longer code */
    int32_t shifts[17];          /* for each length, a code's index in `all` minus the code */
} Huffman;

typedef struct {
    int32_t across, down; /* blocks in each unit of the scan */
    const Huffman *dc, *ac;
    const int32_t *steps; /* of quantisation, row by row */
} Component;

typedef struct {
    int32_t height, width, count, restart_interval;
    Component components[3];
    bool zeros_are_detail; /* whether, in some table, a code of all zeros does not end a block */
    Span scan; /* from the coded data to the end of the file */
    Huffman huffman[2][JPEG_TABLES];
    int32_t steps[JPEG_TABLES][64];
    bool has_steps[JPEG_TABLES];
} JpegHeader;

/* Where each coefficient goes in a block. Past the 64th they all go to one spare place. */
extern const uint8_t jpeg_zigzag[64 + END_OF_BLOCK];

/* `header` must be zeroed. False for any other kind of file. */
bool jpeg_read_header(Span file, JpegHeader *header);

#endif
