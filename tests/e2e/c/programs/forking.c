// Forks while another thread registers an event in a loop.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void *keep_registering(void *first) {
    for (rtev_event *again;;) CHECK(!rtev_register_unit("c.busy", &again) && again == first);
    return NULL;
}

int main(void) {
    pthread_t other;
    rtev_event *event;
    SUCCEEDS(rtev_register_unit("c.busy", &event));
    CHECK(!pthread_create(&other, NULL, keep_registering, event));
    for (int round = 0; round < 200; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(30); // Turns a deadlock into a failure.
            _exit(rtev_register_unit("c.own", &event));
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    return 0;
}
