#include "test/Runtime/IO/FileFixture.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace fs = std::filesystem;

namespace gnn::runtime {
namespace {

using File = FileFixture;

TEST_F(File, NamesThePathAndTheCause) {
  EXPECT_EQ(errorOf([&] { readFile(folder / "absent"); }),
            "absent: can't be read: No such file or directory");
  fs::create_directory(folder / "inner");
  EXPECT_EQ(errorOf([&] { readFile(folder / "inner"); }), "inner: can't be read: Is a directory");
  EXPECT_EQ(errorOf([&] { save("inner", "x"); }), "inner: can't be written: Is a directory");
  EXPECT_EQ(errorOf([&] { save("absent/file", "x"); }),
            "absent/file: can't be written: No such file or directory");
}

TEST_F(File, AFailedWriteKeepsTheEarlierFileAndLeavesNoOther) {
  fs::path path = save("out", "earlier");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  rlimit tiny{16, usual.rlim_max};
  auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tiny), 0);
  std::string error = errorOf([&] { writeFile(path, std::string(100, 'x')); });
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  (void)std::signal(SIGXFSZ, handler);

  EXPECT_EQ(error, "out: can't be written: File too large");
  EXPECT_EQ(readFile(path), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(File, ReplacingKeepsLinksAndPermissions) {
  fs::path target = save("target", "earlier");
  fs::perms ownerOnly = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, ownerOnly);
  fs::create_symlink("target", folder / "link");
  save("link", "later");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(target), "later");
  EXPECT_EQ(fs::status(target).permissions(), ownerOnly);
}

TEST_F(File, WritesIntoAPipe) {
  fs::path pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_GE(reader, 0);
  writeFile(pipe, "text");
  std::string received(4, ' ');
  EXPECT_EQ(read(reader, received.data(), received.size()), 4);
  close(reader);
  EXPECT_EQ(received, "text");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

} // namespace
} // namespace gnn::runtime
