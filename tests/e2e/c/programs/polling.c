// A process reads itself: limits, stops, pauses, loss, and calls made during a poll.

#include <pthread.h>

#include "check.h"

static rtev_event *number;
static rtev_cursor *cursor;

struct tally {
    int64_t last, stop_at;
    uint64_t delivered, lost;
};

static int count(void *data, const rtev_record *record, int64_t value) {
    struct tally *tally = data;
    CHECK(value > tally->last);
    tally->last = value;
    tally->delivered++;
    return value != tally->stop_at;
}

static int count_lost(void *data, uint32_t tid, uint64_t records, uint64_t words) {
    CHECK(words == 0);
    ((struct tally *)data)->lost += records;
    return 1;
}

static void *use_busy_cursor(void *unused) {
    size_t consumed = 7;
    FAILS(rtev_read_poll(cursor, NULL, 0, &consumed), -8, "being polled");
    CHECK(consumed == 0 && !rtev_is_finished(cursor));
    FAILS(rtev_set_user_int(cursor, NULL), -8, "being polled");
    FAILS(rtev_free_cursor(cursor), -8, "being polled");
    return NULL;
}

static int call_back_in(void *data, const rtev_record *record, int64_t value) {
    pthread_t other;
    use_busy_cursor(NULL);
    CHECK(!pthread_create(&other, NULL, use_busy_cursor, NULL) && !pthread_join(other, NULL));
    // A record written from a callback is left for the next poll, so this poll terminates.
    SUCCEEDS(rtev_write_int(number, value + 1));
    return count(data, record, value);
}

static void write_up_to(int64_t last) {
    static int64_t written;
    while (written < last) SUCCEEDS(rtev_write_int(number, ++written));
}

static size_t poll_for(struct tally *tally, size_t max_records) {
    size_t consumed;
    SUCCEEDS(rtev_read_poll(cursor, tally, max_records, &consumed));
    return consumed;
}

int main(void) {
    struct tally tally = {0};
    SUCCEEDS(rtev_register_int("c.number", &number));
    CHECK(!rtev_are_active() && !rtev_enabled(number));
    SUCCEEDS(rtev_write_int(number, -1));
    FAILS(rtev_create_cursor(NULL, -1, &cursor), -6, "rtev_start");
    SUCCEEDS(rtev_start());
    SUCCEEDS(rtev_start());
    CHECK(rtev_are_active() && rtev_enabled(number));
    SUCCEEDS(rtev_create_cursor(NULL, -1, &cursor));
    SUCCEEDS(rtev_set_user_int(cursor, count));
    SUCCEEDS(rtev_set_lost_events(cursor, count_lost));

    rtev_pause();
    CHECK(!rtev_are_active() && !rtev_enabled(number));
    SUCCEEDS(rtev_write_int(number, -1));
    rtev_resume();
    CHECK(poll_for(&tally, 0) > 0 && tally.delivered == 0);

    write_up_to(10);
    CHECK(poll_for(&tally, 3) == 3 && tally.last == 3);
    tally.stop_at = 5;
    CHECK(poll_for(&tally, 0) == 2 && tally.last == 5);
    CHECK(poll_for(&tally, 5) == 5 && tally.last == 10);
    // A poll that stopped at the last record does not hide later ones from the next.
    write_up_to(12);
    CHECK(poll_for(&tally, 0) == 2 && poll_for(&tally, 0) == 0);

    write_up_to(100000);
    poll_for(&tally, 0);
    CHECK(tally.lost > 0 && tally.delivered + tally.lost == 100000 && tally.last == 100000);

    write_up_to(100001);
    SUCCEEDS(rtev_set_user_int(cursor, call_back_in));
    CHECK(poll_for(&tally, 0) == 1);
    SUCCEEDS(rtev_set_user_int(cursor, NULL));
    CHECK(poll_for(&tally, 0) == 1 && tally.last == 100001 && !rtev_is_finished(cursor));
    SUCCEEDS(rtev_free_cursor(cursor));

#ifdef __linux__
    CHECK(system("rm \"${RUNTIME_EVENTS_DIR:?}\"/*.events") == 0);
    SUCCEEDS(rtev_create_cursor(NULL, -1, &cursor));
    CHECK(poll_for(&tally, 1) == 1);
    SUCCEEDS(rtev_free_cursor(cursor));
#endif
    return 0;
}
