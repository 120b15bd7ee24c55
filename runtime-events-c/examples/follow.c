// Prints the records of a Rust, C or OCaml process until it exits: follow PID, or follow FILE.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime_events.h"

static int on_unit(void *out, const rtev_record *record) {
    return fprintf(out, "%s\n", record->name) > 0;
}

static int on_int(void *out, const rtev_record *record, int64_t value) {
    if (record->flags & RTEV_FLAG_UNSIGNED) {
        return fprintf(out, "%s %" PRIu64 "\n", record->name, (uint64_t)value) > 0;
    }
    return fprintf(out, "%s %" PRId64 "\n", record->name, value) > 0;
}

static int on_json(void *out, const rtev_record *record, const char *json) {
    return fprintf(out, "%s %s\n", record->name, json) > 0;
}

static int on_end(void *out, const rtev_record *record) {
    return fprintf(out, "%s took %" PRIu64 " ns\n", record->name, record->duration_ns) > 0;
}

static int on_span(void *out, const rtev_record *record, rtev_span_step step) {
    return step != RTEV_SPAN_END || on_end(out, record);
}

static int on_lost(void *out, uint32_t tid, uint64_t records, uint64_t words) {
    const char *unit = words ? "words" : "records";
    return fprintf(out, "thread %" PRIu32 " lost %" PRIu64 " %s\n", tid, records + words, unit) > 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: follow PID | follow FILE\n");
        return 2;
    }
    char *rest;
    long pid = strtol(argv[1], &rest, 10);
    rtev_cursor *cursor;
    rtev_status status =
        *rest ? rtev_open_cursor(argv[1], &cursor) : rtev_create_cursor(NULL, (int)pid, &cursor);
    if (status == RTEV_SUCCESS) {
        rtev_set_user_unit(cursor, on_unit);
        rtev_set_user_int(cursor, on_int);
        rtev_set_user_span(cursor, on_span);
        rtev_set_user_json(cursor, on_json);
        rtev_set_runtime_end(cursor, on_end);
        rtev_set_lost_events(cursor, on_lost);
        while (status == RTEV_SUCCESS && rtev_wait(cursor)) {
            status = rtev_read_poll(cursor, stdout, 0, NULL);
            fflush(stdout);
        }
        rtev_free_cursor(cursor);
    }
    if (status != RTEV_SUCCESS) fprintf(stderr, "%s\n", rtev_last_error());
    return status != RTEV_SUCCESS;
}
