#include "lib/IO/Graphs/ForeignFormats.h"

#include "lib/IO/Graphs/GraphFormats.h"

#include <algorithm>
#include <array>

namespace gnn::io {

using namespace runtime;

namespace {

[[noreturn]] void rejectForNetworkX(const char *format, const char *reader) {
  reject("this is ", format, ", which gnnc doesn't read; convert it with NetworkX: ",
         "nx.write_edgelist(nx.convert_node_labels_to_integers(nx.", reader,
         "), 'graph.txt'), and read that with --index-base 0, and --direction=both if it is "
         "undirected");
}

bool isCount(std::string_view field) { return parseNumber<uint64_t>(field).has_value(); }

/// Skips METIS's comments.
bool nextRow(TextLines &lines) {
  while (lines.next())
    if (!lines.fields[0].starts_with('%'))
      return true;
  return false;
}

} // namespace

void rejectForeignFormat(std::string_view top) {
  if (top.starts_with("matlab ") && top.find(" mat-file") != std::string_view::npos)
    reject("this is a MATLAB file, which gnnc doesn't read; convert its matrix with SciPy: "
           "scipy.io.mmwrite('graph.mtx', scipy.io.loadmat(FILE)[NAME]), once it is saved with "
           "-v7 or older, and give --direction=reverse if its rows are the sources");
  if (top.find("<graphml") != std::string_view::npos)
    rejectForNetworkX("GraphML", "read_graphml(FILE)");
  std::string unspaced(top);
  std::erase_if(unspaced, [](char byte) { return byte >= '\t' && byte <= ' '; });
  if (size_t graph = unspaced.find("graph["); unspaced.find("node[", graph) != std::string::npos)
    rejectForNetworkX("GML", "read_gml(FILE, label='id')");

  std::function<void(double)> noProgress;
  for (TextLines lines(top, "", noProgress); lines.next();) {
    const Fields &words = lines.fields;
    if (words.size() >= 2 && words[0] == "*vertices" && isCount(words[1]))
      rejectForNetworkX("a Pajek file", "read_pajek(FILE)");
    if (words.size() == 4 && words[0] == "p" && !isCount(words[1]) && isCount(words[2]) &&
        isCount(words[3]))
      reject("this is a DIMACS file, which gnnc doesn't read; convert it with "
             "awk '/^[ae] / { print $2, $3, $4 }' FILE > graph.txt, and read that with --nodes ",
             words[2], words[1] == "sp" ? " --columns 1,2,3" : " --direction=both");
  }
}

void rejectMetis(TextLines lines) {
  // The nodes, the edges, three flags as digits, and the number of weights that a node has.
  std::array<int64_t, 4> header = {0, 0, 0, 1};
  if (!nextRow(lines) || lines.fields.size() < 2 || lines.fields.size() > header.size())
    return;
  for (size_t i = 0; i < lines.fields.size(); ++i)
    header[i] = parseNumber<int64_t>(lines.fields[i]).value_or(-1);
  if (std::ranges::min(header) < 0 || std::ranges::max(header) > kMaxGraphSize)
    return;
  auto [nodes, edges, flags, nodeWeights] = header;
  bool hasEdgeWeights = flags % 10 == 1;
  int64_t fieldsPerNode = (flags / 100 == 1) + (flags / 10 % 10 == 1) * nodeWeights;
  int64_t fieldsPerEdge = hasEdgeWeights ? 2 : 1;

  int64_t headerLine = lines.number;
  int64_t rows = 0;
  int64_t fields = 0;
  bool arePairs = true;
  for (; rows <= nodes && nextRow(lines); ++rows) {
    fields += std::ssize(lines.fields);
    arePairs &= lines.fields.size() == 2;
  }
  // A node without neighbours has a blank line, which isn't counted.
  bool fitsNodes = rows == nodes || (rows < nodes && !arePairs);
  if (!fitsNodes || fields != nodes * fieldsPerNode + 2 * edges * fieldsPerEdge)
    return;
  reject(lines.path, ": this looks like a METIS file, which gnnc doesn't read; convert it with ",
         "awk '!/^%/ && n++ { for (i = ", fieldsPerNode + 1, "; i <= NF; i += ", fieldsPerEdge,
         ") print n - 1, $i", hasEdgeWeights ? ", $(i + 1)" : "",
         " }' FILE > graph.txt, and read that with --nodes ", nodes,
         hasEdgeWeights ? " --columns 1,2,3" : "",
         arePairs
             ? concat("; or if it lists edges below their counts, give --header-lines ", headerLine)
             : "");
}

} // namespace gnn::io
