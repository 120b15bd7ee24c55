// Writes each kind of event, with edge-case values.

#include "check.h"

int main(void) {
    static char large[5000];
    memset(large, 'x', sizeof large - 1);
    const rtev_field fields[] = {{"signed", RTEV_TYPE_I64},
                                 {"unsigned", RTEV_TYPE_U64},
                                 {"ratio", RTEV_TYPE_F64},
                                 {"text", RTEV_TYPE_TEXT}};
    rtev_value values[] = {{.i64 = INT64_MIN}, {.u64 = UINT64_MAX}, {.f64 = 0.5}, {.text = "a\xff" "b"}};
    rtev_event *unit, *number, *bytes, *row, *plain;
    SUCCEEDS(rtev_register_unit("c.unit", &unit));
    SUCCEEDS(rtev_register_int("c.int", &number));
    SUCCEEDS(rtev_register_bytes("c.bytes", &bytes));
    SUCCEEDS(rtev_register_fields("c.row", fields, 4, &row));
    SUCCEEDS(rtev_register_span("c.span", NULL, 0, &plain));

    // There is no call of rtev_start: the environment starts recording at the first write.
    rtev_span span;
    SUCCEEDS(rtev_span_begin(plain, NULL, 0, &span));
    SUCCEEDS(rtev_write_unit(unit));
    SUCCEEDS(rtev_write_int(number, INT64_MIN));
    SUCCEEDS(rtev_write_bytes(bytes, "\x01\x00\x02", 3));
    SUCCEEDS(rtev_write_bytes(bytes, NULL, 0));
    SUCCEEDS(rtev_write_bytes(bytes, large, sizeof large));
    SUCCEEDS(rtev_write_fields(row, values, 4));
    values[3].text = large;
    SUCCEEDS(rtev_write_fields(row, values, 4));
    SUCCEEDS(rtev_span_end(&span, false));
    SUCCEEDS(rtev_span_end(&span, true));
    return 0;
}
