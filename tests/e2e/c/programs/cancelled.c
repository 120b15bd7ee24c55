// A thread with a pending cancellation starts recording, writes, forks, reads and exits. Acting on
// the cancellation inside the library would abort the process.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int delivered;
static pid_t child;

static int count(void *data, const rtev_record *record) {
    pthread_testcancel();
    return ++delivered;
}

static void *use_library(void *unused) {
    rtev_event *tick;
    rtev_cursor *cursor;
    pthread_cancel(pthread_self());
    SUCCEEDS(rtev_register_unit("c.tick", &tick));
    SUCCEEDS(rtev_write_unit(tick));
    if ((child = fork()) == 0) exit(rtev_write_unit(tick));
    SUCCEEDS(rtev_create_cursor(NULL, -1, &cursor));
    SUCCEEDS(rtev_set_user_unit(cursor, count));
    SUCCEEDS(rtev_read_poll(cursor, NULL, 0, NULL));
    SUCCEEDS(rtev_free_cursor(cursor));
    pthread_testcancel();
    return NULL;
}

int main(void) {
    pthread_t thread;
    void *result;
    int status;
    CHECK(!pthread_create(&thread, NULL, use_library, NULL) && !pthread_join(thread, &result));
    CHECK(result == PTHREAD_CANCELED && delivered == 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
