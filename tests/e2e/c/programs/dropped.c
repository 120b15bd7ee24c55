// Reads an ended process, one of whose threads had no ring, one record per poll.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static rtev_event *tick;

static void *write_five(void *unused) {
    for (int count = 0; count < 5; count++) SUCCEEDS(rtev_write_unit(tick));
    return NULL;
}

static int count_lost(void *data, uint32_t tid, uint64_t records, uint64_t words) {
    *(uint64_t *)data += records;
    return 1;
}

int main(void) {
    SUCCEEDS(rtev_register_unit("c.tick", &tick));
    pid_t child = fork();
    if (child == 0) {
        pthread_t other;
        SUCCEEDS(rtev_start());
        return pthread_create(&other, NULL, write_five, NULL) || pthread_join(other, NULL);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    rtev_cursor *cursor;
    uint64_t lost = 0;
    SUCCEEDS(rtev_create_cursor(NULL, child, &cursor));
    SUCCEEDS(rtev_set_lost_events(cursor, count_lost));
    while (!rtev_is_finished(cursor)) SUCCEEDS(rtev_read_poll(cursor, &lost, 1, NULL));
    CHECK(lost == 5);
    SUCCEEDS(rtev_free_cursor(cursor));
    return 0;
}
