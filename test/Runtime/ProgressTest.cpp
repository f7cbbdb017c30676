#include "runtime/Support/Progress.h"

#include <gmock/gmock.h>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace gnn::runtime {
namespace {

/// What two steps of three write to `screen`, until a line comes or they have lasted `seconds`.
std::string shownOn(int screen, int reader, int seconds) {
  int original = dup(STDERR_FILENO);
  dup2(screen, STDERR_FILENO);
  pollfd output{.fd = reader, .events = POLLIN, .revents = 0};
  {
    Progress progress("sorting", 3), inner("comparing");
    progress.advance();
    progress.advance();
    poll(&output, 1, seconds * 1000);
  }
  dup2(original, STDERR_FILENO);
  close(original);
  std::string text;
  std::array<char, 256> bytes{};
  while (poll(&output, 1, 100) > 0)
    text.append(bytes.data(), read(reader, bytes.data(), bytes.size()));
  close(screen);
  close(reader);
  return text;
}

std::string shownOnTerminal(int seconds) {
  int reader = posix_openpt(O_RDWR | O_NOCTTY);
  EXPECT_EQ(unlockpt(reader), 0);
  return shownOn(open(ptsname(reader), O_RDWR | O_NOCTTY), reader, seconds);
}

TEST(Progress, ShowsTheOutermostTaskOnATerminalAndClearsIt) {
  EXPECT_THAT(shownOnTerminal(60), testing::AllOf(testing::HasSubstr("gnnc: sorting, 2 of 3"),
                                                  testing::Not(testing::HasSubstr("comparing")),
                                                  testing::EndsWith("\r\033[K")));
}

TEST(Progress, CanBeTurnedOff) {
  setenv("GNNC_PROGRESS", "0", 1);
  EXPECT_EQ(shownOnTerminal(3), "");
  unsetenv("GNNC_PROGRESS");
}

TEST(Progress, LeavesAPipeAlone) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(shownOn(ends[1], ends[0], 3), "");
}

} // namespace
} // namespace gnn::runtime
