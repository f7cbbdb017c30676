// An executable as JSON. docs/reference/executable.md describes the format.

#include "runtime/Execution/Executable.h"
#include "runtime/Support/Error.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace gnn::runtime {
namespace {

using Json = nlohmann::ordered_json;
/// An ordered object copies its members as it grows, by a recursion that deep nesting overflows.
using ParsedJson = nlohmann::json;

constexpr const char *kFormat = "gnnc-executable";

struct Writer {
  template <typename... Alternatives>
  static Json write(const std::variant<Alternatives...> &value) {
    return std::visit([](const auto &alternative) { return write(alternative); }, value);
  }

  template <typename Element>
  static Json write(const std::vector<Element> &elements) {
    Json array = Json::array();
    for (const Element &element : elements)
      array.push_back(write(element));
    return array;
  }

  static Json write(int64_t size) { return size; }
  static Json write(const Extent &extent) { return extent.text(); }
  static Json write(const std::pair<Extent, Extent> &equal) {
    return Json::array({write(equal.first), write(equal.second)});
  }
  static Json write(BufferRef buffer) { return {{"buffer", buffer.index}}; }
  static Json write(const PlanCount &count) {
    return {{"plan", count.plan}, {"count", count.name}};
  }
  static Json write(const Parts &parts) {
    return {{"parts", write(parts.extent)}, {"every", parts.rows}, {"most", parts.most}};
  }
  static Json write(const PlanArray &array) {
    return {{"plan", array.plan}, {"array", array.name}};
  }

  static Json write(const Port &port) {
    return {{"name", port.name}, {"type", nameOf(port.type)}, {"shape", write(port.shape)}};
  }

  static Json write(const PlanFormat &format) {
    Json plan = {{"kind", format.kind}, {"parameters", format.parameters}};
    if (!format.graph.isFirst())
      plan["graph"] = format.graph.text();
    return plan;
  }

  static Json write(const ScratchBuffer &buffer) {
    return {{"type", nameOf(buffer.type)}, {"shape", write(buffer.shape)}, {"kept", buffer.kept}};
  }

  static Json write(const Launch &launch) {
    return {{"op", "launch"},
            {"kernel", launch.kernel},
            {"threads", launch.threads},
            {"shared_bytes", launch.sharedBytes},
            {"items", write(launch.items)},
            {"items_per_block", launch.itemsPerBlock},
            {"slabs", launch.slabs},
            {"arguments", write(launch.arguments)},
            {"starts_early", launch.startsEarly}};
  }

  static Json write(const Matmul &matmul) {
    return {{"op", "matmul"},
            {"features", matmul.features.index},
            {"weight", matmul.weight.index},
            {"result", matmul.result.index},
            {"transposed", matmul.transposed}};
  }

  static Json write(const Outer &outer) {
    return {{"op", "outer"},
            {"left", outer.left.index},
            {"right", outer.right.index},
            {"partials", outer.partials.index}};
  }
};

/// A JSON value with the path that leads to it, so that an error can say where it is.
struct Field {
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    reject("invalid executable: ", path.empty() ? "the file" : path, " ", parts...);
  }

  void expect(bool holds, const char *wanted) const {
    if (!holds)
      fail("must be ", wanted);
  }

  Field operator[](const std::string &key) const {
    expect(json.is_object(), "an object");
    if (!json.contains(key))
      fail("has no \"", key, "\"");
    return {json.at(key), path.empty() ? key : path + "." + key};
  }

  std::string text() const {
    expect(json.is_string(), "a string");
    return json.get<std::string>();
  }

  bool boolean() const {
    expect(json.is_boolean(), "true or false");
    return json.get<bool>();
  }

  /// A flag that is left out is off.
  bool flag(const std::string &key) const { return json.contains(key) && (*this)[key].boolean(); }

  template <typename Integer = int>
  Integer integer() const {
    expect(json.is_number_integer(), "an integer");
    if (!(json.is_number_unsigned() ? std::in_range<Integer>(json.get<uint64_t>())
                                    : std::in_range<Integer>(json.get<int64_t>())))
      fail("is ", json, ", which doesn't fit in ", sizeof(Integer) * 8, " bits");
    return json.get<Integer>();
  }

  template <typename Element>
  std::vector<Element> list(Element (*read)(const Field &)) const {
    expect(json.is_array(), "an array");
    std::vector<Element> elements;
    elements.reserve(json.size());
    for (size_t i = 0; i < json.size(); ++i)
      elements.push_back(read({json.at(i), concat(path, "[", i, "]")}));
    return elements;
  }

  const ParsedJson &json;
  std::string path;
};

ElementType readType(const Field &field) {
  if (std::optional<ElementType> type = elementTypeNamed(field.text()))
    return *type;
  field.fail("is ", field.json, ", which is no element type");
}

Extent readExtent(const Field &field) {
  if (std::optional<Extent> extent = Extent::parse(field.text()))
    return *extent;
  field.fail("is ", field.json,
             ", but a graph has only sources, destinations, nodes, edges and types");
}

std::pair<Extent, Extent> readEqualCounts(const Field &field) {
  std::vector<Extent> extents = field.list(readExtent);
  field.expect(extents.size() == 2, "two counts");
  return {extents[0], extents[1]};
}

template <typename Dimension>
Dimension readDimension(const Field &field) {
  if (field.json.is_string())
    return readExtent(field);
  return field.integer<int64_t>();
}

Size readSize(const Field &field) {
  if (field.json.contains("parts"))
    return Parts{readExtent(field["parts"]), field["every"].integer(), field["most"].integer()};
  if (field.json.is_object())
    return PlanCount{field["plan"].integer(), field["count"].text()};
  return readDimension<Size>(field);
}

Launch::Argument readArgument(const Field &field) {
  if (field.json.contains("buffer"))
    return BufferRef{field["buffer"].integer()};
  if (field.json.contains("array"))
    return PlanArray{field["plan"].integer(), field["array"].text()};
  return readSize(field);
}

Port readPort(const Field &field) {
  return {field["name"].text(), readType(field["type"]),
          field["shape"].list(readDimension<Port::Dimension>)};
}

PlanFormat readPlan(const Field &field) {
  PlanFormat format{field["kind"].text(), {}};
  Field parameters = field["parameters"];
  parameters.expect(parameters.json.is_object(), "an object");
  for (const auto &parameter : parameters.json.items())
    format.parameters[parameter.key()] = parameters[parameter.key()].integer<int64_t>();
  if (field.json.contains("graph")) {
    std::optional<GraphPath> graph = GraphPath::parse(field["graph"].text());
    if (!graph)
      field["graph"].fail("is ", field["graph"].json, ", which names no graph");
    format.graph = *graph;
  }
  return format;
}

Signature readSignature(const Field &field) {
  Signature signature{.inputs = field["inputs"].list(readPort),
                      .outputs = field["outputs"].list(readPort),
                      .needsSquareGraph = field["needs_square_graph"].boolean()};
  if (field.json.contains("graphs")) {
    signature.graphs = field["graphs"].list(+[](const Field &name) { return name.text(); });
    signature.equalCounts = field["equal_counts"].list(readEqualCounts);
  }
  return signature;
}

bool needsLaterVersion(const Executable &executable) {
  const Signature &signature = executable.signature;
  auto countsTypes = [](const Port &port) {
    return std::ranges::count(port.shape, Port::Dimension(Count::Types)) > 0;
  };
  auto isDerived = [](const PlanFormat &format) { return !format.graph.isFirst(); };
  return signature.graphs.size() > 1 || !signature.equalCounts.empty() ||
         std::ranges::any_of(signature.inputs, countsTypes) ||
         std::ranges::any_of(executable.plans, isDerived);
}

ScratchBuffer readScratch(const Field &field) {
  return {readType(field["type"]), field["shape"].list(readSize), field.flag("kept")};
}

Step readStep(const Field &field) {
  Field op = field["op"];
  if (op.text() == "matmul")
    return Matmul{{field["features"].integer()},
                  {field["weight"].integer()},
                  {field["result"].integer()},
                  field.flag("transposed")};
  if (op.text() == "outer")
    return Outer{
        {field["left"].integer()}, {field["right"].integer()}, {field["partials"].integer()}};
  if (op.text() != "launch")
    op.fail("is ", op.json, ", but a step is a launch, a matmul or an outer");
  return Launch{.kernel = field["kernel"].text(),
                .threads = field["threads"].integer(),
                .sharedBytes = field["shared_bytes"].integer(),
                .items = readSize(field["items"]),
                .itemsPerBlock = field["items_per_block"].integer(),
                .slabs = field["slabs"].integer(),
                .arguments = field["arguments"].list(readArgument),
                .startsEarly = field.flag("starts_early")};
}

Executable readExecutable(const Field &root) {
  if (!root.json.contains("format") || root.json.at("format") != kFormat)
    reject("not a gnnc executable: its \"format\" isn't \"", kFormat, "\"");
  if (int version = root["version"].integer();
      version != Executable::kVersion && version != Executable::kVersionWithGraphs)
    reject("the executable has format version ", version, ", but this gnnc reads versions ",
           Executable::kVersion, " and ", Executable::kVersionWithGraphs);
  return {.name = root["name"].text(),
          .arch = root["arch"].text(),
          .signature = readSignature(root["signature"]),
          .cuda = root["cuda"].text(),
          .model = root["model"].text(),
          .plans = root["plans"].list(readPlan),
          .scratch = root["scratch"].list(readScratch),
          .steps = root["steps"].list(readStep)};
}

} // namespace

Executable Executable::deserialize(std::string_view text) {
  ParsedJson root;
  try {
    root = ParsedJson::parse(text);
  } catch (const Json::exception &error) {
    // The message quotes a whole token, and a file that is cut short ends in all of its CUDA.
    reject("invalid executable: ", std::string_view(error.what()).substr(0, 300));
  }
  Executable executable = readExecutable({root, ""});
  executable.verify();
  return executable;
}

bool Executable::isSerialized(std::string_view text) {
  constexpr const char *kSpaceAndByteOrderMark = " \t\r\n\xEF\xBB\xBF";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaceAndByteOrderMark), text.size()));
  // The only MLIR that opens with a brace is a "{-#" metadata section.
  return text.starts_with('{') && !text.starts_with("{-#");
}

std::string Executable::serialize() const {
  Json root = {{"format", kFormat},
               {"version", kVersion},
               {"name", name},
               {"arch", arch},
               {"signature",
                {{"inputs", Writer::write(signature.inputs)},
                 {"outputs", Writer::write(signature.outputs)},
                 {"needs_square_graph", signature.needsSquareGraph}}},
               {"plans", Writer::write(plans)},
               {"scratch", Writer::write(scratch)},
               {"steps", Writer::write(steps)},
               {"model", model},
               {"cuda", cuda}};
  if (needsLaterVersion(*this)) {
    root["version"] = kVersionWithGraphs;
    root["signature"]["graphs"] = signature.graphs;
    root["signature"]["equal_counts"] = Writer::write(signature.equalCounts);
  }
  try {
    return root.dump(1) + "\n";
  } catch (const Json::exception &error) {
    reject("the executable can't be saved, as a name in it isn't UTF-8: ", error.what());
  }
}

} // namespace gnn::runtime
