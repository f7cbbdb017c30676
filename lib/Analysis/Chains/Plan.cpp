#include "lib/Analysis/Chains/Plan.h"

#include "lib/Analysis/Schedules.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace gnn {

/// A swizzled block must start at a multiple of this many 16-bit elements.
constexpr int kBlockAlignment = 512;

static int countProductsThatFit(Type element, int columns) {
  // Floats need a second set of sums, and their operands are larger.
  return kRowRegisters / (columns / 2) / (element.isF32() ? 2 : 1);
}

ChainPlan::ChainPlan(ArrayRef<Operation *> steps, ChainAttr schedule)
    : schedule(schedule), element(getProductType(steps)),
      terms(element.isF32() ? floatTermsOf(steps.front()) : 1),
      sweeps(steps, countProductsThatFit(element, schedule.getColumns()),
             // An operand that doesn't stay in registers is read and split for each chunk.
             [this](ArrayRef<ProductOp> products) {
               return hasRoomForOperands(products) || !hasRoomForOperands(products.back());
             }) {
  for (const Sweep &sweep : sweeps.list)
    for (auto [tensor, endpoint] : sweep.loads)
      if (endpoint == Endpoint::Parameter)
        parameters.insert(tensor);
  packWeights();
  chooseRegisters();
  assignSlots();
  if (schedule.getProducerWarps() > 0)
    chooseGathered();
  chooseAhead();
}

RowLayout ChainPlan::layoutOf(int64_t width) const {
  constexpr int kPanel = 64, kMostShortBytes = 256;
  int padded = width > kPanel ? static_cast<int>(llvm::alignTo(width, kPanel))
                              : powerOfTwoFor(width, kBand, kPanel);
  return {.width = static_cast<int>(width),
          .padded = padded,
          .run = std::min(kAccessBytes / bytesOf(element), padded / kRowLanes),
          .chunk = std::gcd(padded, schedule.getColumns()),
          .depth = std::gcd(padded, schedule.getDepth()),
          .isShort = padded * bytesOf(element) <= kMostShortBytes};
}

bool ChainPlan::multipliesTypedFloats() const {
  // `mma.sync` needs the spare registers for the weights.
  return sweeps.isTyped && terms > 1 && schedule.getWarps() == 2 * kGroupWarps &&
         Target::of(sweeps.steps.front()).hasWgmma;
}

int ChainPlan::stagingStride() const {
  // The padding keeps the runs that are written together in different banks.
  return 64 + (element.isF32() ? 16 : 4);
}

void ChainPlan::packWeights() {
  for (const Sweep &sweep : sweeps.list)
    for (ProductOp product : sweep.products) {
      RowLayout inputs = layoutOf(product.getFeatures()), outputs = layoutOf(product.getResult());
      auto size =
          static_cast<int>(llvm::alignTo(terms * inputs.depth * outputs.chunk, kBlockAlignment));
      weights[product] = {inputs, outputs, 0, size, 0};
      blockSize = std::max(blockSize, size);
    }
  for (const Sweep &sweep : sweeps.list) {
    int chunkStride = 0;
    for (ProductOp product : sweep.products) {
      PackedWeight &weight = weights[product];
      weight.start = packedSize + chunkStride;
      weight.depthStride = streams() ? blockSize : weight.depthStride;
      chunkStride += weight.inputs.blocks() * weight.depthStride;
    }
    for (ProductOp product : sweep.products)
      weights[product].chunkStride = chunkStride;
    packedSize += layoutOf(sweep.width).chunks() * chunkStride;
  }
}

int ChainPlan::registersFor(Value tensor, int features) const {
  // A lane has two rows.
  return 2 * features / kRowLanes * bytesOf(getElementTypeOrSelf(tensor)) / 4;
}

int ChainPlan::operandRegisters(Value tensor) const { return layoutOf(tensor).padded / 4 * terms; }

bool ChainPlan::unrolls(const Sweep &sweep) const {
  // ptxas 13.0 can overwrite an operand that stays in registers through a loop. So a loop is kept
  // only around one that reads a new block in each of its own steps.
  return layoutOf(sweep.width).chunks() <= 2 || llvm::any_of(sweep.products, [&](ProductOp op) {
           RowLayout operand = layoutOf(op.getFeatures());
           return operand.isShort || operand.blocks() == 1;
         });
}

static SmallVector<Value> findOperands(ArrayRef<ProductOp> products) {
  llvm::SetVector<Value> operands;
  for (ProductOp product : products)
    operands.insert(product.getFeatures());
  return operands.takeVector();
}

int ChainPlan::sumRegisters(ArrayRef<ProductOp> products) const {
  // Floats that come in several blocks need a second set of sums.
  bool startsAfresh = terms > 1 && llvm::any_of(products, [&](ProductOp product) {
                        return layoutOf(product.getFeatures()).blocks() > 1;
                      });
  return (static_cast<int>(products.size()) + startsAfresh) *
         layoutOf(products.front()->getResult(0)).chunk / 2;
}

bool ChainPlan::hasRoomForOperands(ArrayRef<ProductOp> products) const {
  int room = kMostRegisters - sumRegisters(products);
  for (Value operand : findOperands(products))
    room -= operandRegisters(operand);
  return room >= 0;
}

SmallVector<Value> ChainPlan::findPreloaded(const Sweep &sweep) const {
  bool preloads = !sweep.products.empty() && hasRoomForOperands(sweep.products) && unrolls(sweep);
  return preloads ? findOperands(sweep.products) : SmallVector<Value>();
}

void ChainPlan::chooseRegisters() {
  int outerSums = 0;
  for (OuterOp outer : sweeps.outers)
    outerSums += layoutOf(outer.getRight()).padded / 2;
  heldRegisters.assign(sweeps.list.size(), outerSums);
  auto lives = llvm::to_vector(llvm::make_filter_range(
      sweeps.lifetimes, [](const auto &entry) { return entry.second.last > entry.second.first; }));
  llvm::sort(lives, [](const auto &a, const auto &b) {
    return a.second.last - a.second.first < b.second.last - b.second.first;
  });
  for (auto [tensor, life] : lives) {
    RowLayout layout = layoutOf(tensor);
    int registers = registersFor(tensor, layout.padded);
    auto taken = MutableArrayRef(heldRegisters).slice(life.first, life.last - life.first + 1);
    // Each sweep also needs room for a chunk's sums and for what it loads.
    if (layout.isShort && *llvm::max_element(taken) + registers <= kRowRegisters * 3 / 4) {
      for (int &count : taken)
        count += registers;
      held[tensor] = {};
    } else {
      held[tensor] = {sweeps.isStored(tensor) ? Holding::Place::Output : Holding::Place::Slot};
    }
  }
}

void ChainPlan::assignSlots() {
  auto waiting =
      llvm::to_vector(llvm::make_filter_range(llvm::make_first_range(held), [&](Value tensor) {
        return held[tensor].place == Holding::Place::Slot;
      }));
  llvm::sort(waiting, [&](Value a, Value b) {
    return sweeps.lifetimes[a].first < sweeps.lifetimes[b].first;
  });
  // The first sweep that may write each slot again.
  SmallVector<int> freeFrom;
  for (Value tensor : waiting) {
    Lifetime life = sweeps.lifetimes[tensor];
    Slot wanted{getElementTypeOrSelf(tensor), layoutOf(tensor),
                registersFor(tensor, layoutOf(tensor).padded) * 4 * threads()};
    size_t slot = 0;
    while (slot < slots.size() &&
           (freeFrom[slot] > life.first || slots[slot].bytes != wanted.bytes ||
            slots[slot].element != wanted.element))
      ++slot;
    if (slot == slots.size()) {
      slots.push_back(wanted);
      freeFrom.emplace_back();
    }
    const Sweep &last = sweeps.list[life.last];
    bool isReadAtOnce =
        !last.earlier.contains(tensor) && llvm::is_contained(findPreloaded(last), tensor);
    freeFrom[slot] = life.last + !isReadAtOnce;
    held[tensor].slot = static_cast<int>(slot);
  }
  spareSharedBytes = Target::of(sweeps.steps.front()).sharedBytes - leastSharedBytes();
  for (Slot &slot : slots) {
    slot.isShared = slot.bytes <= spareSharedBytes;
    spareSharedBytes -= slot.isShared ? slot.bytes : 0;
  }
}

void ChainPlan::chooseGathered() {
  for (RowInput input : sweeps.findInputs()) {
    RowLayout layout = layoutOf(input.first);
    int bytes = kGatheredTurns * schedule.getWarps() * kBand * layout.width * bytesOf(element);
    bool isInWholeRuns = getElementTypeOrSelf(input.first) == element &&
                         layout.width == layout.padded &&
                         layout.run * bytesOf(element) == kAccessBytes;
    if (isInWholeRuns && !input.first.getDefiningOp<LookupOp>() && bytes <= spareSharedBytes) {
      gathered.insert(input);
      spareSharedBytes -= bytes;
    }
  }
}

int ChainPlan::leastSharedBytes() const {
  constexpr int kBarrierBytes = 16;
  int stages = schedule.getStages();
  int bytes = 2 * (stages ? stages * blockSize : packedSize) + std::max(stages, 1) * kBarrierBytes;
  for (Value parameter : parameters)
    bytes += 4 * layoutOf(parameter).padded;
  for (Value factor : sweeps.factors)
    bytes += 2 * terms * layoutOf(factor).padded * kBand * schedule.getWarps();
  if (schedule.getProducerWarps() > 0)
    bytes += kGatheredTurns * kBarrierBytes;
  if (multipliesTypedFloats())
    bytes += kBarrierBytes;
  if (!sweeps.outers.empty())
    bytes += schedule.getWarps() / kGroupWarps * kBarrierBytes;
  // Each staged row also has its destination, and that node's degree.
  int stagedWords = stagedParts() ? stagedParts() * stagingStride() + 2 : 0;
  return bytes + schedule.getWarps() * kBand * 4 * stagedWords;
}

} // namespace gnn
