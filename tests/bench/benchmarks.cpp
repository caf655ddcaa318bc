// Our side of the benchmarks. compare.py runs them beside their peers.
#include <benchmark/benchmark.h>
#include <nlohmann/json.hpp>

#include <numeric>

#include "sgdref/io/case_file.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/theory/chain.hpp"

namespace {

using namespace sgdref;

constexpr const char* he3 = R"({"kind": "single-index", "activation": "he3", "noise": 0.25})";

Case case_for(const char* model, std::int64_t N) {
  return parse_case({{"model", Json::parse(model)}, {"dimension", N}, {"steps", 1e12}, {"delta", 1e-3}},
                    "benchmark");
}

void steps(benchmark::State& state, const char* model, const Precision& precision) {
  const Case c = case_for(model, state.range(0));
  Training training(c, drawn_inputs(c));
  training.keeps_moves = false;  // as in `run`
  const auto path = Path::in(precision, training, 0);
  std::uint64_t t = 0;
  while (state.KeepRunning()) path->step(++t);
}
BENCHMARK_CAPTURE(steps, double, he3, binary64)->RangeMultiplier(10)->Range(100, 1'000'000);
BENCHMARK_CAPTURE(steps, float, he3, binary32)->Arg(1000);
BENCHMARK_CAPTURE(steps, quad, he3, binary128)->Arg(1000);
BENCHMARK_CAPTURE(steps, bfloat16, he3, Precision(bfloat16, binary32))->Arg(1000);
BENCHMARK_CAPTURE(steps, network,
                  R"({"kind": "network", "width": 8, "activation": "tanh", "teacher": {}, "noise": 0.25})",
                  binary64)
    ->Arg(1000);
BENCHMARK_CAPTURE(steps, formula,
                  R"json({"kind": "single-index", "activation": "s^2*exp(-s^2)", "noise": 0.25})json", binary64)
    ->Arg(1000);
BENCHMARK_CAPTURE(steps, tensor, R"({"kind": "multi-spike", "order": 3, "snrs": [3, 2, 1]})", binary64)->Arg(64);

void words(benchmark::State& state) {
  std::vector<std::uint32_t> out(1024);
  for (std::uint64_t row = 0; state.KeepRunningBatch(1024); ++row) random_words({1, Stream::sample, row}, 0, out);
}
BENCHMARK(words);

void normal(benchmark::State& state) {
  std::vector<double> out(16384);
  for (std::uint64_t row = 0; state.KeepRunningBatch(16384); ++row)
    draw(Law::normal, {1, Stream::sample, row}, out);
}
BENCHMARK(normal);

// One step of one run.
void chain(benchmark::State& state) {
  std::vector<std::uint64_t> seeds(Lanes::count);
  std::iota(seeds.begin(), seeds.end(), 0);
  SphereChains chains(case_for(he3, state.range(0)), seeds);
  while (state.KeepRunningBatch(Lanes::count * SphereChains::block))
    benchmark::DoNotOptimize(chains.advance().data());
}
BENCHMARK(chain)->Arg(100)->Arg(1000)->Arg(1'000'000)->Arg(1'000'000'000);

}  // namespace

BENCHMARK_MAIN();
