// Assertion macros for the test programs.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime_events.h"

#define CHECK(condition)                                                                          \
    do {                                                                                          \
        if (!(condition)) {                                                                       \
            fprintf(stderr, "line %d: %s\nlast error: %s\n", __LINE__, #condition,                \
                    rtev_last_error());                                                           \
            exit(1);                                                                              \
        }                                                                                         \
    } while (0)

#define SUCCEEDS(call) CHECK((call) == RTEV_SUCCESS)

// Statuses are written as numbers, because the numeric values must not change.
#define FAILS(call, status, phrase) CHECK((int)(call) == (status) && strstr(rtev_last_error(), phrase))
