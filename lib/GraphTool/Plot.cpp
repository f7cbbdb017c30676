#include "lib/GraphTool/Commands.h"
#include "lib/GraphTool/Layout.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <algorithm>
#include <cmath>

namespace gnn::graph_tool {
namespace {

using namespace runtime;

constexpr int kPanelSize = 256;
constexpr int kMargin = 20;
constexpr int kPanelTop = 76;
constexpr int kShades = 5;
constexpr const char *kPlainColor = "#444";
constexpr const char *kTiledColor = "#d95f02";
constexpr const char *kGatheredColor = "#1f6fb4";

/// XML has no way to write control characters, U+FFFE, U+FFFF or bytes that aren't UTF-8.
std::string escape(const std::string &text) {
  std::string valid = llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
  std::ranges::replace_if(valid, [](unsigned char byte) { return byte < ' '; }, '?');
  for (const char *banned : {"\uFFFE", "\uFFFF"})
    for (size_t at = 0; (at = valid.find(banned, at)) != std::string::npos;)
      valid.replace(at, 3, "?");
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(valid, stream);
  return escaped;
}

std::string text(int x, int y, const std::string &words, const std::string &attributes = "") {
  return concat("<text x='", x, "' y='", y, "'", attributes, ">", escape(words), "</text>\n");
}

/// A matrix's edges, counted in a coarse grid.
class Panel {
public:
  Panel(std::string title, int64_t rows, int64_t columns, int cells, const char *color)
      : title(std::move(title)), color(color), rows(std::max<int64_t>(rows, 1)),
        columns(std::max<int64_t>(columns, 1)), height(std::clamp<int64_t>(rows, 1, cells)),
        width(std::clamp<int64_t>(columns, 1, cells)), grid(height * width) {}

  void add(int64_t row, int64_t column, bool isTiled) {
    Cell &cell = grid[row * height / rows * width + column * width / columns];
    ++cell.edges;
    cell.tiled += isTiled;
  }

  int64_t fullest() const { return std::ranges::max(grid, {}, &Cell::edges).edges; }

  /// A cell of `darkest` edges gets the last shade.
  std::string draw(int left, int64_t darkest) const {
    std::string svg = text(left, kPanelTop - 8, title);
    svg += concat("<g transform='translate(", left, " ", kPanelTop, ") scale(",
                  1.0 * kPanelSize / width, " ", 1.0 * kPanelSize / height,
                  ") translate(0 .5)' shape-rendering='crispEdges'>\n");
    for (const auto &[ink, path] : trace(darkest))
      svg += concat("<path stroke='", ink.isTiled ? kTiledColor : color, "' opacity='",
                    1.0 * ink.shade / kShades, "' d='M0 0", path.steps, "'/>\n");
    return concat(svg, "</g>\n<rect x='", left, "' y='", kPanelTop, "' width='", kPanelSize,
                  "' height='", kPanelSize, "' fill='none' stroke='#999'/>\n");
  }

private:
  struct Cell {
    int64_t edges = 0;
    int64_t tiled = 0;
  };
  struct Ink {
    auto operator<=>(const Ink &) const = default;
    bool isTiled;
    int shade;
  };
  struct Path {
    std::string steps;
    int64_t x = 0;
    int64_t y = 0;
  };

  /// One path per ink, of a stroke for each run of cells. Relative moves keep the file small.
  std::map<Ink, Path> trace(int64_t darkest) const {
    auto inkAt = [&](int64_t x, int64_t y) {
      const Cell &cell = grid[y * width + x];
      double shade = std::ceil(kShades * std::sqrt(1.0 * cell.edges / darkest));
      return Ink{2 * cell.tiled > cell.edges, static_cast<int>(shade)};
    };
    std::map<Ink, Path> paths;
    for (int64_t y = 0; y < height; ++y)
      for (int64_t x = 0, end = 0; x < width; x = end) {
        Ink ink = inkAt(x, y);
        while (end < width && inkAt(end, y) == ink)
          ++end;
        if (ink.shade == 0)
          continue;
        Path &path = paths[ink];
        path.steps += concat('m', x - path.x, ' ', y - path.y, 'h', end - x);
        path.x = end;
        path.y = y;
      }
    return paths;
  }

  std::string title;
  const char *color;
  int64_t rows, columns;
  int64_t height, width;
  std::vector<Cell> grid;
};

std::vector<Panel> fillPanels(const EdgeList &edges, const Schedule &schedule, const Layout &layout,
                              int cells) {
  int64_t rows = edges.destinationCount;
  int64_t columns = edges.sourceCount;
  // Padding and repeated edges can make a window wider than the matrix.
  int64_t widest = columns;
  for (int32_t place : layout.columnPlaces)
    widest = std::max<int64_t>(widest, place + int64_t{1});
  Panel before("Before: as given", rows, columns, cells, kPlainColor);
  Panel ordered(schedule.reorders ? "Clustered" : "Order kept", rows, columns, cells,
                kGatheredColor);
  Panel after(concat(schedule.usesTiles() ? "After: " : "Not chosen: ", schedule.tileRows,
                     "-row windows condensed"),
              rows, widest, cells, kGatheredColor);
  for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
    int32_t row = edges.destinations[edge];
    int32_t column = edges.sources[edge];
    before.add(row, column, /*isTiled=*/false);
    // Kernels reorder only rows. Moving the columns alike puts communities on the diagonal.
    ordered.add(layout.rowPlaces[row], rows == columns ? layout.rowPlaces[column] : column,
                layout.isTiled[edge]);
    after.add(layout.rowPlaces[row], layout.columnPlaces[edge], layout.isTiled[edge]);
  }
  return {before, ordered, after};
}

} // namespace

std::string plot(const std::string &title, const EdgeList &edges, const Sum &sum, int cells) {
  std::shared_ptr graph = Graph::fromEdgeList(Place(), edges);
  Schedule schedule = scheduleSum(*graph, sum);
  Layout layout(*graph, schedule);
  std::vector<Panel> panels = fillPanels(edges, schedule, layout, cells);

  auto leftOf = [](size_t panel) { return kMargin + panel * (kPanelSize + kMargin); };
  constexpr int kLegend = kPanelTop + kPanelSize + 24;
  std::string svg = concat("<svg xmlns='http://www.w3.org/2000/svg' width='", leftOf(panels.size()),
                           "' height='", kLegend + 16, "' font-family='sans-serif' font-size='13'>",
                           "\n<rect width='100%' height='100%' fill='#fff'/>\n");
  svg += text(kMargin, 24, title, " font-weight='bold'");
  svg += text(kMargin, 42,
              concat(edges.destinationCount, " x ", edges.sourceCount, ", ", graph->edgeCount(),
                     " edges, scheduled for ", sum.describe()));
  int64_t darkest = 1;
  for (const Panel &panel : panels)
    darkest = std::max(darkest, panel.fullest());
  for (size_t i = 0; i < panels.size(); ++i)
    svg += panels[i].draw(leftOf(i), darkest);

  auto addKey = [&](size_t panel, const char *color, const char *name, int64_t count) {
    svg += concat("<rect x='", leftOf(panel), "' y='", kLegend - 11,
                  "' width='12' height='12' fill='", color, "'/>\n");
    double share = 1.0 * count / std::max<int64_t>(graph->edgeCount(), 1);
    svg += text(leftOf(panel) + 18, kLegend, llvm::formatv("{0}: {1:P1} of edges", name, share));
  };
  svg += text(kMargin, kLegend, "Darker cells hold more edges");
  addKey(1, kTiledColor, "Tensor Core tiles", layout.tiledEdges());
  addKey(2, kGatheredColor, "Gathered", graph->edgeCount() - layout.tiledEdges());
  return svg + "</svg>\n";
}

} // namespace gnn::graph_tool
