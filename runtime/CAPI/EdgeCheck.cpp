#include "runtime/Graph/EdgeCheck.h"

#include "runtime/CAPI/Convert.h"
#include "runtime/CAPI/Handles.h"

using namespace gnn::runtime;
using namespace gnn::runtime::capi;

struct GnncEdgeCheck {
  EdgeCheck check;
};

static TensorView viewOf(const GnncEdges &edges, const void *ends, const char *name) {
  if (edges.indexBytes != 4 && edges.indexBytes != 8)
    reject("'indexBytes' must be 4 or 8, not ", edges.indexBytes);
  if (edges.edgeCount > 0)
    required(static_cast<const std::byte *>(ends), name);
  if (reinterpret_cast<uintptr_t>(ends) % edges.indexBytes != 0)
    reject("'", name, "' isn't aligned to the size of its elements");
  return {const_cast<void *>(ends),
          edges.indexBytes == 8 ? ElementType::I64 : ElementType::I32,
          {edges.edgeCount}};
}

static EdgeCheck::Edges toEdges(const GnncEdges &given) {
  return {viewOf(given, given.sources, "sources"),
          viewOf(given, given.destinations, "destinations"), given.sourceCount,
          given.destinationCount};
}

GnncError *gnncEdgeCheckCreate(DLDevice device, GnncEdgeCheck **check) {
  return guarded([&] {
    GnncEdgeCheck *&result = required(check, "check");
    GnncPlace place{device, nullptr, nullptr};
    result = new GnncEdgeCheck{EdgeCheck(toPlace(&place).device)};
  });
}

GnncError *gnncEdgeCheckStart(const GnncPlace *place, GnncEdgeCheck *check, const GnncEdges *edges,
                              GnncGraph **quick) {
  return guarded([&] {
    Place where = toPlace(place);
    std::optional<QuickEdges> copy =
        required(check, "check").check.start(where, toEdges(required(edges, "edges")), quick);
    if (copy)
      *quick = new GnncGraph{Graph::fromQuickEdges(where, *copy)};
  });
}

GnncError *gnncEdgeCheckMark(const GnncPlace *place, GnncEdgeCheck *check) {
  return guarded([&] { required(check, "check").check.mark(toPlace(place)); });
}

GnncError *gnncEdgeCheckStartAtMark(GnncEdgeCheck *check, const GnncEdges *lists, size_t count) {
  return guarded([&] {
    std::vector<EdgeCheck::Edges> given(count);
    std::ranges::transform(std::span(&required(lists, "lists"), count), given.begin(), toEdges);
    required(check, "check").check.startAtMark(given);
  });
}

GnncError *gnncEdgeCheckFinish(GnncEdgeCheck *check, uint64_t fingerprint[2]) {
  return guarded([&] {
    required(fingerprint, "fingerprint");
    std::ranges::copy(required(check, "check").check.finish(), fingerprint);
  });
}

void gnncEdgeCheckDestroy(GnncEdgeCheck *check) { delete check; }
