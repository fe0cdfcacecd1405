/* Reads each module's symbols and DWARF with libdw, which also finds separate debug files. */
#include "report/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

struct place {
    const char *function, *file, *folder;
    int line;
};

json_t *safe_string(const char *text, size_t size)
{
    char copy[PATH_MAX], escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

    snprintf(copy, sizeof(copy), "%.*s", (int)MIN(size, sizeof(copy) - 1), text);
    return json_string(text_escape(escaped, sizeof(escaped), copy));
}

static json_t *text_or_null(const char *text)
{
    return text ? safe_string(text, PATH_MAX) : json_null();
}

/* Each module has a session of its own, in which its addresses are those of its file. */
static Dwfl_Module *open_module(unsigned index, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    static Dwfl *sessions[BOARD_MODULES];
    static Dwfl_Module *modules[BOARD_MODULES];

    if (!sessions[index] && (sessions[index] = dwfl_begin(&callbacks))) {
        modules[index] = dwfl_report_elf(sessions[index], path, path, -1, 0, true);
        dwfl_report_end(sessions[index], NULL, NULL);
    }
    return modules[index];
}

static void add_frame(json_t *frames, const char *module, uint64_t offset,
                      const struct place *place)
{
    char joined[PATH_MAX], resolved[PATH_MAX];
    const char *file = place->file;

    if (file && *file != '/' && place->folder &&
        snprintf(joined, sizeof(joined), "%s/%s", place->folder, file) < (int)sizeof(joined) &&
        realpath(joined, resolved))
        file = resolved;
    json_array_append_new(
        frames, json_pack("{so so so so sI}", "function", text_or_null(place->function), "file",
                          text_or_null(file), "line",
                          file && place->line > 0 ? json_integer(place->line) : json_null(),
                          "module", text_or_null(module), "offset", (json_int_t)offset));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* Adds a frame for each inlined call at the address, and leaves `place` at the outermost call. */
static void add_inlined(json_t *frames, Dwfl_Module *module, const char *path, uint64_t offset,
                        struct place *place)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = dwfl_module_addrdie(module, offset, &bias), *inner = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    int count = 0;

    /* The first call gives the scopes of an inlined function's definition, not of its use. */
    if (unit && dwarf_getscopes(unit, offset - bias, &inner) > 0 &&
        !dwarf_getsrcfiles(unit, &files, NULL))
        count = dwarf_getscopes_die(inner, &scopes);
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);

        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)
            continue;
        place->function = dwarf_diename(&scopes[i]);
        if (tag == DW_TAG_subprogram)
            break;
        add_frame(frames, path, offset, place);
        place->function = NULL;
        place->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        place->line = (int)number_of(&scopes[i], DW_AT_call_line);
    }
    free(inner);
    free(scopes);
}

/* Returns false at main(), above which there is only the C library. */
static bool describe_frame(json_t *frames, const struct board *board, uint64_t frame)
{
    unsigned index = (unsigned)(frame >> FRAME_MODULE_SHIFT) - 1;
    uint64_t offset = (frame & ((1ULL << FRAME_MODULE_SHIFT) - 1)) - 1; /* inside the call */
    const char *path = index < BOARD_MODULES && memchr(board->modules[index].path, 0, PATH_MAX)
                           ? board->modules[index].path
                           : NULL;
    Dwfl_Module *module = path ? open_module(index, path) : NULL;
    Dwfl_Line *line = module ? dwfl_module_getsrc(module, offset) : NULL;
    struct place place = {0};
    GElf_Sym symbol;
    GElf_Off within;

    if (line) {
        place.file = dwfl_lineinfo(line, NULL, &place.line, NULL, NULL, NULL);
        place.folder = dwfl_line_comp_dir(line);
        add_inlined(frames, module, path, offset, &place);
    }
    if (module && !place.function) {
        const char *name = dwfl_module_addrinfo(module, offset, &within, &symbol, NULL, NULL, NULL);

        place.function = name && within < symbol.st_size ? name : NULL;
    }
    add_frame(frames, path, offset, &place);
    return !place.function || strcmp(place.function, "main") != 0;
}

json_t *symbols_describe(const struct board *board, const struct trace *trace)
{
    json_t *frames = json_array();

    for (unsigned i = 0; i < TRACE_FRAMES && trace->frames[i]; i++) {
        if (!describe_frame(frames, board, trace->frames[i]))
            break;
    }
    return frames;
}
