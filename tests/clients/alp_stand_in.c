/* Stands in for ViALUX's library, with a DLP650LNIR. The file "mirrors" holds what it shows, a byte a mirror.
   The file "played" holds a sequence that was played once: its lit time and period as two longs, and its pictures.
   The file "fault" makes AlpSeqPut give the code that is in it. */
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 800, COLUMNS = 1280, SEQUENCES = 2, DEVICE = 77 };
enum { NOT_ONLINE = 1001, NOT_IDLE, NOT_AVAILABLE, BAD_PARAMETER = 1005, MEMORY_FULL = 1007, IN_USE };
typedef unsigned long Id;

static struct {
    int allocated, asked_uninterrupted, uninterrupted;
    long pictures, timing[2];
    unsigned char* mirrors;
} sequences[SEQUENCES];
static int playing = -1;

static int unknown(Id device, Id id) { return device != DEVICE || id >= SEQUENCES || !sequences[id].allocated; }

long AlpDevAlloc(long serial, long flags, Id* device) {
    *device = DEVICE;
    return flags != 0 ? BAD_PARAMETER : serial == 0 || serial == 4242 ? 0 : NOT_ONLINE;
}

long AlpDevInquire(Id device, long what, long* value) {
    *value = what == 2000   ? 4242
             : what == 2001 ? 1
             : what == 2021 ? 12
             : what == 2057 ? ROWS
             : what == 2058 ? COLUMNS
                            : 0;
    return device != DEVICE ? NOT_AVAILABLE : *value == 0 ? BAD_PARAMETER : 0;
}

long AlpSeqAlloc(Id device, long bits, long pictures, Id* id) {
    if (device != DEVICE || bits != 1 || pictures < 1) return BAD_PARAMETER;
    for (*id = 0; *id < SEQUENCES; ++*id) {
        if (sequences[*id].allocated) continue;
        sequences[*id].allocated = 1;
        sequences[*id].pictures = pictures;
        sequences[*id].mirrors = realloc(sequences[*id].mirrors, pictures * ROWS * COLUMNS);
        sequences[*id].asked_uninterrupted = sequences[*id].uninterrupted = 0;
        return 0;
    }
    return MEMORY_FULL;
}

long AlpSeqPut(Id device, Id id, long first, long count, const unsigned char* data) {
    long code = unknown(device, id) || first >= sequences[id].pictures || count != 1 ? BAD_PARAMETER : 0;
    FILE* fault = fopen("fault", "r");
    if (fault != NULL && (fscanf(fault, "%ld", &code) != 1 || fclose(fault) != 0)) abort();
    for (int at = 0; code == 0 && at < ROWS * COLUMNS; ++at) sequences[id].mirrors[first * ROWS * COLUMNS + at] = data[at] >> 7;
    return code;
}

long AlpSeqControl(Id device, Id id, long what, long value) {
    if (unknown(device, id) || what != 2104) return BAD_PARAMETER;
    sequences[id].asked_uninterrupted = value == 2106;
    return 0;
}

long AlpSeqTiming(Id device, Id id, long lit, long period, long delay, long width, long trigger_delay) {
    if (unknown(device, id) || (lit | period | delay | width | trigger_delay) < 0) return BAD_PARAMETER;
    if (lit >= period) return BAD_PARAMETER;
    sequences[id].timing[0] = lit;
    sequences[id].timing[1] = period;
    sequences[id].uninterrupted = sequences[id].asked_uninterrupted;
    return 0;
}

long AlpProjStartCont(Id device, Id id) {
    /* The real library would take it, and go dark between repeats. */
    if (unknown(device, id) || !sequences[id].uninterrupted) return BAD_PARAMETER;
    playing = (int)id;
    FILE* file = fopen("mirrors", "wb");
    fwrite(sequences[id].mirrors, 1, ROWS * COLUMNS, file);
    return fclose(file);
}

long AlpDevControl(Id device, long what, long value) {
    return device != DEVICE ? NOT_AVAILABLE : what == 2004 && value == 2006 ? 0 : BAD_PARAMETER;
}

long AlpProjStart(Id device, Id id) {
    if (unknown(device, id) || sequences[id].uninterrupted) return BAD_PARAMETER;
    playing = (int)id;
    FILE* file = fopen("playing", "wb");
    fwrite(sequences[id].timing, sizeof(long), 2, file);
    fwrite(sequences[id].mirrors, ROWS * COLUMNS, sequences[id].pictures, file);
    return fclose(file) || rename("playing", "played");
}

long AlpSeqFree(Id device, Id id) {
    if (unknown(device, id)) return BAD_PARAMETER;
    if (playing == (int)id) return IN_USE;
    return sequences[id].allocated = 0;
}

long AlpDevHalt(Id device) {
    playing = -1;
    remove("mirrors");
    return device == DEVICE ? 0 : NOT_AVAILABLE;
}

long AlpDevFree(Id device) { return device != DEVICE ? NOT_AVAILABLE : playing >= 0 ? NOT_IDLE : 0; }
