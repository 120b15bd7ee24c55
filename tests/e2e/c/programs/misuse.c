// Every bad argument gets its status and a message.

#include <pthread.h>
#include <sys/resource.h>

#include "check.h"

static void make_file(const char *name, uint64_t first_word) {
    uint64_t words[512] = {first_word, 128, 80, 524288, 65536, 64, 10304, 67119168};
    FILE *file = fopen(name, "wb");
    CHECK(file && fwrite(words, sizeof words, 1, file) == 1 && !fclose(file));
}

static void cursors(void) {
    rtev_cursor *cursor = (rtev_cursor *)&cursor;
    FAILS(rtev_create_cursor(".", 2147483647, &cursor), -5, "2147483647");
    CHECK(cursor == NULL && rtev_is_finished(cursor) && !rtev_wait(cursor));
    FAILS(rtev_create_cursor(NULL, 2147483647, &cursor), -5, "no such process");
    FAILS(rtev_create_cursor("missing", 1, &cursor), -5, "does not exist");
    FAILS(rtev_create_cursor("", 1, &cursor), -4, "`folder`");
    FAILS(rtev_create_cursor(NULL, -1, NULL), -9, "`cursor`");
    FAILS(rtev_open_cursor(NULL, &cursor), -9, "`file`");
    FAILS(rtev_open_cursor("x", NULL), -9, "`cursor`");
    FAILS(rtev_open_cursor(".", &cursor), -4, "a folder");
    FAILS(rtev_open_cursor("missing\xff.events", &cursor), -5, "does not exist");
    make_file("noise", 0x0123456789abcdef);
    FAILS(rtev_open_cursor("noise", &cursor), -2, "noise");
    make_file("later.events", 2);
    FAILS(rtev_open_cursor("later.events", &cursor), -11, "version 2");
    FAILS(rtev_read_poll(NULL, NULL, 0, NULL), -1, "`cursor`");
    FAILS(rtev_set_user_unit(NULL, NULL), -1, "`cursor`");
    FAILS(rtev_free_cursor(NULL), -1, "`cursor`");
}

static void registering(void) {
    char long_name[129] = {0};
    memset(long_name, 'n', 128);
    rtev_event *event = (rtev_event *)&event, *again;
    FAILS(rtev_register_span("c.span", NULL, 1, &event), -9, "`fields`");
    CHECK(event == NULL && !rtev_enabled(event));
    FAILS(rtev_register_unit(NULL, &event), -9, "`name`");
    FAILS(rtev_register_unit("c.unit", NULL), -9, "`event`");
    FAILS(rtev_register_int("", &event), -9, "empty");
    FAILS(rtev_register_int(long_name, &event), -9, "127");
    FAILS(rtev_register_bytes("\xff", &event), -9, "UTF-8");
    FAILS(rtev_register_fields("c.row", NULL, 0, &event), -9, "rtev_register_unit");
    const rtev_field fields[] = {{"a", RTEV_TYPE_I64}, {"a", RTEV_TYPE_U64}, {"b", 0}, {NULL, 1}, {"", 1}};
    FAILS(rtev_register_fields("c.row", fields, 2, &event), -9, "twice");
    FAILS(rtev_register_fields("c.row", fields + 2, 1, &event), -9, "RTEV_TYPE_");
    FAILS(rtev_register_fields("c.row", fields + 3, 1, &event), -9, "`fields[].name`");
    FAILS(rtev_register_fields("c.row", fields + 4, 1, &event), -9, "needs a name");
    SUCCEEDS(rtev_register_fields("c.row", fields, 1, &event));
    SUCCEEDS(rtev_register_fields("c.row", fields, 1, &again));
    CHECK(event == again);
}

static void *end_elsewhere(void *span) {
    FAILS(rtev_span_end(span, false), -9, "thread that began it");
    return NULL;
}

static void writing(void) {
    const rtev_field field = {"text", RTEV_TYPE_TEXT};
    const rtev_value null_text = {.text = NULL}, text = {.text = ""};
    rtev_event *bytes, *scope;
    rtev_span span;
    SUCCEEDS(rtev_register_bytes("c.bytes", &bytes));
    SUCCEEDS(rtev_register_span("c.span", &field, 1, &scope));
    FAILS(rtev_write_unit(NULL), -9, "`event`");
    FAILS(rtev_write_int(bytes, 1), -9, "rtev_write_bytes");
    FAILS(rtev_write_fields(scope, &text, 1), -9, "rtev_span_begin");
    FAILS(rtev_write_bytes(bytes, NULL, 1), -9, "`bytes`");
    FAILS(rtev_write_bytes(bytes, "", (size_t)-1), -9, "negative");
    FAILS(rtev_span_begin(scope, &text, 1, NULL), -9, "`span`");
    FAILS(rtev_span_begin(scope, NULL, 0, &span), -9, "`count`");
    FAILS(rtev_span_begin(scope, NULL, 1, &span), -9, "`values`");
    FAILS(rtev_span_begin(scope, &null_text, 1, &span), -9, "`values[].text`");
    SUCCEEDS(rtev_span_end(&span, false));
    FAILS(rtev_span_end(NULL, false), -9, "`span`");

    pthread_t other;
    SUCCEEDS(rtev_span_begin(scope, &text, 1, &span));
    CHECK(!pthread_create(&other, NULL, end_elsewhere, &span) && !pthread_join(other, NULL));
    CHECK(strstr(rtev_last_error(), "`span`")); // Each thread has its own message.
    SUCCEEDS(rtev_span_end(&span, false));
}

static void limits(void) {
    rtev_event *event;
    rtev_status status = RTEV_SUCCESS;
    for (int index = 0; index <= 8192 && status == RTEV_SUCCESS; index++) {
        char name[16];
        snprintf(name, sizeof name, "c.%d", index);
        status = rtev_register_unit(name, &event);
    }
    FAILS(status, -10, "8192");
#ifdef __linux__
    // Less address space than the ring file needs.
    rtev_cursor *cursor;
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}));
    FAILS(rtev_create_cursor(NULL, -1, &cursor), -7, "cannot map");
#endif
}

int main(void) {
    CHECK(!strcmp(rtev_last_error(), ""));
    setenv("RUNTIME_EVENTS_RING_SIZE", "plenty", 1);
    FAILS(rtev_start(), -9, "RUNTIME_EVENTS_RING_SIZE");
    unsetenv("RUNTIME_EVENTS_RING_SIZE");
    SUCCEEDS(rtev_start());
    cursors();
    registering();
    writing();
    limits();
    return 0;
}
