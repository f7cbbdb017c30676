// The profiles of a model's graphs. Those of derived graphs are estimated from the given ones.
#include "lib/Analysis/Model.h"

using namespace mlir;

namespace gnn {
namespace {

using runtime::Profile;

Profile toProfile(ProfileAttr attribute) {
  Profile profile{.destinations = attribute.getDestinations(),
                  .sources = attribute.getSources(),
                  .edges = attribute.getEdges(),
                  .maxDegree = attribute.getMaxDegree(),
                  .repeats = attribute.getRepeats(),
                  .types = attribute.getTypes(),
                  .sourcePairs = attribute.getSourcePairs(),
                  .destinationPairs = attribute.getDestinationPairs()};
  llvm::copy(attribute.getWindowColumns().asArrayRef(), profile.windowColumns.begin());
  llvm::copy(attribute.getClusteredColumns().asArrayRef(), profile.clusteredColumns.begin());
  return profile;
}

ProfileAttr toAttribute(MLIRContext *context, const Profile &profile) {
  return ProfileAttr::get(context, profile.destinations, profile.sources, profile.edges,
                          profile.maxDegree, DenseI64ArrayAttr::get(context, profile.windowColumns),
                          DenseI64ArrayAttr::get(context, profile.clusteredColumns),
                          profile.repeats, profile.types, profile.sourcePairs,
                          profile.destinationPairs);
}

/// In the given order, rows that are near each other are taken to share no neighbours.
Profile estimateDerived(Operation *op, Profile profile) {
  int64_t pairs = profile.destinationPairs;
  if (isa<ByTypeOp>(op)) {
    profile.destinations = profile.types;
    profile.maxDegree = profile.edges;
  } else if (isa<IntoPairsOp>(op)) {
    profile.destinations = pairs;
  } else {
    profile.sources = profile.edges = profile.sourcePairs = pairs;
    profile.maxDegree = std::min(profile.maxDegree, profile.types);
  }
  profile.repeats = 0;
  profile.windowColumns.fill(profile.edges);
  return profile;
}

/// On any graph, clustering can put a row beside the others that share one of its sources. Assume
/// that it does so for half of the rows, unless sources have so many edges that L2 keeps them.
int64_t estimateClusteredColumns(const Profile &profile) {
  constexpr int64_t kMostEdgesPerSource = 4;
  if (profile.edges > kMostEdgesPerSource * profile.sources)
    return profile.edges;
  return profile.edges -
         std::clamp<int64_t>(profile.edges - profile.sources, 0, profile.destinations) / 2;
}

std::optional<Profile> findProfile(Value graph) {
  Value base = getBaseGraph(graph);
  std::optional<Profile> profile;
  if (auto argument = dyn_cast<BlockArgument>(base)) {
    auto model = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (auto given = model ? model.getArgAttrOfType<ProfileAttr>(argument.getArgNumber(),
                                                                 GNNDialect::kProfileAttr)
                           : nullptr)
      profile = toProfile(given);
  } else if (Operation *op = base.getDefiningOp(); isDerivation(op)) {
    if (auto typed = findProfile(op->getOperand(0)); typed && typed->types > 0)
      profile = estimateDerived(op, *typed);
  }
  if (profile && isReversed(graph)) {
    std::swap(profile->sources, profile->destinations);
    std::swap(profile->sourcePairs, profile->destinationPairs);
  }
  if (profile && !isa<BlockArgument>(base))
    profile->clusteredColumns.fill(estimateClusteredColumns(*profile));
  return profile;
}

} // namespace

ProfileAttr getProfile(Value graph) {
  std::optional<Profile> profile = findProfile(graph);
  return profile ? toAttribute(graph.getContext(), *profile) : nullptr;
}

void setProfile(BlockArgument graph, const Profile &profile) {
  cast<func::FuncOp>(graph.getOwner()->getParentOp())
      .setArgAttr(graph.getArgNumber(), GNNDialect::kProfileAttr,
                  toAttribute(graph.getContext(), profile));
}

std::optional<int64_t> countRows(func::FuncOp model, const runtime::Extent &rows) {
  using runtime::Count;
  std::optional<Profile> profile = findProfile(getGraphArguments(model)[rows.graph.given]);
  if (!profile || rows.graph.steps.size() > 1)
    return std::nullopt;
  if (!rows.graph.steps.empty())
    return rows.graph.steps.front().reversed ? profile->sourcePairs : profile->destinationPairs;
  return runtime::GraphSize{profile->sources, profile->destinations, profile->edges,
                            profile->types}[rows.count];
}

} // namespace gnn
