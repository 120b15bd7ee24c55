// runtime-events for C: writes events, and reads those of Rust, C and OCaml programs.
//
// Any thread may call any function. A null pointer where none is allowed gives a status, never a
// crash. No function keeps a pointer that it is given, other than a callback. Text ends in NUL.

#ifndef RTEV_RUNTIME_EVENTS_H
#define RTEV_RUNTIME_EVENTS_H

// Made by cbindgen. To renew it: UPDATE_HEADER=1 cargo test -p runtime-events-c header

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The payload was too large, and was shortened or left out.
#define RTEV_FLAG_TRUNCATED 1

// The span ended in an error.
#define RTEV_FLAG_FAILED 2

// The async span was dropped before it finished.
#define RTEV_FLAG_CANCELLED 4

// The span ended in a panic.
#define RTEV_FLAG_PANICKED 8

// The int is above `INT64_MAX`: cast it to `uint64_t`.
#define RTEV_FLAG_UNSIGNED 16

// How a call went. 0 to -8 are the codes of OCaml's C interface. Later releases may add more.
typedef enum rtev_status {
  // It succeeded.
  RTEV_SUCCESS = 0,
  // The cursor is null.
  RTEV_CURSOR_NOT_OPEN = -1,
  // The file is damaged, was truncated, or is neither a ring file nor a recording.
  RTEV_CORRUPT_STREAM = -2,
  // There is no memory. Not returned at present: a failed allocation aborts the process.
  RTEV_ALLOC_FAIL = -3,
  // The path is empty, or names the wrong kind of thing.
  RTEV_PATH_FAILURE = -4,
  // There is no such file or process, or it cannot be opened or created.
  RTEV_OPEN_FAILURE = -5,
  // This process is not recording.
  RTEV_NO_CURRENT_RING = -6,
  // The file cannot be mapped.
  RTEV_MAP_FAILURE = -7,
  // The cursor is being polled, by another thread or further up this one's stack.
  RTEV_CURSOR_POLL_BUSY = -8,
  // A pointer is null, or another argument or a setting is not acceptable.
  RTEV_INVALID_ARGUMENT = -9,
  // The ring file has no room for another event.
  RTEV_LIMIT_REACHED = -10,
  // The platform cannot record, or the file's version is unknown.
  RTEV_UNSUPPORTED = -11,
  // A bug in this library.
  RTEV_INTERNAL_ERROR = -12,
} rtev_status;

// What a span's record says. Only async spans suspend and resume.
typedef enum rtev_span_step {
  // It began.
  RTEV_SPAN_BEGIN = 0,
  // It ended.
  RTEV_SPAN_END = 1,
  // A poll returned, and the span goes on.
  RTEV_SPAN_SUSPEND = 2,
  // It is polled again, maybe on another thread.
  RTEV_SPAN_RESUME = 3,
} rtev_span_step;

// A reader's place in a process's rings, and its callbacks. The caller owns it until
// `rtev_free_cursor`.
typedef struct rtev_cursor rtev_cursor;

// A registered event. The library owns it, and it lasts as long as the process.
typedef struct rtev_event rtev_event;

// What every record has. It and all that a callback is given belong to the library, and last
// until the callback returns. Later releases may add members at the end.
typedef struct rtev_record {
  // The name of the event, phase, counter or lifecycle step.
  const char *name;
  // The thread's name, or `domain N`.
  const char *thread_name;
  // When it was written, in `CLOCK_MONOTONIC` nanoseconds.
  uint64_t time_ns;
  // On an end, the time since the begin; on a suspend, that poll's. 0 if there is none.
  uint64_t duration_ns;
  // Which async span it belongs to, or 0.
  uint64_t instance;
  // The process.
  uint32_t pid;
  // The thread, or OCaml's domain number.
  uint32_t tid;
  // `RTEV_FLAG_` bits.
  uint32_t flags;
} rtev_record;

// Takes a record that carries nothing more.
//
// Every callback gets the `data` of the poll, and returns 0 to stop the poll or 1 to go on. It
// must return: no `longjmp` or C++ exception may leave it.
typedef int (*rtev_record_callback)(void *data, const struct rtev_record *record);

// Takes a counter and its value.
typedef int (*rtev_counter_callback)(void *data, const struct rtev_record *record, uint64_t value);

// Takes counts of allocations by size in words: 0 to 9 singly, the tens up to 99, then the rest.
typedef int (*rtev_alloc_callback)(void *data,
                                   const struct rtev_record *record,
                                   const uint64_t *buckets,
                                   size_t count);

// Takes a record and its integer.
typedef int (*rtev_int_callback)(void *data, const struct rtev_record *record, int64_t value);

// Takes a loss: so many `records`, or for OCaml, which counts none, so many `words`. `tid` is the
// thread whose records follow the gap, or 0 for records that never reached a ring.
typedef int (*rtev_lost_callback)(void *data, uint32_t tid, uint64_t records, uint64_t words);

// Takes a span's record.
typedef int (*rtev_span_callback)(void *data,
                                  const struct rtev_record *record,
                                  enum rtev_span_step step);

// Takes a payload as it was encoded.
typedef int (*rtev_bytes_callback)(void *data,
                                   const struct rtev_record *record,
                                   const uint8_t *bytes,
                                   size_t length);

// Takes a payload as JSON text, which is `null` if the payload was left out or is damaged.
typedef int (*rtev_json_callback)(void *data, const struct rtev_record *record, const char *json);

// The type of a field: one of the `RTEV_TYPE_` constants.
typedef uint32_t rtev_type;

// A field of a custom event or a span.
typedef struct rtev_field {
  // Its name.
  const char *name;
  // Its type.
  rtev_type type;
} rtev_field;

// A field's value, in the member that the field's type names.
typedef union rtev_value {
  // For `RTEV_TYPE_I64`.
  int64_t i64;
  // For `RTEV_TYPE_U64`.
  uint64_t u64;
  // For `RTEV_TYPE_F64`.
  double f64;
  // For `RTEV_TYPE_TEXT`. What is not UTF-8 in it is recorded as U+FFFD.
  const char *text;
} rtev_value;

// An open span. The caller owns it, usually on the stack; only the library reads what is in it.
typedef struct rtev_span {
  uint64_t opaque[4];
} rtev_span;

// `int64_t`, in `rtev_value.i64`.
#define RTEV_TYPE_I64 1

// `uint64_t`, in `rtev_value.u64`.
#define RTEV_TYPE_U64 2

// `double`, in `rtev_value.f64`.
#define RTEV_TYPE_F64 3

// Text, in `rtev_value.text`.
#define RTEV_TYPE_TEXT 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Sets the callback for the begin of a language runtime's phase, such as `minor`.
//
// In each of these functions a null `callback` removes the one that was set.
enum rtev_status rtev_set_runtime_begin(struct rtev_cursor *cursor, rtev_record_callback callback);

// Sets the callback for the end of a phase.
enum rtev_status rtev_set_runtime_end(struct rtev_cursor *cursor, rtev_record_callback callback);

// Sets the callback for a language runtime's counters.
enum rtev_status rtev_set_runtime_counter(struct rtev_cursor *cursor,
                                          rtev_counter_callback callback);

// Sets the callback for a language runtime's allocation counts.
enum rtev_status rtev_set_runtime_alloc(struct rtev_cursor *cursor, rtev_alloc_callback callback);

// Sets the callback for steps such as `ring_start`. The integer is a process or thread id, or 0.
enum rtev_status rtev_set_lifecycle(struct rtev_cursor *cursor, rtev_int_callback callback);

// Sets the callback for loss.
enum rtev_status rtev_set_lost_events(struct rtev_cursor *cursor, rtev_lost_callback callback);

// Sets the callback for unit events.
enum rtev_status rtev_set_user_unit(struct rtev_cursor *cursor, rtev_record_callback callback);

// Sets the callback for int events.
enum rtev_status rtev_set_user_int(struct rtev_cursor *cursor, rtev_int_callback callback);

// Sets the callback for spans.
enum rtev_status rtev_set_user_span(struct rtev_cursor *cursor, rtev_span_callback callback);

// Sets the callback for custom events, as bytes.
enum rtev_status rtev_set_user_custom(struct rtev_cursor *cursor, rtev_bytes_callback callback);

// Sets the callback for custom events and the fields of a span's begin, as JSON. It is called
// after the record's other callback, whatever that returned.
enum rtev_status rtev_set_user_json(struct rtev_cursor *cursor, rtev_json_callback callback);

// Starts recording, with the settings of the `RUNTIME_EVENTS_*` variables. Starting again does
// nothing. With `RUNTIME_EVENTS_START=1` the first write starts it, and this call is not needed.
enum rtev_status rtev_start(void);

// Stops all writes until `rtev_resume`. Spans that are open still record their ends.
void rtev_pause(void);

// Undoes `rtev_pause`, or `rte pause`.
void rtev_resume(void);

// Whether recording has started and is not paused.
bool rtev_are_active(void);

// Makes a cursor at the oldest record of a Rust, C or OCaml process, alive or dead.
//
// With a negative `pid` it reads this process. Otherwise it reads the files of `pid` in `folder`,
// or wherever they are if `folder` is null. `*cursor` is null after a failure.
enum rtev_status rtev_create_cursor(const char *folder, int pid, struct rtev_cursor **cursor);

// Makes a cursor at the oldest record of a ring file or a `.rte` recording. `*cursor` is null
// after a failure.
enum rtev_status rtev_open_cursor(const char *file, struct rtev_cursor **cursor);

// Gives the records that were written before this call to the callbacks, oldest first, with `data`.
//
// It stops after `max_records` of them, unless that is 0, or when a callback returns 0; the next
// poll goes on with the next record. It never waits. `consumed` may be null; if not, it is set to
// the number of records read, whether or not they had a callback.
enum rtev_status rtev_read_poll(struct rtev_cursor *cursor,
                                void *data,
                                size_t max_records,
                                size_t *consumed);

// Whether the process has gone and all that it wrote has been read. True if `cursor` is null, so
// that a loop on it ends, and false while the cursor is being polled.
bool rtev_is_finished(const struct rtev_cursor *cursor);

// Frees a cursor, unless it is being polled. No other thread may be about to use it.
enum rtev_status rtev_free_cursor(struct rtev_cursor *cursor);

// Registers an event with no payload, for `rtev_write_unit`.
//
// A name is 1 to 127 bytes of UTF-8. Registering works before `rtev_start`, and registering the
// same event again gives the same pointer. `*event` is null after a failure.
enum rtev_status rtev_register_unit(const char *name, struct rtev_event **event);

// Registers an event that carries an `int64_t`, for `rtev_write_int`.
enum rtev_status rtev_register_int(const char *name, struct rtev_event **event);

// Registers a custom event whose bytes are the program's own affair, for `rtev_write_bytes`.
enum rtev_status rtev_register_bytes(const char *name, struct rtev_event **event);

// Registers a custom event with `count` fields, which every tool can show, for `rtev_write_fields`.
enum rtev_status rtev_register_fields(const char *name,
                                      const struct rtev_field *fields,
                                      size_t count,
                                      struct rtev_event **event);

// Registers a span with `count` fields, for `rtev_span_begin`. If there are none, `fields` may be null.
enum rtev_status rtev_register_span(const char *name,
                                    const struct rtev_field *fields,
                                    size_t count,
                                    struct rtev_event **event);

// The cause of this thread's last failure and what to do about it, or "" if there has been none.
// The library owns the text, which lasts until the thread fails again or ends.
const char *rtev_last_error(void);

// Whether a write of this event would be recorded now. Ask before building a costly payload.
// False if `event` is null.
bool rtev_enabled(const struct rtev_event *event);

// Records an event from `rtev_register_unit`.
//
// No write blocks or allocates. A write succeeds, and does nothing, while the event is switched
// off or recording has not started. It fails only for a bad argument.
enum rtev_status rtev_write_unit(const struct rtev_event *event);

// Records an event from `rtev_register_int`.
enum rtev_status rtev_write_int(const struct rtev_event *event, int64_t value);

// Records an event from `rtev_register_bytes`. Over 3,968 bytes are left out, and the record is
// flagged `RTEV_FLAG_TRUNCATED`.
enum rtev_status rtev_write_bytes(const struct rtev_event *event, const void *bytes, size_t length);

// Records an event from `rtev_register_fields`, with one value for each of its fields. Text is
// shortened if the payload would pass 3,968 bytes.
enum rtev_status rtev_write_fields(const struct rtev_event *event,
                                   const union rtev_value *values,
                                   size_t count);

// Begins a span from `rtev_register_span`, with one value for each of its fields. Pass `span` to
// `rtev_span_end` later, which is harmless if this call failed.
enum rtev_status rtev_span_begin(const struct rtev_event *event,
                                 const union rtev_value *values,
                                 size_t count,
                                 struct rtev_span *span);

// Ends a span, on the thread that began it. `failed` makes it count as an error in `rte stats`.
// Ending it again, or ending one that is all zeros, does nothing.
enum rtev_status rtev_span_end(struct rtev_span *span, bool failed);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RTEV_RUNTIME_EVENTS_H */
