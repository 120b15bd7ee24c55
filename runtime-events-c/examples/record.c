// Writes a few events. Try: rte dump -- ./record

#include <stdio.h>

#include "runtime_events.h"

int main(void) {
    const rtev_field fields[] = {{"path", RTEV_TYPE_TEXT}, {"attempt", RTEV_TYPE_U64}};
    rtev_event *request, *bytes_sent;
    if (rtev_start() != RTEV_SUCCESS ||
        rtev_register_span("http.request", fields, 2, &request) != RTEV_SUCCESS ||
        rtev_register_int("http.bytes-sent", &bytes_sent) != RTEV_SUCCESS) {
        fprintf(stderr, "%s\n", rtev_last_error());
        return 1;
    }
    for (uint64_t attempt = 1; attempt <= 2; attempt++) {
        const rtev_value values[] = {{.text = "/index.html"}, {.u64 = attempt}};
        rtev_span span;
        rtev_span_begin(request, values, 2, &span);
        rtev_write_int(bytes_sent, 512 * attempt);
        rtev_span_end(&span, attempt == 1); // The first attempt fails.
    }
    return 0;
}
