#include "lib/Tuning/Store.h"

#include "lib/IO/File.h"
#include "test/Runtime/Cuda/PrivateCache.h"
#include "test/Runtime/Execution/Sample.h"
#include "test/Runtime/Processes.h"

namespace gnn::tuning {
namespace {

namespace fs = std::filesystem;
using namespace runtime;
using testing::SizeIs;

class StoreTest : public PrivateCacheTest {
protected:
  static constexpr size_t kLength = 100'000;

  void save(char letter) const { store.save({}, {std::string(kLength, letter), 1, 2}); }

  /// The letter of the stored result, which must be whole; or '-'.
  char stored() const {
    std::optional<Result> result = store.find({});
    if (!result)
      return '-';
    EXPECT_TRUE(result->schedule == std::string(kLength, result->schedule.at(0)));
    return result->schedule[0];
  }

  Store store = Store::inCache();
  fs::path folder = cache / "tuning";
};

TEST_F(StoreTest, IsPrivateOrUnused) {
  save('a');
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  for (const fs::path &shared : {cache, folder}) {
    fs::permissions(shared, fs::perms::all);
    EXPECT_EQ(stored(), '-');
    EXPECT_THAT([&] { save('b'); },
                failsWith(shared.string() + ": it isn't a folder that only this user can write"));
    fs::permissions(shared, fs::perms::owner_all);
    EXPECT_EQ(stored(), 'a');
  }
}

TEST_F(StoreTest, DeeplyNestedJsonIsOnlyDamage) {
  save('a');
  fs::path file = listingOf(folder).at(0);
  std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  for (const std::string &text :
       {deep, concat(R"({"format": "gnnc-tuning", "version": 1, "key": )", deep, "}"),
        concat(R"({"format": )", deep, R"(, "version": 1})")}) {
    io::writeFile(file, text);
    EXPECT_EQ(stored(), '-');
    save('b');
    EXPECT_EQ(stored(), 'b');
  }
}

TEST_F(StoreTest, AReadOnlyOneStillServes) {
  withoutPrivileges(cache, [&] {
    save('a');
    fs::permissions(folder, fs::perms::owner_write, fs::perm_options::remove);
    EXPECT_THAT([&] { save('b'); }, failsWith("can't be written: Permission denied"));
    EXPECT_EQ(stored(), 'a');
    fs::permissions(folder, fs::perms::owner_all);
  });
}

TEST_F(StoreTest, AFullDiskKeepsTheEarlierResult) {
  save('a');
  withFullDisk(kLength / 2,
               [&] { EXPECT_THAT([&] { save('b'); }, failsWith("can't be written")); });
  EXPECT_EQ(stored(), 'a');
  EXPECT_THAT(listingOf(folder), SizeIs(1));
}

TEST_F(StoreTest, AKillAtAnyMomentLeavesAWholeResult) {
  save('a');
  killWhileWriting(kLength / 2, [&] { save('b'); });
  EXPECT_EQ(stored(), 'a');
  killAtManyMoments([&](int round) { save(round % 2 ? 'a' : 'b'); },
                    [&] { EXPECT_NE(stored(), '-'); });
}

TEST_F(StoreTest, EightProcessesShareOne) {
  inEightProcesses([&](int process) {
    for (int round = 0; round < 5; ++round) {
      save(static_cast<char>('a' + process));
      EXPECT_NE(stored(), '-');
    }
  });
  EXPECT_THAT(listingOf(folder), SizeIs(1));
}

} // namespace
} // namespace gnn::tuning
