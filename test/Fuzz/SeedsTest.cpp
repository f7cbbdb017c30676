#include "lib/IO/File.h"
#include "test/Fuzz/Targets.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace gnn::fuzz {
namespace {

/// Sorted, since a folder's order differs between machines.
std::set<std::string> seedsOf(const std::string &target) {
  std::set<std::string> seeds;
  for (const auto &file : std::filesystem::directory_iterator(GNN_SEEDS "/" + target))
    seeds.insert(io::readFile(file));
  return seeds;
}

/// Changes a bit, drops a few bytes, repeats some elsewhere, or cuts the end off.
std::string mutated(std::string input, std::mt19937 &random) {
  for (size_t edits = 1 + random() % 3; edits > 0 && !input.empty(); --edits) {
    size_t at = random() % input.size();
    size_t length = 1 + random() % 8;
    size_t kind = random() % 8;
    if (kind < 3)
      input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
    else if (kind < 5)
      input.erase(at, length);
    else if (kind < 7)
      input.insert(at, input.substr(random() % input.size(), length));
    else
      input.resize(at);
  }
  return input;
}

TEST(Seeds, AreAccepted) {
  for (const auto &[name, target] : targets())
    for (const std::string &seed : seedsOf(name))
      EXPECT_TRUE(target(seed)) << name << ": " << testing::PrintToString(seed);
}

TEST(Seeds, OnceDamagedAreRefusedOrReadAsSomethingValid) {
  constexpr int kTrials = 300;
  for (const auto &[name, target] : targets()) {
    std::mt19937 random(1);
    std::set<bool> outcomes;
    for (const std::string &seed : seedsOf(name))
      for (int trial = 0; trial < kTrials; ++trial) {
        std::string input = mutated(seed, random);
        ASSERT_NO_THROW(outcomes.insert(target(input)))
            << name << ": " << testing::PrintToString(input);
      }
    EXPECT_EQ(outcomes.size(), 2U) << name << " should take some inputs, and refuse some";
  }
}

} // namespace
} // namespace gnn::fuzz
