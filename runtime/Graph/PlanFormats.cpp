#include "runtime/Graph/PlanFormats.h"

#include "runtime/Support/Error.h"

namespace gnn::runtime {
namespace {

/// Hands out a format's parameters, checked: a saved executable may hold anything.
class FormatReader {
public:
  explicit FormatReader(PlanFormat format) : unread(std::move(format)) {}

  int32_t count(const std::string &name, int64_t least = 1, int64_t most = 1 << 24) {
    auto entry = unread.parameters.extract(name);
    if (!entry)
      reject("a '", unread.kind, "' plan needs the parameter '", name, "'");
    if (entry.mapped() < least || entry.mapped() > most)
      reject("plan parameter '", name, "' must be from ", least, " to ", most, ", but is ",
             entry.mapped());
    return static_cast<int32_t>(entry.mapped());
  }

  int32_t powerOfTwo(const std::string &name, int64_t least, int64_t most) {
    int32_t value = count(name, least, most);
    if (!std::has_single_bit(static_cast<uint32_t>(value)))
      reject("plan parameter '", name, "' must be a power of two, but is ", value);
    return value;
  }

  int32_t countOrZero(const std::string &name) {
    return unread.parameters.contains(name) ? count(name, 0) : 0;
  }

  /// A flag that is left out is off.
  bool flag(const std::string &name) {
    return unread.parameters.contains(name) && count(name, 0, 1);
  }

  RowOrder order() {
    if (!unread.parameters.contains("order"))
      return RowOrder::Given;
    return static_cast<RowOrder>(count("order", 0, static_cast<int64_t>(RowOrder::Components)));
  }

  void finish() const {
    if (!unread.parameters.empty())
      reject("a '", unread.kind, "' plan has no parameter '", unread.parameters.begin()->first,
             "'");
  }

private:
  PlanFormat unread;
};

} // namespace

CheckedFormat::CheckedFormat(const PlanFormat &format) {
  FormatReader reader(format);
  reversed = reader.flag("reversed");
  selfLoops = reader.flag("self_loops");
  if (format.kind == "gather") {
    gather = {reader.powerOfTwo("groups", 1, 1024), reader.count("piece"), reader.count("split"),
              reader.count("sort_span")};
  } else if (format.kind == "lockstep") {
    lockstep = {reader.count("groups", 1, 1024), reader.count("slots", 1, kMostSlots),
                reader.count("piece"), reader.count("blocks", 1, 1024)};
  } else if (format.kind == "tiles") {
    tiles = {reader.powerOfTwo("rows", 16, 256),
             reader.powerOfTwo("columns", 16, 128),
             reader.countOrZero("task_tiles"),
             reader.countOrZero("merge_tiles"),
             reader.countOrZero("min_edges"),
             reader.flag("sparse"),
             reader.flag("weighted")};
    if (tiles->sparse && tiles->columns < 32)
      reject("sparse tiles need 32 columns or more");
  } else if (format.kind != "csr") {
    reject("unknown kind of plan '", format.kind, "'");
  }
  if (gather || tiles)
    order = reader.order();
  reader.finish();
}

} // namespace gnn::runtime
