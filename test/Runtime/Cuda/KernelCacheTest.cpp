#include "runtime/Cuda/KernelCache.h"

#include "lib/IO/File.h"
#include "test/Runtime/Cuda/PrivateCache.h"
#include "test/Runtime/Execution/Sample.h"
#include "test/Runtime/Processes.h"

#include <sys/stat.h>

namespace gnn::runtime {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class KernelCache : public PrivateCacheTest {
protected:
  ~KernelCache() override { unsetenv("GNNC_CACHE_MIB"); }

  static CacheEntry entry(int key) { return CacheEntry(std::array{std::to_string(key)}); }
  /// Three fit in a mebibyte.
  static std::string cubinOf(int key) { return concat(key, std::string(300'000, 'x'), key); }
  static void write(int key) { entry(key).write("source", cubinOf(key), "log"); }
  static void holdThreeEntries() { setenv("GNNC_CACHE_MIB", "1", 1); }

  /// Whatever is read must be right.
  static bool has(int key) {
    std::optional<std::string> cubin = entry(key).readCubin();
    EXPECT_TRUE(!cubin || *cubin == cubinOf(key)) << key;
    return cubin.has_value();
  }

  /// Writes an entry, and returns its folder.
  fs::path added(int key) const {
    std::vector<fs::path> before = listingOf(cache);
    write(key);
    for (const fs::path &folder : listingOf(cache))
      if (std::ranges::count(before, folder) == 0)
        return folder;
    throw std::logic_error("nothing was written");
  }
};

TEST_F(KernelCache, IsMadeForItsUserAlone) {
  fs::path inner = cache / "new" / "inner";
  setenv("GNNC_CACHE_DIR", (inner / "").c_str(), 1);
  mode_t usual = umask(0);
  write(0);
  umask(usual);
  EXPECT_TRUE(has(0));
  EXPECT_EQ(fs::status(inner).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(listingOf(inner).at(0)).permissions(), fs::perms::owner_all);
}

TEST_F(KernelCache, OneThatOthersCanWriteIsNeitherReadNorWritten) {
  fs::path folder = added(0);
  for (fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(cache, fs::perms::owner_all | others);
    write(1);
    EXPECT_FALSE(has(0));
    EXPECT_THAT(listingOf(cache), ElementsAre(folder));
  }
  fs::permissions(cache, fs::perms::owner_all | fs::perms::others_read);
  EXPECT_TRUE(has(0));
  fs::permissions(folder, fs::perms::all);
  EXPECT_FALSE(has(0));
}

TEST_F(KernelCache, NothingThatAnotherUserOwnsIsRead) {
  fs::path folder = added(0);
  for (const fs::path &path : {cache, folder, folder / "kernels.cubin"}) {
    if (geteuid() != 0 || chown(path.c_str(), kNobody, -1) != 0)
      GTEST_SKIP() << "only root can give a file to another user";
    EXPECT_FALSE(has(0)) << path;
    ASSERT_EQ(chown(path.c_str(), 0, -1), 0);
    EXPECT_TRUE(has(0));
  }
}

TEST_F(KernelCache, EveryKindOfDamageIsNoticedAndRepaired) {
  fs::path other = added(1);
  fs::path folder = added(0);
  fs::path cubin = folder / "kernels.cubin";
  const std::function<void()> damages[] = {
      [&] { fs::resize_file(cubin, 0); },
      [&] { io::writeFile(cubin, cubinOf(0).replace(1000, 1, "y")); },
      [&] { fs::remove(folder / "kernels.cubin.sha256"); },
      [&] {
        fs::copy(other, folder, fs::copy_options::overwrite_existing | fs::copy_options::recursive);
      },
      [&] { ASSERT_TRUE(fs::remove(cubin) && fs::create_directory(cubin)); },
      [&] { ASSERT_TRUE(fs::remove(cubin) && mkfifo(cubin.c_str(), S_IRWXU) == 0); },
      [&] {
        fs::remove_all(folder);
        io::writeFile(folder, "not a folder");
      }};
  for (const auto &damage : damages) {
    SCOPED_TRACE(&damage - damages);
    damage();
    EXPECT_FALSE(has(0));
    write(0);
    EXPECT_TRUE(has(0));
    EXPECT_THAT(listingOf(cache), SizeIs(2));
  }
}

TEST_F(KernelCache, AReadOnlyOneStillServes) {
  withoutPrivileges(cache, [&] {
    write(0);
    fs::permissions(cache, fs::perms::owner_write, fs::perm_options::remove);
    write(1);
    EXPECT_TRUE(has(0));
    EXPECT_FALSE(has(1));
    EXPECT_THAT(listingOf(cache), SizeIs(1));
    fs::permissions(cache, fs::perms::owner_all);
  });
}

TEST_F(KernelCache, AFullDiskLeavesNothing) {
  for (rlim_t room : {0, 100'000})
    withFullDisk(room, [] { write(0); });
  EXPECT_THAT(listingOf(cache), IsEmpty());
}

TEST_F(KernelCache, WhatAKilledWriterLeftGoesOnceItIsOld) {
  killWhileWriting(100'000, [] { write(0); });
  EXPECT_FALSE(has(0));
  fs::path scratch = listingOf(cache).at(0);
  write(0);
  EXPECT_TRUE(has(0));
  EXPECT_TRUE(fs::exists(scratch)) << "its writer might be alive";
  backdate(scratch, 2);
  write(1);
  EXPECT_FALSE(fs::exists(scratch));
}

TEST_F(KernelCache, AKillAtAnyMomentLeavesOnlyWholeEntries) {
  int moment = 0;
  killAtManyMoments([&](int round) { write(1000 * moment + round); },
                    [&] {
                      ++moment;
                      for (const fs::path &folder : listingOf(cache)) {
                        if (!folder.has_extension()) {
                          EXPECT_THAT(listingOf(folder), SizeIs(4));
                          EXPECT_EQ(fs::file_size(folder / "kernels.cubin.sha256"), 64U);
                        }
                        fs::remove_all(folder);
                      }
                    });
}

TEST_F(KernelCache, AKillWhileEvictingLeavesNothingWrong) {
  holdThreeEntries();
  killAtManyMoments([](int round) { write(round % 5); },
                    [] {
                      for (int key = 0; key < 5; ++key)
                        has(key);
                    });
  for (int key = 0; key < 5; ++key) {
    write(key);
    EXPECT_TRUE(has(key));
  }
}

TEST_F(KernelCache, EightProcessesShareOne) {
  setenv("GNNC_CACHE_DIR", (cache / "new").c_str(), 1);
  inEightProcesses([](int) {
    for (int key = 0; key < 5; ++key) {
      write(key);
      EXPECT_TRUE(has(key));
    }
  });
  EXPECT_THAT(listingOf(cache / "new"), SizeIs(5));
}

TEST_F(KernelCache, EightProcessesEvictWhatTheOthersRead) {
  holdThreeEntries();
  inEightProcesses([](int process) {
    for (int round = 0; round < 12; ++round)
      if (int key = (process + round) % 6; !has(key))
        write(key);
  });
  write(6);
  EXPECT_TRUE(has(6));
  EXPECT_THAT(listingOf(cache), SizeIs(testing::Le(3)));
}

TEST_F(KernelCache, TheLeastRecentlyUsedGoesFirst) {
  holdThreeEntries();
  for (int key = 0; key < 3; ++key)
    backdate(added(key), 10 - key);
  ASSERT_TRUE(has(0));
  write(3);
  EXPECT_THAT((std::array{has(0), has(1), has(2), has(3)}), ElementsAre(true, false, true, true));

  entry(4).write("", std::string(2 << 20, 'x'), "");
  EXPECT_THAT(listingOf(cache), SizeIs(3));
}

TEST_F(KernelCache, EvictsOnlyItsOwnFiles) {
  write(0);
  std::array others = {cache / "tuning" / "result.json", cache / "notes" / "kernels.cu",
                       cache / std::string(64, 'a') / "data"};
  for (const fs::path &file : others) {
    fs::create_directory(file.parent_path());
    io::writeFile(file, "kept");
  }
  setenv("GNNC_CACHE_MIB", "0", 1);
  write(1);
  EXPECT_THAT(listingOf(cache), SizeIs(others.size()));
  for (const fs::path &file : others)
    EXPECT_EQ(io::readFile(file), "kept");
}

TEST_F(KernelCache, RejectsASizeThatIsNone) {
  for (const char *size : {"1G", "-1", "0.5", "99999999999"}) {
    setenv("GNNC_CACHE_MIB", size, 1);
    EXPECT_THAT([] { entry(0); }, failsWith(concat("GNNC_CACHE_MIB is '", size, "'")));
  }
}

} // namespace
} // namespace gnn::runtime
