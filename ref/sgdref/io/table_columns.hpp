// Which columns of a table are the steps, the states, the overlaps or the inputs. A column with a name is never
// taken for something else.
#pragma once

#include "sgdref/io/saved.hpp"
#include "sgdref/io/table.hpp"

namespace sgdref {

SavedArrays log_in_table(Table table, const Case& c, const Choosing& choosing);

// The input of that role, such as "samples". Samples may have their labels beside them.
Arrays inputs_in_table(Table table, const Case& c, const std::string& role);

}  // namespace sgdref
