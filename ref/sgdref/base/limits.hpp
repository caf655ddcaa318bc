// Input past these sizes is refused before any work. docs/case.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sgdref::limits {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline constexpr std::size_t json_bytes = 16 * mebibyte;
inline constexpr int json_depth = 16;
inline constexpr std::size_t json_keys = 256;
inline constexpr std::size_t json_objects = 2048;
inline constexpr std::size_t npy_header_bytes = 65536;
inline constexpr std::size_t text_bytes = 512 * mebibyte;
inline constexpr double array_bytes = 0x1p38;   // one .npy file
inline constexpr double member_bytes = 0x1p33;  // one member of a .npz archive
inline constexpr std::size_t archive_members = 1024;
inline constexpr std::uint64_t scheduled_steps = 100'000;  // of a number of the update, which the case then holds
inline constexpr double working_bytes = 0x1p32;            // the state and one sample, in the scalar of the run

inline constexpr std::uint64_t dimension = 1'000'000'000'000;  // reached only by chains and `analyze`
inline constexpr std::uint64_t steps = std::uint64_t{1} << 53;
inline constexpr std::uint64_t batch = 1'000'000;
inline constexpr double sample_entries = 0x1p27;
inline constexpr std::uint64_t sweep_runs = 1'000'000;
inline constexpr std::uint64_t path_values = 100'000'000;  // runs times points
inline constexpr int degree = 32;
inline constexpr std::size_t formula_characters = 2000;
inline constexpr int formula_depth = 64;
inline constexpr int formula_power = 64;                    // of a whole exponent that is multiplied out
inline constexpr std::size_t width = 4096;                  // of a network
inline constexpr std::size_t program_characters = 100'000;  // of all lines of a loss or a rule
inline constexpr std::size_t axes = 8;
inline constexpr double array_entries = 0x1p24;    // of one array in such a formula
inline constexpr double program_entries = 0x1p28;  // of all arrays that a step computes from formulas
inline constexpr double program_operations = 500'000;
inline constexpr int program_depth = 5000;  // the longest chain of operations, each of which needs the one before
inline constexpr int tensor_order = 32;
inline constexpr std::size_t spikes = 256;
inline constexpr long exact_bits = 65536;
inline constexpr double start_defect = 1e-3;  // ‖XᵀX − I‖ of a start, beside what its format forces

}  // namespace sgdref::limits
