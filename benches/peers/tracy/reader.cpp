// reader span|int COUNT
//
// Takes the place of Tracy's viewer. Standard input is a socket connected to the measured program.
// Succeeds once COUNT zone ends (span) or plot points (int) have been received.
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "common/TracyProtocol.hpp"
#include "common/TracyQueue.hpp"
#include "common/tracy_lz4.cpp"

using namespace tracy;

static void require(bool condition, const char *message) {
  if (condition) return;
  fprintf(stderr, "Tracy reader: %s\n", message);
  exit(1);
}

static void receive(void *into, size_t size) {
  require(recv(0, into, size, MSG_WAITALL) == (ssize_t)size, "the stream ended early");
}

static void handshake() {
  uint32_t version = ProtocolVersion;
  send(0, HandshakeShibboleth, HandshakeShibbolethSize, 0);
  send(0, &version, sizeof version, 0);
  uint8_t status;
  receive(&status, sizeof status);
  require(status == HandshakeWelcome, "the handshake was refused");
  WelcomeMessage welcome;
  receive(&welcome, sizeof welcome);
}

static long count_items(const uint8_t *at, const uint8_t *end, bool spans) {
  using Type = QueueType;
  long count = 0;
  while (at < end) {
    Type type = (Type)*at;
    require(type < Type::StringData, "got a reply, but sent no query");
    at += QueueDataSize[*at];
    if (type == Type::SingleStringData8 || type == Type::SecondStringData8) at += 1 + at[0];
    if (type == Type::SingleStringData || type == Type::SecondStringData)
      at += 2 + at[0] + 256 * at[1] + ProtocolOffset8Bit;
    bool ends_zone = type == Type::ZoneEnd || type == Type::ZoneEnd32 || type == Type::ZoneEnd16;
    count += spans ? ends_zone : type == Type::PlotDataDouble;
  }
  return count;
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: reader span|int COUNT");
  bool spans = strcmp(argv[1], "span") == 0;
  handshake();

  // A frame may refer to the two before it.
  static char packed[LZ4Size], frames[TargetFrameSize * 3 + 1];
  auto *stream = LZ4_createStreamDecode();
  size_t offset = 0;
  time_t deadline = time(nullptr) + 60;  // Tracy's keep-alives would defeat the socket's time-out
  for (long missing = atol(argv[2]); missing > 0;) {
    require(time(nullptr) < deadline, "some items never came");
    uint32_t size;
    receive(&size, sizeof size);
    require(size <= LZ4Size, "a frame is too large");
    receive(packed, size);
    int length = LZ4_decompress_safe_continue(stream, packed, frames + offset, size, TargetFrameSize);
    require(length >= 0, "a frame is damaged");
    auto *frame = (const uint8_t *)frames + offset;
    missing -= count_items(frame, frame + length, spans);
    offset += length;
    if (offset > TargetFrameSize * 2) offset = 0;
  }
}
