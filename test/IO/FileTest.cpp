#include "test/IO/FileFixture.h"
#include "test/Runtime/Processes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace gnn::io {

using namespace runtime;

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
  withFullDisk(50'000, [&] {
    EXPECT_EQ(errorOf([&] { writeFile(path, std::string(100'000, 'x')); }),
              "out: can't be written: File too large");
  });
  EXPECT_EQ(readFile(path), "earlier");
  EXPECT_THAT(listingOf(folder), testing::ElementsAre(path));
}

TEST_F(File, WhatAKilledWriterLeftGoesOnceItIsOld) {
  fs::path path = save("out", "earlier");
  killWhileWriting(50'000, [&] { writeFile(path, std::string(100'000, 'x')); });
  EXPECT_EQ(readFile(path), "earlier");
  fs::path other = save("other.partial", "kept");
  EXPECT_THAT(listingOf(folder), testing::SizeIs(3)) << "its writer might be alive";
  for (const fs::path &file : listingOf(folder))
    backdate(file, 2);
  save("out", "later");
  EXPECT_THAT(listingOf(folder), testing::UnorderedElementsAre(path, other));
}

TEST_F(File, AKillAtAnyMomentLeavesAWholeFile) {
  const std::array versions = {std::string(300'000, 'a'), std::string(200'000, 'b')};
  fs::path path = save("out", versions[1]);
  killAtManyMoments([&](int round) { writeFile(path, versions[round % 2]); },
                    [&] { EXPECT_EQ(std::ranges::count(versions, readFile(path)), 1); });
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

TEST_F(File, FollowsALinkToAFileThatIsNotThereYet) {
  fs::create_symlink("target", folder / "link");
  save("link", "text");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(folder / "target"), "text");
  fs::create_symlink("loop", folder / "loop");
  EXPECT_EQ(errorOf([&] { save("loop", "x"); }),
            "loop: can't be written: Too many levels of symbolic links");
}

TEST_F(File, AReadOnlyOneIsKept) {
  withoutPrivileges(folder, [&] {
    fs::path path = save("out", "earlier");
    fs::permissions(path, fs::perms::owner_read);
    EXPECT_EQ(errorOf([&] { save("out", "later"); }), "out: can't be written: Permission denied");
    EXPECT_EQ(readFile(path), "earlier");
  });
}

TEST_F(File, ADescriptorKeepsWhatItsFileHolds) {
  fs::path log = save("log", "earlier ");
  int descriptor = open(log.c_str(), O_WRONLY | O_APPEND);
  ASSERT_GE(descriptor, 0);
  writeFile(concat("/dev/fd/", descriptor), "text");
  EXPECT_EQ(write(descriptor, " later", 6), 6);
  close(descriptor);
  EXPECT_EQ(readFile(log), "earlier text later");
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

TEST(Excerpt, KeepsEveryPrintableCharacter) {
  EXPECT_EQ(excerpt("Zoë\t北京"), "'Zoë 北京'");
  EXPECT_EQ(excerpt("Zo\xEB \x1B[0m"), "'Zo\uFFFD \uFFFD[0m'");
  std::string sixty;
  for (int count = 0; count < 60; ++count)
    sixty += "é";
  EXPECT_EQ(excerpt(sixty + "é"), "'" + sixty + "...'");
}

} // namespace
} // namespace gnn::io
