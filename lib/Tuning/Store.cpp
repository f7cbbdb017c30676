#include "lib/Tuning/Store.h"

#include "lib/IO/File.h"
#include "runtime/Cuda/KernelCache.h"
#include "runtime/Cuda/PrivateFolder.h"
#include "runtime/Support/Sha256.h"

#include <nlohmann/json.hpp>

namespace gnn::tuning {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char *kFormat = "gnnc-tuning";
constexpr int kVersion = 1;

json toJson(const Key &key) {
  return {{"gpu", key.gpu},
          {"arch", key.arch},
          {"profile", key.profile},
          {"techniques", key.techniques},
          {"op", key.op}};
}

/// An empty object, unless the file holds an entry of some version.
json readEntry(const fs::path &file) {
  json entry = json::parse(runtime::readOwnFile(file), nullptr, /*allow_exceptions=*/false);
  if (!entry.is_object() || entry["format"] != kFormat || !entry["version"].is_number())
    return json::object();
  // Moved, never copied: a copy recurses, and a damaged file may nest to any depth.
  return entry;
}

} // namespace

Store::Store(fs::path cache) : cache(std::move(cache)), folder(this->cache / "tuning") {}

Store Store::inCache() { return Store(runtime::cacheFolder()); }

fs::path Store::fileOf(const Key &key) const {
  return folder / (runtime::sha256({toJson(key).dump()}) + ".json");
}

std::optional<Result> Store::find(const Key &key) const {
  if (!runtime::isPrivateFolder(cache) || !runtime::isPrivateFolder(folder))
    return std::nullopt;
  json entry = readEntry(fileOf(key));
  if (entry["version"] != kVersion || entry["key"] != toJson(key) ||
      !entry["schedule"].is_string() || !entry["ms"].is_number())
    return std::nullopt;
  Result result{entry["schedule"].get<std::string>(), entry["ms"].get<double>(), std::nullopt};
  if (entry["cost_model_ms"].is_number())
    result.costModelMs = entry["cost_model_ms"].get<double>();
  return result;
}

void Store::save(const Key &key, const Result &result) const {
  if (cache.empty())
    runtime::reject("there is no cache folder; set GNNC_CACHE_DIR");
  runtime::makePrivateFolder(cache);
  runtime::makePrivateFolder(folder);
  fs::path file = fileOf(key);
  if (readEntry(file)["version"] > kVersion)
    return;
  json entry = {{"format", kFormat},
                {"version", kVersion},
                {"key", toJson(key)},
                {"schedule", result.schedule},
                {"ms", result.ms},
                {"cost_model_ms", result.costModelMs ? json(*result.costModelMs) : json()}};
  io::writeFile(file, entry.dump(1) + "\n");
}

} // namespace gnn::tuning
