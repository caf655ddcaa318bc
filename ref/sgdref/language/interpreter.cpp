#include "sgdref/language/interpreter.hpp"

#include "sgdref/base/limits.hpp"
#include "sgdref/language/contraction.hpp"

namespace sgdref {
namespace {

// A refusal that knows its column.
struct Misfit {
  std::size_t column;
  std::string cause;
};

class Interpreter {
  using Kind = Expression::Kind;

 public:
  explicit Interpreter(Scope& scope) : scope_(&scope) {}

  Object value_of(const Expression& e) {
    try {
      return evaluate(e);
    } catch (const InputError& error) {
      const bool named = e.kind == Kind::call && is_plain_identifier(e.word) && function_named(e.word) != nullptr;
      throw Misfit{e.column, named ? e.word + ": " + error.what() : error.what()};
    }
  }

  // A setting that changes from step to step is on.
  bool holds(const Expression& e) {
    if (e.kind == Kind::call && e.word == "and") return holds(e.parts[0]) && holds(e.parts[1]);
    if (e.kind == Kind::call && e.word == "or") return holds(e.parts[0]) || holds(e.parts[1]);
    if (e.kind == Kind::call && e.word == "not") return !holds(e.parts.at(0));
    const Object value = value_of(e);
    return (e.kind == Kind::name && value.array.is_setting && !value.array.literal) || value.holds();
  }

 private:
  Object evaluate(const Expression& e) {
    switch (e.kind) {
      // clang-format off
      case Kind::number: return Tensor::number(e.number);
      case Kind::text: return Object(e.word);
      case Kind::name: return named(e.word);
      case Kind::call: return call(e);
      case Kind::index: return indexed(e);
      case Kind::conditional: return value_of(e.parts[holds(e.parts[1]) ? 0 : 2]);
      case Kind::slice: case Kind::keyword: case Kind::ellipsis: refuse("this is no value");  // an edit may put one anywhere
      // clang-format on
      case Kind::tuple: {
        std::vector<Object> items;
        for (const Expression& part : e.parts) items.push_back(value_of(part));
        return Object(items);
      }
    }
    unhandled_enumerator();
  }

  Object named(const std::string& name) {
    if (const auto known = scope_->names.find(name); known != scope_->names.end()) return known->second;
    if (const auto make = scope_->on_demand.find(name); make != scope_->on_demand.end())
      return scope_->names[name] = make->second();
    if (name == "None" || name == "newaxis") return {};
    if (name == "True" || name == "False") return Tensor::number(name == "True" ? 1 : 0);
    if (name == "pi") return Tensor::setting(math::constant<Value>(math::pi<Value>));
    // Enough for a mask before a softmax, and every arithmetic can compute with it.
    if (name == "inf") return Tensor::number(0x1p100);
    if (function_named(name) != nullptr) refuse("'{0}' is a function; write {0}(…)", name);
    Names known;
    for (const auto& entry : scope_->names) known.push_back(entry.first);
    for (const auto& entry : scope_->on_demand) {
      if (!scope_->names.contains(entry.first)) known.push_back(entry.first);
    }
    refuse("unknown name '{:.40}'{}", name, known.empty() ? "" : "; " + suggest(name, known));
  }

  [[nodiscard]] const Functions::mapped_type* function_named(const std::string& name) const {
    for (const Functions* table : {&std::as_const(scope_->functions), &array_functions()}) {
      if (const auto found = table->find(name); found != table->end()) return &found->second;
    }
    return nullptr;
  }

  [[noreturn]] void refuse_function(const std::string& name) const {
    Names known;
    for (const Functions* table : {&std::as_const(scope_->functions), &array_functions()}) {
      for (const auto& entry : *table) {
        const bool is_hermite = entry.first.starts_with("he") && entry.first != "he2" && entry.first != "he3";
        if (is_plain_identifier(entry.first) && !is_hermite) known.push_back(entry.first);
      }
    }
    refuse("unknown function '{:.40}'; {}", name, suggest(name, known));
  }

  Object call(const Expression& e) {
    if ((e.word == "and" || e.word == "or") && e.parts.size() == 2) return Tensor::number(holds(e) ? 1 : 0);
    const auto* function = function_named(e.word);
    if (function == nullptr) refuse_function(e.word);
    std::vector<Object> by_place;
    std::map<std::string, Object> by_name;
    for (const Expression& part : e.parts) {
      if (part.kind != Kind::keyword) {
        by_place.push_back(value_of(part));
      } else if (!by_name.emplace(part.word, value_of(part.parts[0])).second) {
        refuse("the argument '{:.40}' is given twice", part.word);
      }
    }
    Arguments arguments(std::move(by_place), std::move(by_name));
    Object result = (*function)(arguments);
    arguments.finish();
    if (result.array.literal && !std::isfinite(*result.array.literal)) refuse("this number is not finite");
    return result;
  }

  // As in Python, an end that is beyond the axis is moved to its edge.
  Tensor slice_of(const Tensor& a, std::size_t axis, const Expression& slice) {
    const auto part = [&](std::size_t k) -> std::optional<std::int64_t> {
      const Object given = value_of(slice.parts[k]);
      return given.kind == Object::Kind::none ? std::nullopt : std::optional(given.integer());
    };
    const auto n = static_cast<std::int64_t>(a.shape[axis]);
    const std::int64_t step = std::clamp(part(2).value_or(1), -n, n);
    if (step == 0) refuse("the step of a slice cannot be 0");
    const std::int64_t least = step > 0 ? 0 : -1;
    const auto end = [&](std::size_t k, bool is_low) {
      const std::optional<std::int64_t> given = part(k);
      return !given ? least + (is_low ? 0 : n) : std::clamp(*given < 0 ? *given + n : *given, least, least + n);
    };
    const std::int64_t start = end(0, step > 0);
    const std::int64_t length = (end(1, step < 0) - start) * (step > 0 ? 1 : -1);
    return sliced(a, axis, start, step, std::max<std::int64_t>(0, (length + std::abs(step) - 1) / std::abs(step)));
  }

  static std::int64_t place_among(std::size_t count, std::int64_t index) {
    const auto n = static_cast<std::int64_t>(count);
    if (index < -n || index >= n) refuse("the index {} is outside an axis of length {}", index, n);
    return (index + n) % n;
  }

  // One entry of the axes from `axis` on for each tuple of indices. `axis` ends after those of the result.
  static Tensor picked(Tensor a, std::size_t& axis, std::span<const Object> indices) {
    Shape common;
    for (const Object& index : indices) common = common_shape(common, index.tensor().shape);
    const auto places = [&](const Object& index) {
      const auto place = [&] { return static_cast<double>(place_among(a.shape[axis], index.integer())); };
      return repeated_to(index.array.literal ? Tensor::number(place()) : index.array, common);
    };
    a = taken(a, axis, places(indices[0]));
    axis += common.size();
    for (const Object& index : indices.subspan(1)) {
      const Tensor mask = one_hot(places(index), a.shape[axis]);
      Shape of_mask = mask.shape;
      of_mask.resize(mask.axes() + a.axes() - axis - 1, 1);
      Shape left = a.shape;
      left.erase(left.begin() + static_cast<std::ptrdiff_t>(axis));
      a = reshaped(summed(a * reshaped(mask, of_mask), {axis}), left);
    }
    return a;
  }

  Object indexed(const Expression& e) {
    const Object whole = value_of(e.parts[0]);
    const auto items = std::span(e.parts).subspan(1);
    const auto is_plain = [](const Expression& item) {
      return item.kind != Kind::slice && item.kind != Kind::ellipsis;
    };
    if (whole.kind == Object::Kind::tuple && items.size() == 1 && is_plain(items[0]))
      return whole.items[place_among(whole.items.size(), value_of(items[0]).integer())];

    Tensor a = whole.tensor();
    std::vector<Object> indices(items.size());
    std::size_t used = 0;
    for (std::size_t k = 0; k < items.size(); ++k) {
      if (is_plain(items[k])) indices[k] = value_of(items[k]);
      if (items[k].kind == Kind::slice || indices[k].kind != Object::Kind::none) ++used;
    }
    if (used > a.axes() || std::ranges::count(items, Kind::ellipsis, &Expression::kind) > 1)
      refuse("there are too many indices for an array of shape {}", shape_text(a.shape));
    const auto is_array = [](const Object& index) {
      return index.kind != Object::Kind::none && !index.array.literal;
    };
    const auto is_given = [](const Object& index) { return index.kind != Object::Kind::none; };
    // With an array among them, NumPy pairs the indices up. If they stand apart, it also moves their axes.
    const auto first = std::ranges::find_if(indices, is_given);
    const std::span<const Object> paired(first, std::find_if_not(first, indices.end(), is_given));
    const bool has_arrays = std::ranges::any_of(indices, is_array);
    if (has_arrays && std::ranges::count_if(indices, is_given) > std::ssize(paired))
      refuse("with an array among the indices, no slice may stand between them; index in two steps");
    const std::size_t skipped = a.axes() - used;
    for (std::size_t k = 0, axis = 0; k < items.size(); ++k) {
      Shape shape = a.shape;
      const auto at = shape.begin() + static_cast<std::ptrdiff_t>(axis);
      if (items[k].kind == Kind::ellipsis) {
        axis += skipped;
      } else if (items[k].kind == Kind::slice) {
        a = slice_of(a, axis++, items[k]);
      } else if (!is_given(indices[k])) {
        shape.insert(at, 1);
        a = reshaped(a, shape);
        ++axis;
      } else if (has_arrays) {
        a = picked(a, axis, paired);
        k += paired.size() - 1;
      } else {
        const std::int64_t place = place_among(*at, indices[k].integer());
        shape.erase(at);
        a = reshaped(sliced(a, axis, place, 1, 1), shape);
      }
    }
    return a;
  }

  Scope* scope_;
};

}  // namespace

Object Scope::run(const Lines& lines) {
  Object value;
  for (const Line& line : lines.lines) {
    if (line.target.empty() && &line != &lines.lines.back()) lines.refuse_at(line, 1, "this line assigns no name");
    try {
      value = Interpreter(*this).value_of(line.expression);
    } catch (const Misfit& misfit) {
      lines.refuse_at(line, misfit.column, misfit.cause);
    }
    if (!line.target.empty()) names[line.target] = value;
  }
  return value;
}

std::optional<bool> Scope::settles(const Expression& condition) {
  try {
    return Interpreter(*this).holds(condition);
  } catch (const Misfit&) {
    return {};
  }
}

Scoped<Recorder> within_limits() {
  Recorder limited = recorder;
  limited.operations_left = limits::program_operations;
  limited.entries_left = limits::program_entries;
  return {recorder, limited};
}

}  // namespace sgdref
