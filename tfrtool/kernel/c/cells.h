/* The cells of a table's text: where they are, and what they hold. */
#ifndef TFRTOOL_CELLS_H
#define TFRTOOL_CELLS_H

#include "bytes.h"

typedef enum { CELLS_FOUND, CELLS_MISFIT, CELLS_NO_MEMORY } CellsOutcome;

/* Appends each cell's bounds to `starts` and `stops`, as twin.find_cells describes. */
CellsOutcome find_cells(Span text, const Span *marks, size_t mark_count, Vec *starts, Vec *stops);

typedef enum { CELL_INTEGER = 1, CELL_DECIMAL = 2, CELL_STRING = 4, CELL_OTHER = 8 } CellForm;

/* Sets each cell's form and value, as twin.read_cells describes. False if bounds do not fit. */
bool read_cells(Span text, Span starts, Span stops, uint8_t *forms, double *values);

#endif
