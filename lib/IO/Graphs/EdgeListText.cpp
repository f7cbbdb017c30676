#include "lib/IO/File.h"
#include "lib/IO/Graphs/EdgeListLayout.h"
#include "lib/IO/Graphs/EdgeTypes.h"
#include "lib/IO/Graphs/FirstRow.h"

#include <algorithm>
#include <cmath>

namespace gnn::io {

using namespace runtime;

namespace {

/// Whether a number's only mark could separate thousands, as in 1,234.
bool mayBeGrouped(std::string_view field, char mark) {
  if (field.starts_with('-') || field.starts_with('+'))
    field.remove_prefix(1);
  size_t at = field.find(mark);
  return at >= 1 && at <= 3 && field.size() == at + 4 && field[0] != '0';
}

/// Whether an integer was written with too few digits, as 1234567 is in 1.23457e+06.
bool mayBeRounded(std::string_view field, double id) {
  constexpr int kFewestRoundedDigits = 5;
  auto digits = std::ranges::count_if(field.substr(0, field.find_first_of("eE")),
                                      [](char digit) { return digit >= '0' && digit <= '9'; });
  return digits >= kFewestRoundedDigits && id >= std::pow(10.0, digits);
}

/// The value of 'weight' in a Python dictionary, without any `np.float64(...)` around it.
std::optional<std::string_view> weightIn(std::string_view dictionary) {
  constexpr std::string_view kKey = "'weight': ";
  size_t key = dictionary.find(kKey);
  if (key == std::string_view::npos)
    return std::nullopt;
  std::string_view value = dictionary.substr(key + kKey.size());
  if (value.starts_with("np."))
    value.remove_prefix(value.find('(') + 1);
  return value.substr(0, value.find_first_of(",)}"));
}

bool hasPoint(std::string_view text) { return text.find('.') != std::string_view::npos; }

/// Unix times, and dates such as 20240102, are above this.
constexpr double kEarliestTime = 1e7;

/// Whether a row's weight can't be an id, a relation's number or a year.
bool isPlainlyWeight(double number, const Fields &row, const EdgeListLayout &layout) {
  return number < 0 || number != std::trunc(number) ||
         (hasPoint(row[*layout.weight]) && !hasPoint(row[layout.source]) &&
          !hasPoint(row[layout.destination]));
}

class Parser {
public:
  Parser(TextLines text, const GraphReadOptions &options)
      : lines(std::move(text)), options(options), nodes(options),
        layout(findLayout(lines, options)), firstRow(lines) {}

  PairList parse() {
    graph.assumptions = layout.assumptions;
    size_t room = lines.rowsLeft();
    graph.edges.sources.reserve(room);
    graph.edges.destinations.reserve(room);
    graph.weights.reserve(layout.weight ? room : 0);
    for (bool more = !lines.fields.empty(); more; more = lines.next()) {
      if (!isComment(lines.fields[0], options.relabel) && !repeatsHeading())
        parseEdge();
      parsePlainEdges();
    }
    settleDecimalCommas();
    settleDictionaries();
    if (repeatedHeadings > 0)
      graph.assumptions.push_back(
          concat("lines that repeat a heading are skipped: ", repeatedHeadings));
    withOrigin(lines.path, [&] {
      int64_t count = std::ssize(graph.edges.sources);
      if (count < layout.declaredEdges.value_or(0))
        reject("the header declares ", *layout.declaredEdges, " edges, but there are ", count,
               "; is the file cut short?");
      if (count == 0 && !options.nodeCount && !layout.declaredEdges)
        reject("the file has no edges; give --nodes if that is meant");
      rejectMatrix();
      nodes.finish(graph, layout.nodes);
      if (layout.type)
        types.finish(graph);
    });
    if (!options.headerLines)
      for (const TextLines &heading : layout.headings)
        confirmHeading(heading, {layout.source, layout.destination}, graph.labels);
    confirmFirstEdge(firstRow, layout.firstRowDoubts, graph);
    rejectDoubtfulWeights();
    return {std::move(graph), layout.symmetric, layout.calledUndirected};
  }

private:
  bool repeatsHeading() {
    bool repeats = std::ranges::count(layout.headings, lines.fields, &TextLines::fields) > 0;
    repeatedHeadings += repeats;
    return repeats;
  }

  void parseEdge() {
    checkFields();
    const Fields &fields = lines.fields;
    int32_t source = parseNode(fields[layout.source]);
    int32_t destination = parseNode(fields[layout.destination]);
    add(source, destination, layout.weight ? parseWeight(fields[*layout.weight]) : 1);
    if (layout.type && fields[*layout.type].empty())
      lines.fail("a type is missing in ", excerpt(lines.line));
    if (layout.type)
      types.add(unescape(fields[*layout.type]));
    if (seeksPlainWeight())
      judgeWeight();
    if (layout.hasDictionaries)
      parseDictionary(fields[layout.mostFields - 1]);
  }

  bool seeksPlainWeight() const { return layout.doubtsWeights && !hasPlainWeight; }

  void judgeWeight() {
    double weight = graph.weights.back();
    if (isPlainlyWeight(weight, lines.fields, layout))
      hasPlainWeight = true;
    // A column of ones gives the same graph, whether or not it holds weights.
    else if (weight != 1 && !firstDoubtfulWeight)
      firstDoubtfulWeight = lines;
  }

  std::string endColumns() const { return concat(layout.source + 1, ",", layout.destination + 1); }

  void rejectDoubtfulWeights() const {
    const std::optional<TextLines> &row = hasPlainWeight ? firstTime : firstDoubtfulWeight;
    if (!row)
      return;
    std::string ends = endColumns();
    size_t column = *layout.weight + 1;
    row->fail("column ", column, " of ", excerpt(row->line), " could hold weights, times",
              layout.namesEnds ? "" : ", ids", " or types; give --columns ", ends, ",", column,
              " for weights, or --columns ", ends, " to ignore it",
              layout.namesEnds ? "" : ", or the source's and target's columns if they are others");
  }

  void checkFields() const {
    const Fields &fields = lines.fields;
    // The rest of a spreadsheet's cell would be on the next line, and might pass for an edge.
    if (lines.separator == ',' || lines.separator == ';')
      for (std::string_view field : fields)
        if (field.starts_with('"') && std::ranges::count(field, '"') % 2 == 1)
          lines.fail("a quoted field must end on its line, but ", excerpt(field), " doesn't");
    bool tooFew = fields.size() < layout.fewestFields;
    if (tooFew ||
        (fields.size() > layout.mostFields && !isComment(fields[layout.mostFields], false)))
      lines.fail("expected ", tooFew ? layout.fewestFields : layout.mostFields,
                 " fields, but found ", fields.size(), " in ", excerpt(lines.line),
                 tooFew && layout.weight == fields.size() ? "; the weight is missing" : "",
                 layout.firstRowDoubts.counts && graph.edges.sources.size() <= 1
                     ? headerLinesHint(firstRow)
                     : "");
  }

  void parseDictionary(std::string_view field) {
    if (!isDictionary(field))
      lines.fail("expected attributes such as {'weight': 2}, but found ", excerpt(field));
    std::optional<std::string_view> weight = weightIn(field);
    graph.weights.push_back(weight ? parseWeight(*weight) : 1);
    dictionaryHasWeight |= weight.has_value();
  }

  void parsePlainEdges() {
    if (options.relabel || layout.type || layout.hasDictionaries || seeksPlainWeight() ||
        layout.source != 0 || layout.destination != 1 || layout.weight.value_or(2) != 2)
      return;
    for (PlainRow row; lines.nextPlain(layout.mostFields, row);) {
      int32_t source = checkId(row.first);
      add(source, checkId(row.second), row.value);
      hasPoints = hasPoints || (layout.weight && hasPoint(lines.line));
    }
  }

  void add(int32_t source, int32_t destination, double weight) {
    if (std::ssize(graph.edges.sources) == kMaxGraphSize)
      lines.fail("a graph has at most ", kMaxGraphSize, " edges");
    graph.edges.sources.push_back(source);
    graph.edges.destinations.push_back(destination);
    if (layout.weight)
      graph.weights.push_back(weight);
    if (weight >= kEarliestTime && layout.doubtsWeights && !firstTime)
      firstTime = lines;
  }

  int32_t parseNode(std::string_view field) {
    if (field.empty())
      lines.fail("an id is missing in ", excerpt(lines.line));
    if (options.relabel)
      return nodes.numberLater(
          field.find("\"\"") == std::string_view::npos ? field : unescape(field), graph.edges);
    std::optional<int64_t> integer = parseNumber<int64_t>(field);
    return checkId(integer ? *integer : parseFloatId(field));
  }

  int32_t checkId(int64_t id) const {
    if (!nodes.allows(id))
      lines.fail(nodes.objection(id));
    return static_cast<int32_t>(id);
  }

  std::string_view unescape(std::string_view field) {
    scratch.clear();
    for (size_t at = 0; at < field.size(); at += field.substr(at, 2) == "\"\"" ? 2 : 1)
      scratch += field[at];
    return scratch;
  }

  /// NumPy and pandas write 7 as 7.0 or 7.0e+00.
  int64_t parseFloatId(std::string_view field) const {
    std::optional<double> id = parseNumber<double>(field);
    if (!id || *id != std::trunc(*id) || std::abs(*id) > 0x1p53 || mayBeGrouped(field, '.'))
      lines.fail("an id must be a plain integer, but is ", excerpt(field),
                 "; --relabel takes any ids");
    if (mayBeRounded(field, *id))
      lines.fail("the id ", excerpt(field), " may have lost digits; save ids as plain integers");
    return static_cast<int64_t>(*id);
  }

  double parseWeight(std::string_view field) {
    std::optional<double> weight = parseNumber<double>(field);
    if (weight) {
      hasPoints = hasPoints || hasPoint(field);
    } else {
      scratch = field;
      std::ranges::replace(scratch, ',', '.');
      weight = parseNumber<double>(scratch);
      hasPlainCommas |= !mayBeGrouped(field, ',');
      if (!firstComma)
        firstComma = lines;
    }
    if (!weight || !std::isfinite(*weight))
      lines.fail("a weight must be a number such as -1.5e3, but is ", excerpt(field),
                 "; --columns ", endColumns(), " reads no weights");
    return *weight;
  }

  void settleDecimalCommas() {
    if (!firstComma)
      return;
    if (hasPoints || !hasPlainCommas)
      firstComma->fail("the weight's comma may mark decimals or thousands in ",
                       excerpt(firstComma->line), "; write weights as 1234.5");
    graph.assumptions.emplace_back("weights have decimal commas");
  }

  void settleDictionaries() {
    if (dictionaryHasWeight)
      graph.assumptions.emplace_back("weights are the attributes' 'weight', or 1 without one");
    else if (layout.hasDictionaries)
      graph.weights = {};
  }

  /// An adjacency matrix, or an edge_index's two rows, would pass for edges with many attributes.
  void rejectMatrix() const {
    constexpr size_t kMostUsualColumns = 5;
    size_t rows = graph.edges.sources.size();
    size_t columns = layout.mostFields - layout.source;
    if (!layout.namesEnds && columns > kMostUsualColumns && (rows == 2 || rows == columns))
      reject("this looks like a matrix of ", rows, " by ", columns,
             " rather than an edge to a line; save a matrix as Matrix Market and an edge_index as "
             ".npy, or if it does list edges, give --columns");
  }

  TextLines lines;
  const GraphReadOptions &options;
  NodeIds nodes;
  TypeColumn types;
  EdgeListLayout layout;
  TextLines firstRow;
  GraphFile graph;
  std::string scratch;

  int64_t repeatedHeadings = 0;
  bool hasPlainWeight = false;
  std::optional<TextLines> firstDoubtfulWeight;
  std::optional<TextLines> firstTime;
  std::optional<TextLines> firstComma;
  /// Whether some weight's comma can only mark decimals.
  bool hasPlainCommas = false;
  bool hasPoints = false;
  bool dictionaryHasWeight = false;
};

} // namespace

PairList parseEdgeList(const TextLines &lines, const GraphReadOptions &options) {
  return Parser(lines, options).parse();
}

} // namespace gnn::io
