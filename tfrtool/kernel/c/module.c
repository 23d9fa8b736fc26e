/* The extension module: the functions of all the bind_*.c files. */
#include "bind.h"

#include "cpu.h"
#include "crc32c.h"

extern PyMethodDef cells_functions[];
extern PyMethodDef encode_functions[];
extern PyMethodDef frames_functions[];
extern PyMethodDef memory_functions[];
extern PyMethodDef parse_functions[];
extern PyMethodDef pictures_functions[];
extern PyMethodDef rows_functions[];
extern PyMethodDef scale_functions[];

static PyMethodDef *const tables[] = {
    cells_functions,
    encode_functions,
    frames_functions,
    memory_functions,
    parse_functions,
    pictures_functions,
    rows_functions,
    scale_functions,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tfrtool.kernel._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
    const char *choice = getenv("TFRTOOL_KERNEL");
    bool allow_hardware = !choice || strcmp(choice, "portable") != 0;
    cpu_init(allow_hardware);
    const char *crc = crc32c_init(allow_hardware);
    PyObject *module = memory_init() ? PyModule_Create(&definition) : NULL;
#ifdef Py_GIL_DISABLED /* Threads share only constant tables, and the spares, which have a lock. */
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0) Py_CLEAR(module);
#endif
    for (size_t i = 0; module && i < sizeof tables / sizeof *tables; i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0) Py_CLEAR(module);
    if (module && PyModule_AddStringConstant(module, "CRC", crc) < 0) Py_CLEAR(module);
    return module;
}
