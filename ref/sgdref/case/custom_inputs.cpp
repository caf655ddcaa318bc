#include "sgdref/case/custom_inputs.hpp"

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

using Named = CustomModel::Named;

// A formula that may draw, in double. Each call of a random function takes the next words of a row of one stream,
// from a multiple of 4 on. docs/random.md has the definition.
class Drawing {
 public:
  // `words` have been taken from each row before it, and it adds its own.
  Drawing(const Named& named, Scope scope, const Shape& shape, Address address, std::uint64_t& words)
      : named_(&named), program_({recorded(std::move(scope), shape, address, words)}, Purpose::run) {}

  Matrix<double>& earlier(const std::string& name) { return machine_.variable(name); }

  // What is random is rounded to binary32, so that every precision sees the same numbers.
  const Matrix<double>& operator()(std::uint64_t row) {
    try {
      machine_.run(program_, row);
    } catch (const Breakdown& breakdown) {
      refuse("{}: {}", named_->formula->place, breakdown.what());
    }
    Matrix<double>& entries = machine_.output(0);
    if (named_->is_random) entries.assign([](double v) { return to_binary32(v); }, entries);
    if (!all_finite(entries)) refuse("{}: gives NaN or infinity", named_->formula->place);
    return entries;
  }

 private:
  Value recorded(Scope scope, const Shape& shape, Address address, std::uint64_t& words) const {
    const Scoped<Recorder> plainly(recorder, {});
    const auto draw = [&](Law law, std::size_t count, double classes) {
      const std::uint64_t first = std::exchange(words, words + (count + 3) / 4 * 4);
      const auto read = [=, entries = std::make_shared<Matrix<double>>(count)](const Moment& moment) {
        std::vector<std::uint32_t> drawn(count);
        random_words({address.seed, address.stream, moment.t}, first, drawn);
        variates(law, drawn, entries->data());
        if (classes > 0) entries->assign([classes](double unit) { return std::floor(unit * classes); }, *entries);
        return Given{entries.get()};
      };
      return Value::input({fmt::format("words from {}", first), read}, count, 1);
    };
    scope.functions = random_functions(draw, shape);
    const Tensor value = scope.run(*named_->formula).tensor();
    return flat(shape.empty() ? value.value : repeated_to(value, shape).value);
  }

  const Named* named_;
  Program program_;
  Machine<Arithmetic<double>> machine_{{}};
};

Scope with_constants(const CustomModel& model, const Constants& values) {
  Scope scope;
  for (const Named& constant : model.constants)
    scope.on_demand[constant.name] = [&constant, &values] { return CustomModel::constant_in(constant, &values); };
  return scope;
}

// Array k of its kind has row k of the stream.
Matrix<double> made_once(const Named& named, const Scope& scope, const Shape& shape, const Address& address) {
  std::uint64_t words = 0;
  if (named.formula) return Drawing(named, scope, shape, address, words)(address.row);
  Matrix<double> entries(named.entries.data(), named.entries.data() + named.entries.size());
  if (shape.empty()) return entries;
  return evaluate([&](const Value& A) { return flat(repeated_to({A, named.shape}, shape).value); }, entries);
}

// Where the case says nothing, a start is normal, with a variance of 1 over the length of its longest axis.
Matrix<double> default_start(const Parameter& p, const Address& address) {
  Matrix<double> entries(p.size());
  draw(Law::normal, address, {entries.data(), entries.size()});
  const double root = std::sqrt(p.shape.empty() ? 1.0 : static_cast<double>(std::ranges::max(p.shape)));
  return entrywise<double>([root](double z) { return to_binary32(z / root); }, entries);
}

// Each copy records the formulas for itself, since a recording has buffers.
class Sampler {
 public:
  Sampler(const Case& c, std::shared_ptr<const Constants> constants, decltype(GivenValues::inputs) given)
      : model_(c.model.custom), seed_(c.seed), constants_(std::move(constants)), given_(std::move(given)) {}
  Sampler(const Sampler& other)
      : model_(other.model_), seed_(other.seed_), constants_(other.constants_), given_(other.given_) {}
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() = default;

  void operator()(std::uint64_t row, Sample& sample) {
    if (drawings_.empty()) record();
    Matrix<double>& all = sample.arrays[0];
    all.reshape(std::max<std::size_t>(model_->sample_size(), 1), 1);
    all[0] = 0;
    double* next = all.data();
    for (std::size_t k = 0; k < drawings_.size(); ++k) {
      const Named& input = model_->inputs[k];
      if (const auto read = given_.find(input.name); read != given_.end()) {
        read->second(row, next);
      } else {
        drawings_[k]->earlier("sample") = all;
        std::ranges::copy((*drawings_[k])(row), next);
      }
      next += entries_in(input.shape);
    }
  }

 private:
  void record() {
    Scope scope = with_constants(*model_, *constants_);
    const Value all = Value::variable("sample", std::max<std::size_t>(model_->sample_size(), 1), 1);
    std::uint64_t words = 0;
    std::size_t first = 0;
    for (const Named& input : model_->inputs) {
      drawings_.push_back(input.formula ? std::make_unique<Drawing>(input, scope, Shape{}, Address{seed_}, words)
                                        : nullptr);
      scope.names[input.name] = Tensor::data(rows_of(all, first, entries_in(input.shape)), input.shape);
      first += entries_in(input.shape);
    }
  }

  std::shared_ptr<const CustomModel> model_;
  std::uint64_t seed_;
  std::shared_ptr<const Constants> constants_;
  decltype(GivenValues::inputs) given_;
  std::vector<std::unique_ptr<Drawing>> drawings_;
};

}  // namespace

Inputs custom_inputs(const Case& c, GivenValues given) {
  const CustomModel& model = *c.model.custom;
  const auto require = [&](const Named& named, bool is_given, const char* kind, const char* advice) {
    if (!is_given && !named.formula && named.entries.empty())
      refuse("{}: model.{}.{}: needs its values, as the file {}.npy or an array of that name{}", c.name, kind,
             named.name, named.name, advice);
  };
  const auto constants = std::make_shared<Constants>(std::move(given.constants));
  const Scope scope = with_constants(model, *constants);
  for (std::size_t k = 0; k < model.constants.size(); ++k) {
    const Named& constant = model.constants[k];
    require(constant, constants->contains(constant.name), "constants",
            ". Whole numbers in a list are a shape; if they are the values, write them with a point, as 2.0");
    if (!constants->contains(constant.name))
      (*constants)[constant.name] = made_once(constant, scope, {}, {c.seed, Stream::theta, k});
  }
  for (const Named& input : model.inputs)
    require(input, given.inputs.contains(input.name), "inputs",
            "; or give a formula that draws it, such as \"normal(20)\"");

  Inputs inputs{.drawn = given.inputs.empty()};
  inputs.constants = constants;
  inputs.sample = Sampler(c, constants, std::move(given.inputs));
  inputs.step_size = [eta = c.step_size](std::uint64_t /*t*/) { return eta; };
  const Parameters parameters = c.parameters();
  inputs.start = parameters.table_of<double>([&](std::size_t k) {
    const Parameter& p = parameters[k];
    const Named& start = model.starts[k];
    if (const auto own = given.starts.find(p.name); own != given.starts.end()) return p.from_c_order(own->second);
    const bool stated = start.formula || !start.entries.empty();
    // A program that has data of its own has drawn its own start too.
    if (start.is_random && !(stated && inputs.drawn && !model.inputs.empty())) inputs.whole_start_known = false;
    const Address address{c.seed, Stream::start, k};
    const Matrix<double> X =
        p.from_c_order(stated ? made_once(start, scope, p.shape, address) : default_start(p, address));
    try {
      return p.space.nearest(X);
    } catch (const Breakdown&) {
      refuse("{}: model.parameters.{}.start: has no nearest point in the space '{}'", c.name, p.name,
             p.space.name());
    }
  });
  return inputs;
}

}  // namespace sgdref
