// Runs the checks, and keeps the ledger.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <set>

#include "kit/figures.hpp"
#include "kit/ledger.hpp"

namespace sgdref::proofs {
namespace {

namespace fs = std::filesystem;

struct Entry {
  fs::path file;
  Evidence evidence;
  std::string source, statement;
  std::vector<std::string> rejected, measured;
};

std::map<std::string, Entry>& entries() {
  static std::map<std::string, Entry> by_suite;
  return by_suite;
}

Entry& running() { return entries().at(testing::UnitTest::GetInstance()->current_test_suite()->name()); }

std::string cell(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    if (!text.empty()) text += "<br>";
    for (const char c : item) text += c == '|' ? "\\|" : std::string(1, c);
  }
  return text;
}

std::string row(const Entry& entry, bool passed) {
  constexpr std::array kinds{"exact, on drawn cases", "statistical evidence at finite N", "counterexample"};
  constexpr std::array results{"holds", "supported", "refuted as printed; the corrected form holds"};
  const auto kind = static_cast<std::size_t>(entry.evidence);
  return fmt::format("| {} | [{}](../proofs-checks/{}) | {} | {} | {} | {} |", cell({entry.statement}),
                     entry.source, entry.file.string(), kinds.at(kind), passed ? results.at(kind) : "**FAILED**",
                     cell(entry.rejected), cell(entry.measured));
}

int run_checks(const fs::path& rows) {
  int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    if (suite.test_to_run_count() < suite.total_test_count() || GTEST_FLAG_GET(list_tests)) continue;
    const Entry& entry = entries().at(suite.name());
    if (entry.rejected.empty()) {
      fmt::print("{}: rejects no wrong version of its claim\n", suite.name());
      status = 1;
    }
    if (rows.empty()) continue;
    fs::create_directories(rows);
    std::ofstream(rows / (std::string(suite.name()) + ".row"))
        << row(entry, suite.Passed() && !entry.rejected.empty()) << '\n';
  }
  return tests.test_to_run_count() == 0 ? 1 : status;
}

std::vector<std::string> lines_of(const fs::path& file) {
  std::ifstream in(file);
  if (!in) throw std::runtime_error("cannot read " + file.string());
  std::vector<std::string> lines;
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> table(const fs::path& rows) {
  std::vector<std::string> lines{
      "| claim | source and check | evidence | result | wrong versions rejected | measured |",
      "|---|---|---|---|---|---|"};
  std::set<fs::path> files;
  for (const auto& [suite, entry] : entries()) files.insert(entry.file);
  for (const fs::path& file : files) lines.push_back(lines_of(rows / (file.stem().string() + ".row")).at(0));
  return lines;
}

int write_ledger(const fs::path& rows, const fs::path& ledger) {
  const std::vector<std::string> lines = table(rows);
  std::ofstream out(ledger);
  out << fmt::format(R"(# The ledger of claims

Each row is one file of `proofs-checks/`, which opens with the statement that it tests. `proofs-checks/long` writes
this page, and the figures here are from the {} set. `ctest -L proofs` runs the quick set, and fails if any column but
the last differs from what it finds. [The theory](theory.md) has the formulas and the two papers, BGJ and BGP.

No row is a proof.

- **Exact** checks draw cases with RapidCheck and decide each in rationals, in intervals, or in quad within a stated
  rounding bound.
- **Statistical** checks are evidence at finite N about statements on N → ∞. Each file fixes a finite-N reading of
  its claim. A comparison raises a false alarm on that reading once in 10⁶ seeds, unless the file gives another rate.
- **Counterexamples** refute a statement as it is printed. The same file tests the form that holds.

Each check also runs on wrong versions of its claim, and must reject them.

)",
                     long_set ? "long" : "quick");
  for (const std::string& line : lines) out << line << '\n';
  return out.flush() ? 0 : 1;
}

// The last column depends on the set's sizes and on libm.
std::set<std::string> without_figures(const std::vector<std::string>& lines) {
  std::set<std::string> kept;
  for (const std::string& line : lines) {
    if (line.starts_with('|')) kept.insert(line.substr(0, line.rfind(" | ")));
  }
  return kept;
}

int check_ledger(const fs::path& rows, const fs::path& ledger) {
  const auto found = without_figures(table(rows));
  const auto written = without_figures(lines_of(ledger));
  for (const std::string& line : found) {
    if (!written.contains(line)) fmt::print("only in the checks: {}\n", line);
  }
  for (const std::string& line : written) {
    if (!found.contains(line)) fmt::print("only in the ledger: {}\n", line);
  }
  if (found != written) fmt::print("{} is out of date: run proofs-checks/long\n", ledger.string());
  return found == written ? 0 : 1;
}

int dispatch(const std::vector<std::string>& words) {
  std::map<std::string, fs::path> paths{
      {"--rows", ""}, {"--write-ledger", ""}, {"--check-ledger", ""}, {"--figures", ""}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--long") {
      long_set = true;
    } else if (paths.contains(words[i]) && i + 1 < words.size()) {
      paths[words[i]] = words[i + 1];
      ++i;
    } else {
      throw std::runtime_error(
          "usage: proofs-checks [--gtest_filter=CLAIM.*] [--long] [--rows DIR]\n"
          "       proofs-checks --rows DIR (--write-ledger FILE | --check-ledger FILE)\n"
          "       proofs-checks --figures DIR");
    }
  }
  if (!paths["--write-ledger"].empty()) return write_ledger(paths["--rows"], paths["--write-ledger"]);
  if (!paths["--check-ledger"].empty()) return check_ledger(paths["--rows"], paths["--check-ledger"]);
  if (paths["--figures"].empty()) return run_checks(paths["--rows"]);
  draw_figures(paths["--figures"]);
  return 0;
}

}  // namespace

Claim::Claim(const char* file, Evidence evidence, const char* source, const char* statement) {
  const fs::path path(file);
  entries()[path.stem().string()] = {path.parent_path().filename() / path.filename(), evidence, source, statement};
}

void reject(const std::string& wrong_version, bool accepted) {
  EXPECT_FALSE(accepted) << "the check accepts a wrong version: " << wrong_version;
  std::vector<std::string>& rejected = running().rejected;
  if (!accepted && std::count(rejected.begin(), rejected.end(), wrong_version) == 0)
    rejected.push_back(wrong_version);
}

void note(const std::string& measured) {
  fmt::print("  {}\n", measured);
  running().measured.push_back(measured);
}

}  // namespace sgdref::proofs

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    return sgdref::proofs::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
