/* The cells of a table's text: where they are, and the numbers that they spell. */
#ifndef TFRTOOL_CELLS_H
#define TFRTOOL_CELLS_H

#include "bytes.h"

typedef enum { CELLS_FOUND, CELLS_MISFIT, CELLS_NO_MEMORY } CellsOutcome;

/* Appends each cell's start and stop to `bounds`, as twin.find_cells describes. */
CellsOutcome find_cells(Span text, const Span *marks, size_t mark_count, Vec *bounds);

typedef enum { CELL_INTEGER, CELL_DECIMAL, CELL_OTHER, CELL_FORM_COUNT } CellForm;

/* Reads a cell as twin.short_numbers describes. `value` is set unless the form is CELL_OTHER. */
CellForm read_short_number(Span cell, double *value);

#endif
