// Prints the arguments of every callback: print FOLDER PID. Each line is KIND NAME VALUE [FLAGS].

#include <inttypes.h>

#include "check.h"

static int line(const char *kind, const rtev_record *record, const char *value) {
    CHECK(record->time_ns > 0 && record->pid > 0 && record->thread_name[0]);
    printf("%s %s %s", kind, record->name, value);
    return record->flags ? printf(" flags=%" PRIu32 "\n", record->flags) : printf("\n");
}

static int number(const char *kind, const rtev_record *record, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return line(kind, record, text);
}

static int on_begin(void *data, const rtev_record *record) { return line("begin", record, "-"); }
static int on_end(void *data, const rtev_record *record) { return line("end", record, "-"); }
static int on_unit(void *data, const rtev_record *record) { return line("unit", record, "-"); }

static int on_counter(void *data, const rtev_record *record, uint64_t value) {
    return number("counter", record, value);
}

static int on_alloc(void *data, const rtev_record *record, const uint64_t *buckets, size_t count) {
    CHECK(count == 20);
    return number("alloc", record, buckets[count - 1]);
}

static int on_lifecycle(void *data, const rtev_record *record, int64_t id) {
    return number("lifecycle", record, id);
}

static int on_int(void *data, const rtev_record *record, int64_t value) {
    return number("int", record, value);
}

static int on_span(void *data, const rtev_record *record, rtev_span_step step) {
    static const char *const steps[] = {"begin", "end", "suspend", "resume"};
    CHECK((record->instance != 0) == !strcmp(record->name, "peer.task"));
    CHECK((record->duration_ns > 0) == (step == RTEV_SPAN_END || step == RTEV_SPAN_SUSPEND));
    return line("span", record, steps[step]);
}

static int on_custom(void *data, const rtev_record *record, const uint8_t *bytes, size_t length) {
    char hex[20] = "0x";
    for (size_t i = 0; i < length && i < 8; i++) snprintf(hex + 2 + 2 * i, 3, "%02x", bytes[i]);
    return line("custom", record, hex);
}

static int on_json(void *data, const rtev_record *record, const char *json) {
    return line("json", record, json);
}

static int on_lost(void *data, uint32_t tid, uint64_t records, uint64_t words) {
    return printf("lost %" PRIu64 " %" PRIu64 "\n", records, words);
}

int main(int argc, char **argv) {
    rtev_cursor *cursor;
    SUCCEEDS(rtev_create_cursor(argv[1], atoi(argv[2]), &cursor));
    SUCCEEDS(rtev_set_runtime_begin(cursor, on_begin));
    SUCCEEDS(rtev_set_runtime_end(cursor, on_end));
    SUCCEEDS(rtev_set_runtime_counter(cursor, on_counter));
    SUCCEEDS(rtev_set_runtime_alloc(cursor, on_alloc));
    SUCCEEDS(rtev_set_lifecycle(cursor, on_lifecycle));
    SUCCEEDS(rtev_set_lost_events(cursor, on_lost));
    SUCCEEDS(rtev_set_user_unit(cursor, on_unit));
    SUCCEEDS(rtev_set_user_int(cursor, on_int));
    SUCCEEDS(rtev_set_user_span(cursor, on_span));
    SUCCEEDS(rtev_set_user_custom(cursor, on_custom));
    SUCCEEDS(rtev_set_user_json(cursor, on_json));
    SUCCEEDS(rtev_read_poll(cursor, NULL, 0, NULL));
    SUCCEEDS(rtev_free_cursor(cursor));
    return 0;
}
