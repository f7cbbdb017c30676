// Edges of one type that share a source have equal products. Those that share a destination can be
// summed before they are multiplied.
#include "lib/Transforms/TypedProducts.h"

#include "lib/Analysis/Model.h"
#include "lib/Analysis/TileShape.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/Gradients.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {
namespace {

template <typename Op>
Value derive(ImplicitLocOpBuilder &builder, Value graph) {
  return Op::create(builder, graph.getType(), graph);
}

Value copyProduct(ImplicitLocOpBuilder &builder, TypedCombineOp product, Value typed,
                  FormulaInput rows) {
  return TypedCombineOp::create(builder, product.getType(), derive<ByTypeOp>(builder, typed),
                                rows.tensor, product.getWeight(), rows.endpoint,
                                product.getTransposed(), product.getBlocks());
}

/// A sum of a product's rows, each perhaps times its edge's weight.
struct Sum {
  AggregateOp op;
  Value weights;
};

std::optional<Sum> matchSum(TypedCombineOp product, Value graph) {
  auto sum = product->hasOneUse() ? dyn_cast<AggregateOp>(*product->user_begin()) : nullptr;
  if (!sum || isDecided(sum) || sum.getReducer() != Reducer::Sum || sum.getNumResults() != 1 ||
      !isSameGraph(sum.getGraph(), graph) || widthOf(sum.getResult()) != widthOf(product))
    return std::nullopt;
  ImplicitLocOpBuilder builder(sum.getLoc(), sum);
  FormulaBuilder formula(builder);
  Term message = formula.inlineOp(sum).front();
  Term row = formula.read(product, Endpoint::Edge);
  if (message == row)
    return Sum{sum, nullptr};
  for (Value weights : sum.getInputs())
    if (Term weight = formula.read(weights, Endpoint::Edge);
        widthOf(weights) == 1 && weights != product.getResult() &&
        (message == row * weight || message == weight * row))
      return Sum{sum, weights};
  return std::nullopt;
}

void moveToDestinationPairs(TypedCombineOp product, Value graph, Sum sum) {
  ImplicitLocOpBuilder builder(product.getLoc(), sum.op);
  FormulaBuilder formula(builder);
  Term message = formula.read(product.getFeatures(), product.getRows());
  if (sum.weights)
    message = message * formula.read(sum.weights, Endpoint::Edge);
  ReductionForm into{Reducer::Sum, derive<IntoPairsOp>(builder, graph), nullptr,
                     sum.op.getColumnScale()};
  Value totals = formula.aggregate(into, product.getFeatures().getType(), message).getResult();
  Value from = derive<FromPairsOp>(builder, graph);
  Value products = copyProduct(builder, product, from, {totals, Endpoint::Edge});
  sum.op->replaceAllUsesWith(formula.aggregate({Reducer::Sum, from, sum.op.getRowScale()},
                                               sum.op.getType(),
                                               formula.read(products, Endpoint::Source)));
}

/// The only user of `rows`, if it is a map that adds no more than what a source and a type decide.
EdgeMapOp findPairwiseMap(Value rows, Value types) {
  auto map = rows.hasOneUse() ? dyn_cast<EdgeMapOp>(*rows.user_begin()) : nullptr;
  if (!map || isDecided(map) || map.getGraph() != types || identifiesEdges(map.getFormula()))
    return nullptr;
  for (auto [index, input] : llvm::enumerate(map.getInputs()))
    if (map.getEndpoint(index) == Endpoint::Edge && input != rows)
      return nullptr;
  return map;
}

void moveToSourcePairs(TypedCombineOp product, Value graph) {
  EdgeMapOp map = findPairwiseMap(product, product.getGraph());
  Operation *last = map ? map.getOperation() : product;
  ImplicitLocOpBuilder builder(product.getLoc(), last);
  auto reverse = [&](Value edges) { return towards(builder, Endpoint::Source, edges); };
  Value reversed = reverse(graph);
  Value products = copyProduct(builder, product, reverse(derive<FromPairsOp>(builder, reversed)),
                               {product.getFeatures(), Endpoint::Source});
  if (map) {
    IRMapping onPairs;
    onPairs.map(product.getGraph(), products.getDefiningOp<TypedCombineOp>().getGraph());
    onPairs.map(product.getResult(), products);
    products = builder.clone(*map, onPairs)->getResult(0);
  }
  // These are the graph's own edges, each starting at its pair. A user that reads nothing else at
  // the source can run on them, and so gather the products itself.
  Value fromPairs = reverse(derive<IntoPairsOp>(builder, reversed));
  for (Operation *user : last->getUsers()) {
    auto edges = dyn_cast<EdgeOp>(user);
    auto aggregate = dyn_cast<AggregateOp>(user);
    if (edges && !isDecided(user) && isSameGraph(edges.getGraph(), graph) &&
        !edges.hasInput(Endpoint::Source) && !(aggregate && aggregate.getColumnScale()) &&
        edges.getFormula().getOps<IsLoopOp>().empty())
      edges.getGraphMutable().set(fromPairs);
  }
  FormulaBuilder formula(builder);
  last->replaceAllUsesWith(
      formula.edgeMap(fromPairs, products.getType(), formula.read(products, Endpoint::Source)));
}

enum class Place : uint8_t { Edges, SourcePairs, DestinationPairs };

/// The bytes that a chain writes, and the next kernel reads, if it reduces each pair's edges. It
/// also leaves partial results, and is slower for each edge.
double estimateReducing(ProfileAttr profile, int64_t width) {
  constexpr double kBytesPerPair = 2 * sizeof(float), kBytesPerEdge = 1.5;
  return (static_cast<double>(profile.getDestinationPairs()) * kBytesPerPair +
          static_cast<double>(profile.getEdges()) * kBytesPerEdge) *
         static_cast<double>(width);
}

/// The bytes that it moves there. A product's arithmetic counts as the bytes that take as long.
/// If only the weights get a gradient, that takes another pass over the edges, unless the edges'
/// rows were summed first.
double estimateTraffic(TypedCombineOp product, ProfileAttr profile, Place place, bool isSummed,
                       bool trainsOnlyWeights) {
  // Pairs take time and memory to plan, so a near tie goes to the edges.
  constexpr double kMultiplyAddsPerByte = 80, kProductsPerFloat = 6, kEdgeDiscount = 0.95;
  double size = bytesOf(product.getType().getElementType());
  auto inputs = static_cast<double>(widthOf(product.getFeatures()));
  auto outputs = static_cast<double>(widthOf(product));
  double in = inputs * size, out = outputs * size;
  double row = std::max(in + out, inputs * outputs * (size > 2 ? kProductsPerFloat : 1) /
                                      kMultiplyAddsPerByte);
  auto edges = static_cast<double>(profile.getEdges());
  double gathered = edges * out * (trainsOnlyWeights ? 2 : 1);
  double saved = isSummed ? 2 * edges * out - estimateReducing(profile, widthOf(product)) : 0;
  if (place == Place::Edges)
    return (edges * row + gathered) * kEdgeDiscount - std::max(saved, 0.0);
  if (place == Place::SourcePairs)
    return static_cast<double>(profile.getSourcePairs()) * row + gathered;
  return edges * in + static_cast<double>(profile.getDestinationPairs()) * (in + row + out);
}

Place choosePlace(TypedCombineOp product, Value graph, bool isSummed, bool trainsOnlyWeights) {
  // The sum of a product's operands could overflow float16 where that of its results doesn't.
  bool maySumFirst = isSummed && !product.getType().getElementType().isF16();
  // With no profile, the first is taken: pairs can cost a little more, but can save nearly all.
  SmallVector<Place> places;
  for (auto [place, technique, isPossible] :
       {std::tuple(Place::DestinationPairs, Technique::DestinationPairs, maySumFirst),
        {Place::SourcePairs, Technique::SourcePairs, product.getRows() == Endpoint::Source}}) {
    std::optional<bool> forced = getForced(product, technique);
    if (isPossible && forced == true)
      return place;
    if (isPossible && !forced)
      places.push_back(place);
  }
  places.push_back(Place::Edges);
  ProfileAttr profile = getProfile(graph);
  if (!profile || profile.getTypes() == 0)
    return places.front();
  return *std::ranges::min_element(places, {}, [&](Place place) {
    return estimateTraffic(product, profile, place, isSummed, trainsOnlyWeights);
  });
}

bool moveProduct(TypedCombineOp product, const DenseSet<Value> &active) {
  auto byType = product.getGraph().getDefiningOp<ByTypeOp>();
  if (!byType || !isa<BlockArgument>(getBaseGraph(byType.getGraph())) || isDecided(product) ||
      product->use_empty())
    return false;
  Value graph = byType.getGraph();
  std::optional<Sum> sum = matchSum(product, graph);
  Place place =
      choosePlace(product, graph, sum.has_value(),
                  active.contains(product.getWeight()) && !active.contains(product.getFeatures()));
  if (sum && place == Place::DestinationPairs)
    moveToDestinationPairs(product, graph, *sum);
  else if (place == Place::SourcePairs)
    moveToSourcePairs(product, graph);
  return place != Place::Edges;
}

} // namespace

bool paysToReduceInChain(Operation *last, Value graph) {
  if (!isa<BlockArgument>(getBaseGraph(graph)) || getForced(last, Technique::Chains) == false)
    return false;
  if (std::optional<bool> forced = getForced(last, Technique::DestinationPairs))
    return *forced;
  ProfileAttr profile = getProfile(graph);
  Value rows = last->getResult(0);
  return profile && profile.getTypes() > 0 &&
         estimateReducing(profile, widthOf(rows)) <
             static_cast<double>(2 * profile.getEdges() * widthOf(rows) *
                                 bytesOf(getElementTypeOrSelf(rows)));
}

bool moveTypedProducts(func::FuncOp model, ValueRange wrt) {
  DenseSet<Value> active = findDependents(model, wrt);
  // One at a time, since products that share a user must find the same derived graph there.
  return llvm::any_of(llvm::to_vector(model.getOps<TypedCombineOp>()),
                      [&](TypedCombineOp product) { return moveProduct(product, active); });
}

} // namespace gnn
