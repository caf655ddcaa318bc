// The public header. docs/library.md lists the names that are promised to stay.
#pragma once

#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/folder_writer.hpp"
#include "sgdref/io/problem.hpp"
#include "sgdref/model/activation_names.hpp"
#include "sgdref/model/erase.hpp"
#include "sgdref/model/registry.hpp"
#include "sgdref/run/exact.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/run/run_in.hpp"
#include "sgdref/verify/verdict_text.hpp"
#include "sgdref/verify/verify.hpp"
