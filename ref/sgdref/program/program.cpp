#include "sgdref/program/program.hpp"

#include <boost/functional/hash.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

namespace sgdref {
namespace {

// An instruction before it has slots. Until then an operand's `slot` is the number of the entry that makes it.
struct Entry {
  Instruction instruction;
  // Entries run in the order of their ranks. Loop k has the rank 2k − 1, and what needs its sums has 2k.
  int rank = 0;
};

constexpr int rank_of_constants = -1;

class Listing {
 public:
  explicit Listing(Purpose purpose) : purpose_(purpose) {}

  // Lists what v needs, and then v.
  Operand add(const Value& v) {
    const auto known = numbers_.find(&v.node());
    const std::size_t number = known != numbers_.end() ? known->second : add_new(v);
    numbers_.emplace(&v.node(), number);
    return {number, v.rows(), v.columns()};
  }

  // The same, in an entry that can be handed over: no variable, input or constant, and no other output.
  Operand add_output(const Value& v, const std::vector<Operand>& others) {
    const Operand operand = add(v);
    const Entry& entry = entries[operand.slot];
    if (!entry.instruction.operands.empty() && entry.rank != rank_of_constants &&
        std::ranges::count(others, operand.slot, &Operand::slot) == 0)
      return operand;
    const Value copy({.operation = Operation::copy,
                      .rows = v.rows(),
                      .columns = v.columns(),
                      .operands = {v},
                      .zone = v.node().zone});
    entries.push_back({{copy, {operand}}, (std::max(entry.rank, 0) + 1) / 2 * 2});
    return {entries.size() - 1, v.rows(), v.columns()};
  }

  std::vector<Entry> entries;

 private:
  using Key = std::vector<std::uint64_t>;
  struct Hash {
    std::size_t operator()(const Key& key) const { return boost::hash_range(key.begin(), key.end()); }
  };

  [[nodiscard]] bool skips(const Value::Node& node) const {
    if (node.operation != Operation::allow)
      return node.operation == Operation::reshape || node.operation == Operation::with_gradient;
    return purpose_ == Purpose::run || (purpose_ == Purpose::floor_of_bound &&
                                        static_cast<Allowance>(node.kind) == Allowance::forms_off_manifold);
  }

  std::size_t add_new(const Value& v) {
    const Value::Node& node = v.node();
    if (skips(node)) return add(node.operands[0]).slot;
    const bool stays = node.operation == Operation::constant || is_entrywise(node.operation);
    Entry entry{{v}, stays ? rank_of_constants : 0};
    // A number with no entries of its own is known by its value, and any other leaf by its address.
    const bool by_address = node.extra.index() != 0 && node.operation != Operation::require;
    Key key{static_cast<std::uint64_t>(node.operation),
            static_cast<std::uint64_t>(node.kind) * 8 + (node.zone.measured ? 4 : 0) + (node.zone.model ? 2 : 0) +
                (node.zone.constant ? 1 : 0),
            node.rows,
            node.columns,
            static_cast<std::uint64_t>(node.loop.number),
            std::bit_cast<std::uint64_t>(node.numbers[0]),
            std::bit_cast<std::uint64_t>(node.numbers[1]),
            by_address ? std::bit_cast<std::uintptr_t>(&node) : 0};
    for (const Value& from : node.operands) {
      const Operand operand = add(from);
      entry.instruction.operands.push_back(operand);
      key.insert(key.end(), {operand.slot, operand.rows});
      const int rank = entries[operand.slot].rank;
      entry.rank = std::max(entry.rank, rank > 0 ? (rank + 1) / 2 * 2 : rank);
    }
    if (node.loop.pieces > 1) entry.rank = 2 * node.loop.number - 1;
    const auto [place, is_new] = equal_.emplace(std::move(key), entries.size());
    if (is_new) entries.push_back(std::move(entry));
    // A check has no array of its own.
    return node.operation == Operation::require ? entries[place->second].instruction.operands[0].slot
                                                : place->second;
  }

  Purpose purpose_;
  std::unordered_map<const Value::Node*, std::size_t> numbers_;
  std::unordered_map<Key, std::size_t, Hash> equal_;
};

// Merges c·b into the sum that alone uses it, where c has one number for each column. Returns the entries that are
// left.
std::vector<std::size_t> merge_factors(std::vector<Entry>& entries, const std::vector<Operand>& outputs) {
  std::vector<std::size_t> uses(entries.size());
  for (const Operand& output : outputs) ++uses[output.slot];
  for (const Entry& entry : entries) {
    for (const Operand& operand : entry.instruction.operands) ++uses[operand.slot];
  }
  std::vector<bool> merged(entries.size());
  for (Entry& entry : entries) {
    Instruction& sum = entry.instruction;
    const Value::Node& node = sum.node();
    if (node.zone.measured) continue;  // each of its operations has noise of its own
    const bool is_sum = node.operation == Operation::add || node.operation == Operation::subtract;
    sum.on_two_numbers = node.size() == 1 && is_basic_arithmetic(node.operation);
    const auto is_whole = [&node](const Operand& A) { return A.rows == node.rows && A.columns == node.columns; };
    if (!is_sum || node.rows == 1 || !std::ranges::all_of(sum.operands, is_whole)) continue;
    for (const std::size_t k : {1, 0}) {
      const std::size_t number = sum.operands[k].slot;
      const Instruction& term = entries[number].instruction;
      if (sum.with_factor || (k == 0 && node.operation == Operation::subtract) || uses[number] > 1 ||
          term.node().operation != Operation::multiply || term.node().rows != node.rows ||
          term.node().zone != node.zone || entries[number].rank != entry.rank || term.operands[0].rows != 1 ||
          !is_whole(term.operands[1]))
        continue;
      sum.operands = {sum.operands[1 - k], term.operands[0], term.operands[1]};
      sum.with_factor = merged[number] = true;
    }
  }
  std::vector<std::size_t> left;
  for (std::size_t number = 0; number < entries.size(); ++number) {
    if (!merged[number]) left.push_back(number);
  }
  return left;
}

// Gives each entry a slot, in the order in which they run.
class Slots {
 public:
  Slots(const std::vector<Entry>& entries, const std::vector<std::size_t>& order,
        const std::vector<Operand>& outputs)
      : entries_(entries), of_entry_(entries.size()), last_use_(entries.size()) {
    std::map<int, std::size_t> ends;  // of each rank
    for (std::size_t k = 0; k < order.size(); ++k) ends[entries[order[k]].rank] = k;
    for (std::size_t k = 0; k < order.size(); ++k) {
      const Entry& entry = entries[order[k]];
      const bool repeats = entry.instruction.node().loop.pieces > 1;
      for (const Operand& operand : entry.instruction.operands) {
        // What a loop takes from outside is needed again for its next piece.
        const bool outside = repeats && entries[operand.slot].rank != entry.rank;
        last_use_[operand.slot] = std::max(last_use_[operand.slot], outside ? ends[entry.rank] + 1 : k);
      }
    }
    for (const Operand& output : outputs) last_use_[output.slot] = order.size();
    std::vector<std::vector<std::size_t>> ending(order.size() + 1);
    for (std::size_t k = 0; k < order.size(); ++k) {
      assign(order[k], k);
      if (is_temporary(order[k])) ending[std::max(last_use_[order[k]], k)].push_back(order[k]);
      for (const std::size_t done : ending[k]) {
        if (done == order[k] || of_entry_[done] != of_entry_[order[k]])
          free_[entries[done].instruction.node().size()].push_back(of_entry_[done]);
      }
    }
    // The largest come first, so that programs which share a machine share its large arrays too.
    std::multimap<std::size_t, std::size_t, std::greater<>> by_size;
    for (std::size_t slot = 0; slot < sizes_.size(); ++slot) by_size.emplace(sizes_[slot], slot);
    numbers_.resize(sizes_.size());
    for (std::size_t number = 0; const auto& [size, slot] : by_size) numbers_[slot] = number++;
  }

  [[nodiscard]] std::size_t of(std::size_t entry) const { return numbers_[of_entry_[entry]]; }
  [[nodiscard]] std::size_t count() const { return sizes_.size(); }

 private:
  [[nodiscard]] bool is_temporary(std::size_t entry) const {
    return !entries_[entry].instruction.operands.empty() && entries_[entry].rank != rank_of_constants;
  }

  void assign(std::size_t entry, std::size_t position) {
    const Instruction& instruction = entries_[entry].instruction;
    const Value::Node& node = instruction.node();
    const auto& operands = instruction.operands;
    // An allowance reads its further arrays while it writes, so it takes the place only of its first.
    const bool in_place =
        node.operation == Operation::allow && std::ranges::count(operands, operands[0].slot, &Operand::slot) == 1;
    for (std::size_t k = 0; k < (is_entrywise(node.operation) ? operands.size() : in_place ? 1 : 0); ++k) {
      const std::size_t from = operands[k].slot;
      const bool same_shape = operands[k].size() == node.size();
      const bool outside_loop = node.loop.pieces > 1 && entries_[from].rank != entries_[entry].rank;
      if (is_temporary(from) && last_use_[from] == position && same_shape && !outside_loop) {
        of_entry_[entry] = of_entry_[from];
        return;
      }
    }
    // A sum over pieces is kept while its loop runs again, so it takes no slot that the loop has used.
    std::vector<std::size_t>& free = free_[node.size()];
    if (free.empty() || !is_temporary(entry) || (node.sums_over_batch() && node.loop.pieces > 1)) {
      of_entry_[entry] = sizes_.size();
      sizes_.push_back(operands.empty() ? 0 : node.size());
    } else {
      of_entry_[entry] = free.back();
      free.pop_back();
    }
  }

  const std::vector<Entry>& entries_;
  std::vector<std::size_t> of_entry_;
  std::vector<std::size_t> last_use_;                     // a position in the order
  std::map<std::size_t, std::vector<std::size_t>> free_;  // by the size of the array
  std::vector<std::size_t> sizes_;                        // of each slot
  std::vector<std::size_t> numbers_;
};

}  // namespace

Program::Program(const Values& results, Purpose purpose) {
  Listing listing(purpose);
  for (const Value& result : results) outputs.push_back(listing.add_output(result, outputs));
  std::vector<Entry>& entries = listing.entries;
  std::vector<std::size_t> order = merge_factors(entries, outputs);
  std::ranges::stable_sort(order, {}, [&](std::size_t entry) { return entries[entry].rank; });

  const Slots places(entries, order, outputs);
  slots = places.count();
  for (Operand& output : outputs) output.slot = places.of(output.slot);
  int rank = rank_of_constants;
  for (const std::size_t number : order) {
    Instruction& instruction = entries[number].instruction;
    instruction.slot = places.of(number);
    instruction.number = number;
    for (Operand& operand : instruction.operands) operand.slot = places.of(operand.slot);
    if (std::exchange(rank, entries[number].rank) != entries[number].rank)
      sections.push_back({{}, instruction.node().loop.pieces});
    const bool is_variable = instruction.node().operation == Operation::variable;
    (is_variable        ? variables
     : sections.empty() ? constants
                        : sections.back().instructions)
        .push_back(std::move(instruction));
  }
}

}  // namespace sgdref
